"""A study's models, fitted to every sample."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np

from engine import Design, Model
from engine.arrays import Array
from engine.group.model_selection import RandomEffects, random_effects
from engine.inference.asymptotes import prior_points
from engine.inference.roles import Roles, roles, stray_rates
from engine.inference.thresholds import JND, PSE, level_of
from experiments.analysis.flaws import chosen
from experiments.analysis.layout import Layout
from experiments.analysis.observer_fit import ObserverJob, SampleFit
from experiments.analysis.readout import Readout
from experiments.analysis.rows import Exclusion, Quantity, SubjectEstimate
from experiments.analysis.splitting import Sample
from experiments.config import serialised  # noqa: F401 (it makes designs picklable)
from experiments.config.designs import Designs
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.study import StudyConfig
from experiments.cores import in_order

Result = TypeVar("Result")


@dataclass(frozen=True)
class Fits:
    """Every observer's fits. Make them with `fit_all`.

    Attributes:
        designs: The models, with their broad priors.
        priors: The same with a population prior, for each subject who has one.
        settings: The config's, with the command's options.
        layout: With the levels of the dimensions at which measures are read, too.
        readout: How thresholds were read.
        observers: Each one's fits, in the order of their cells.
        seed: Of every search and draw.
        cores: How many to use for further work.
    """

    designs: Designs
    priors: Mapping[str, Designs]
    settings: AnalysisConfig
    layout: Layout
    readout: Readout | None
    observers: Sequence[Sequence[SampleFit]]
    seed: int
    cores: int | None

    @property
    def config(self) -> StudyConfig:
        """The study's config."""
        return self.designs.config

    @property
    def design(self) -> Design:
        """The models, as the engine takes them."""
        return self.designs.overall

    @cached_property
    def every(self) -> list[SampleFit]:
        """All the observers' fits."""
        return list(chain(*self.observers))

    @cached_property
    def fitted(self) -> list[SampleFit]:
        """Those for which a fit exists."""
        return [result for result in self.every if result.fits]

    def each(self, title: str, work: Callable[[Designs, SampleFit], Result]) -> list[Result]:
        """Do some more work on each of `fitted`, on several cores if that pays."""
        tasks = [
            partial(work, self.priors.get(result.sample.subject, self.designs), result)
            for result in self.fitted
        ]
        return in_order(title, tasks, self.cores)

    @cached_property
    def group_evidence(self) -> np.ndarray:
        """Each model's log evidence, for each observer who can tell them apart."""
        own = ([r.broad_evidence for r in results if r.telling] for results in self.observers)
        evidence = [np.sum(rows, axis=0) for rows in own if rows]
        return np.reshape(evidence, (-1, len(self.design.models)))

    @cached_property
    def random_effects(self) -> RandomEffects | None:
        """How common each model is, if there are several models and several observers."""
        return random_effects(self.group_evidence) if min(self.group_evidence.shape) > 1 else None

    @cached_property
    def model(self) -> Model:
        """The model of the population and the figures: as named, or the one that most follow."""
        if self.settings.model:
            return self.design.model(self.settings.model)
        if self.random_effects:
            return self.design.models[self.random_effects.frequency.argmax()]
        evidence = self.group_evidence.sum(axis=0) + self.design.log_model_priors
        return self.design.models[int(evidence.argmax())]

    def roles(self, model: Model) -> Roles:
        """Give those of a model's parameters."""
        return roles(model, self.design.candidates)

    @cached_property
    def estimates(self) -> list[SubjectEstimate]:
        """Every sample's parameters and measures, under every model."""
        return [row for result in self.fitted for row in self._estimates(result)]

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        """Each observer, or single cell of one, that does not count."""
        rows = []
        for results in self.observers:
            subject = results[0].sample.subject
            reasons = {result.left_out for result in results}
            if len(reasons) == 1 and results[0].left_out:
                person = self.layout.person(results[0].sample.cell)
                rows.append(Exclusion(subject, person, results[0].left_out))
            else:
                rows += [
                    Exclusion(subject, r.sample.cell, r.left_out) for r in results if r.left_out
                ]
        return rows

    def quantities(self, model: Model) -> list[Quantity]:
        """Describe a model's parameters, with the rates last, and what is read off its curves."""
        config = self.config
        its_roles = self.roles(model)
        place, levels = self._place_on_curve(model)
        targets = self._targets(model)
        asked_about = {*its_roles.location, *its_roles.sensitivity}
        if not model.likelihood.discrete:
            asked_about = {parameter.name for parameter in model.free}
        found = []
        for parameter in sorted(model.free, key=lambda p: p.name in its_roles.rates):
            name = parameter.name
            quantity = Quantity(
                name, config.words(name), config.unit(name), parameter.logarithmic, "secondary"
            )
            if name in its_roles.rates:
                quantity = replace(quantity, role="nuisance", is_proportion=True)
            elif name == place and self.settings.levels:
                quantity = replace(quantity, role="duplicate")
            elif name in (targets or asked_about):
                quantity = replace(quantity, role="main")
            if name in stray_rates(model, self.design.candidates):
                quantity = replace(quantity, is_proportion=True)
            if name == place:
                quantity = replace(quantity, definition=self._definition(quantity.words, levels))
            found.append(replace(quantity, shared=name in self.settings.shared))
        measures = list(self._measure_quantities(model, has_own_threshold=bool(place)))
        return [*measures, *found] if self.settings.levels else [*found, *measures]

    def _targets(self, model: Model) -> set[str]:
        """The parameters that a study's own tracks aimed at, if all of them had such an aim."""
        tracks = [t for t in self.config.tracks.values() if t.rule != "staircase"]
        from_records = any(any(result.sample.rows.rules) for result in self.every[:1])
        if not (from_records and all(track.targets for track in tracks)):
            return set()
        return {name for track in tracks for name in track.targets} & {p.name for p in model.free}

    def _place_on_curve(self, model: Model) -> tuple[str, Array]:
        """Any parameter that is itself a threshold or a PSE, and the level it marks in each fit."""
        if self.readout is None or self.readout.held:
            return "", np.zeros(0)
        along = self.readout.axis.name
        for name in sorted(self.roles(model).location):
            levels = level_of(model, along, name, prior_points(model))
            # Only the rates may move it, and that little.
            if levels is not None and np.ptp(np.quantile(levels, [0.1, 0.9])) < 0.15:
                medians = [np.median(r.fits[model.name].draws, axis=0) for r in self.fitted]
                at_fits = level_of(model, along, name, model.at(np.array(medians)))
                if at_fits is not None and 0.1 < np.median(levels) < 0.95:
                    return name, at_fits
        return "", np.zeros(0)

    def _definition(self, words: str, levels: Array) -> str:
        assert self.readout
        low, high = np.quantile(levels, [0.1, 0.9])  # the guess and lapse rates move it
        level = f"{low:.0%} to {high:.0%}" if high - low > 0.05 else f"{np.median(levels):.0%}"
        is_named = self.config.words("response") not in ("response", "proportion correct")
        share = "answers are correct" if self.readout.forced and not is_named else "responses are 1"
        along = self.config.words(self.readout.axis.name)
        return f"Here, {words} is the value of {along} at which about {level} of {share}."

    def _measure_quantities(self, model: Model, has_own_threshold: bool) -> Iterator[Quantity]:
        config = self.config
        readout = self.readout
        parameters = {parameter.name for parameter in model.free}
        rows: dict[str, list[SubjectEstimate]] = {}
        for row in self.estimates:
            if row.model == model.name and row.name not in parameters:
                rows.setdefault(row.name, []).append(row)
        for name, own in rows.items():
            assert readout
            along = readout.axis.name
            words = name if name in (PSE, JND) else f"{config.words(along)} {name}"
            on_ratios = readout.axis.logarithmic or (
                name == JND and any(config.stimuli[held].log for held in readout.held)
            )
            log = on_ratios and all(row.low > 0 for row in own)
            quantity = Quantity(name, words, config.unit(along), log, "secondary")
            if self.settings.levels and name not in (PSE, JND):
                quantity = replace(quantity, role="main")
            elif has_own_threshold:
                quantity = replace(quantity, role="duplicate")
            elif self.roles(model).sensitivity:  # the findings give the parameters behind it
                quantity = replace(quantity, role="nuisance")
            yield quantity

    def _estimates(self, result: SampleFit) -> Iterator[SubjectEstimate]:
        sample = result.sample
        standing = (sample.data.trials, not result.left_out)
        for model, fit in result.fits.items():
            for name, estimate in fit.estimates.items():
                unshrunk = result.unshrunk.get(model, {}).get(name, np.nan)
                yield SubjectEstimate(
                    sample.subject, sample.cell, model, name, *estimate, *standing, unshrunk
                )
            for measure in result.measures.get(model, ()):
                estimate = measure.estimate
                is_exact = estimate.high - estimate.low <= 1e-4 * abs(estimate.estimate)
                if is_exact and not estimate.censored:
                    continue  # the model fixes it, as one with no bias does the PSE
                held = {
                    name: level_text(self.config, name, level)
                    for name, level in measure.held.items()
                    if name in self.layout.levels and name not in sample.cell
                }
                cell = {**sample.cell, **held}
                yield SubjectEstimate(
                    sample.subject, cell, model, measure.name, *estimate, *standing
                )


def level_text(config: StudyConfig, name: str, level: float) -> str:
    """Give a dimension's level as a cell has it."""
    return config.labels[name][int(level)] if name in config.labels else f"{level:g}"


def fit_all(
    designs: Designs,
    layout: Layout,
    samples: Sequence[Sample],
    settings: AnalysisConfig,
    priors: Mapping[str, Designs] | None = None,
    failed_easy: Collection[str] = (),
    seed: int = 0,
    cores: int | None = None,
) -> Fits:
    """Fit the study's models to each sample. One that has no fit does not stop the rest.

    Args:
        designs: The models, with their broad priors.
        layout: What sets the samples apart.
        samples: The trials.
        settings: Of the analysis.
        priors: The models with a population prior, for each subject who has one.
        failed_easy: The subjects whose easy trials were at chance.
        seed: Of every search and draw.
        cores: By default, all that are worth starting.
    """
    priors = priors or {}
    readout = Readout.of(designs.config, settings, designs.overall, samples)
    by_person: dict[tuple[str, ...], list[Sample]] = {}
    for sample in samples:
        by_person.setdefault((sample.subject, *layout.person(sample.cell).values()), []).append(
            sample
        )
    jobs = []
    for own in by_person.values():
        subject = own[0].subject
        names = [subject, *(own[0].cell[name] for name in layout.by)]
        job = ObserverJob(
            designs=priors.get(subject, designs),
            samples=sorted(own, key=lambda sample: layout.place(sample.cell)),
            seed=seed,
            readout=readout,
            shared=settings.shared,
            trusted=bool(chosen(names, settings.include)),
            failed_easy=subject in failed_easy,
            excluded=settings.exclude.get(chosen(names, settings.exclude) or "", ""),
        )
        jobs.append(job)
    observers = in_order("Fits", jobs, cores)
    read: dict[str, set[float]] = {}
    for result in chain(*observers):
        for measure in chain(*result.measures.values()):
            for name, level in measure.held.items():
                read.setdefault(name, set()).add(level)
    held = {
        name: list(dict.fromkeys(level_text(designs.config, name, v) for v in sorted(levels)))
        for name, levels in read.items()
        if len(levels) > 1
    }
    layout = replace(layout, levels={**held, **layout.levels})
    return Fits(designs, priors, settings, layout, readout, observers, seed, cores)
