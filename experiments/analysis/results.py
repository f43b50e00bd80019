"""A study's fits, and who counts in its group results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine import Design, Model
from engine.group.model_selection import RandomEffects, random_effects
from engine.inference.answer_check import EXCLUDING
from engine.inference.roles import Roles, roles
from experiments.analysis.cautions import Caution, cautions
from experiments.analysis.fits import FitJob, ModelComparison, Observer
from experiments.analysis.flaws import chosen
from experiments.analysis.readout import Readout
from experiments.analysis.samples import Layout, Sample, name_of
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.priors import PopulationPrior
from experiments.config.schema.study import StudyConfig
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.cores import in_order


@dataclass(frozen=True)
class Results:
    """Every observer's fits.

    Attributes:
        config: The study.
        settings: The config's, with the command's options.
        design: The models, with their broad priors.
        layout: The samples.
        readout: How thresholds were read.
        observers: In the order first met.
    """

    config: StudyConfig
    settings: AnalysisConfig
    design: Design
    layout: Layout
    readout: Readout | None
    observers: Sequence[Observer]

    @cached_property
    def every(self) -> list[ModelComparison]:
        """All the observers' results."""
        return [result for observer in self.observers for result in observer.results]

    @cached_property
    def counted(self) -> list[ModelComparison]:
        """Those that count in group results."""
        return [result for result in self.every if result.counted]

    @property
    def included_on_request(self) -> list[str]:
        """The observers who count only because the experimenter said so."""
        return [
            observer.name
            for observer in self.observers
            if any(result.counted and result.flaw in EXCLUDING for result in observer.results)
        ]

    @cached_property
    def above_floor(self) -> list[ModelComparison]:
        """The results that count, and can tell models apart and bear on every parameter."""
        return [result for result in self.counted if not result.at_floor]

    @cached_property
    def random_effects(self) -> RandomEffects | None:
        """How common each model is among the observers who count, if there are any."""
        own = (
            [r.broad_evidence for r in o.results if r.counted and not r.at_floor]
            for o in self.observers
        )
        evidence = [np.sum(rows, axis=0) for rows in own if rows]
        return random_effects(np.array(evidence)) if evidence else None

    @cached_property
    def model(self) -> Model:
        """The model of the population and the figures."""
        effects = self.random_effects
        usual = self.design.models[effects.frequency.argmax() if effects else 0]
        return self.design.model(self.settings.model or usual.name)

    @property
    def sensitivity(self) -> frozenset[str]:
        """The parameters of that model which answers at floor bound from one side."""
        return frozenset(self.roles(self.model).sensitivity)

    def roles(self, model: Model) -> Roles:
        """Give those of a model's parameters."""
        return roles(model, self.design.candidates)

    def with_everyone(self) -> "Results":
        """Give the same fits, with every subject and condition that has one counted."""
        observers = [
            replace(
                observer,
                left_out="",
                results=[replace(r, counted=bool(r.fits)) for r in observer.results],
            )
            for observer in self.observers
        ]
        settings = self.settings.model_copy(update={"model": self.model.name})
        return replace(self, observers=observers, settings=settings)

    @cached_property
    def nuisance(self) -> set[str]:
        """Guess and lapse rates, and the parameters that a study's own tracks did not aim at."""
        rates = {name for model in self.design.models for name in self.roles(model).rates}
        tracks = [t for t in self.config.tracks.values() if t.rule != "staircase"]
        if not (self.layout.samples[0].by_rule and tracks and all(t.targets for t in tracks)):
            return rates
        return {*self.design.free_parameters} - {name for t in tracks for name in t.targets}

    def cautions(self, result: ModelComparison, model: str | None = None) -> list[Caution]:
        """List those on one of a sample's models; by default, on its best."""
        name = model or result.best
        if result.at_floor:
            return []  # its finding says it all
        own = self.design.model(name)
        unknown = {p.name for p in own.free} - self.roles(own).location if result.all_alike else ()
        return cautions(own, result.fits[name], self.nuisance, unknown)


def fit_all(
    study: Study,
    layout: Layout,
    settings: AnalysisConfig,
    priors: Mapping[str, PopulationPrior | None] | None = None,
    seed: int = 0,
    cores: int | None = None,
    whole: bool = True,
    failed_easy: Collection[str] = (),
) -> Results:
    """Weigh the study's models on each sample. One that has no fit does not stop the rest.

    Args:
        study: With its broad priors.
        layout: The samples.
        settings: Of the analysis.
        priors: The population prior of each subject who has one.
        seed: Of every search and simulation.
        cores: By default, all.
        whole: If not, only the verdicts and the flaws are found.
        failed_easy: The subjects whose easy trials were at chance.
    """
    design, owned = study.designs.overall, dict[str, list[Sample]]()
    for sample in layout.samples:
        owned.setdefault(name_of(layout.owner(sample)), []).append(sample)
    readout = Readout.of(study.config, settings, design, layout.samples) if whole else None
    jobs = [
        FitJob(
            SerialisedDesigns.of(
                study.with_prior((priors or {}).get(layout.subject_of(own[0]))).designs
            ),
            layout.owner(own[0]),
            sorted(own, key=lambda sample: layout.place(layout.cell(sample))),
            seed,
            readout,
            settings.shared,
            bool(chosen(layout.owner(own[0]).values(), settings.include)),
            layout.subject_of(own[0]) in failed_easy,
            settings.model,
            whole,
            study.task.held_out if study.task else None,
        )
        for own in owned.values()
    ]
    observers = in_order("Fits", jobs, cores) if whole or jobs[1:] else [jobs[0]()]
    _choose_who_counts(observers, settings)
    return Results(study.config, settings, design, layout, readout, observers)


def _choose_who_counts(observers: Sequence[Observer], settings: AnalysisConfig) -> None:
    """Everyone counts, however poor or perfect, unless there is other evidence against them."""
    for observer in observers:
        trusted = chosen(observer.label.values(), settings.include)
        if excluded := chosen(observer.label.values(), settings.exclude):
            observer.left_out = settings.exclude[excluded]
        elif not trusted and all(result.flaw in EXCLUDING for result in observer.results):
            observer.left_out = observer.results[0].finding
        for result in observer.results:
            sound = trusted or result.flaw not in EXCLUDING
            result.counted = bool(result.fits and sound and not observer.left_out)
