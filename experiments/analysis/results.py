"""A study's fits, and who counts in its group results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine import Design, Model
from engine.inference.group import RandomEffects, random_effects
from experiments.analysis.cautions import Caution, cautions
from experiments.analysis.fits import Compared, FitJob, Observer
from experiments.analysis.flaws import FLAWS, chosen
from experiments.analysis.readout import Readout
from experiments.analysis.samples import Layout, Sample, name_of
from experiments.config.analysis import AnalysisConfig
from experiments.config.design import DesignConfig, PopulationPrior
from experiments.config.recipe import Recipe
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

    config: DesignConfig
    settings: AnalysisConfig
    design: Design
    layout: Layout
    readout: Readout | None
    observers: Sequence[Observer]

    @cached_property
    def every(self) -> list[Compared]:
        """All the observers' results."""
        return [result for observer in self.observers for result in observer.results]

    @cached_property
    def counted(self) -> list[Compared]:
        """Those that count in group results."""
        return [result for result in self.every if result.counted]

    @cached_property
    def random_effects(self) -> RandomEffects | None:
        """How common each model is among the observers who count, if there are any."""
        own = ([r.broad_evidence for r in o.results if r.counted] for o in self.observers)
        evidence = [np.sum(rows, axis=0) for rows in own if rows]
        return random_effects(np.array(evidence)) if evidence else None

    @cached_property
    def model(self) -> Model:
        """The model of the population and the figures."""
        effects = self.random_effects
        usual = self.design.models[effects.frequency.argmax() if effects else 0]
        return self.design.model(self.settings.model or usual.name)

    @cached_property
    def nuisance(self) -> set[str]:
        """Guess and lapse rates, and the parameters that a study's own tracks did not aim at."""
        rates = {name for model in self.design.models for name in model.rates}
        tracks = [t for t in self.config.tracks.values() if t.rule != "staircase"]
        if not (self.layout.samples[0].by_rule and tracks and all(t.targets for t in tracks)):
            return rates
        return {*self.design.free_parameters} - {name for t in tracks for name in t.targets}

    def cautions(self, result: Compared, model: str | None = None) -> list[Caution]:
        """List those on one of a sample's models; by default, on its best."""
        name = model or result.best
        return cautions(self.design.model(name), result.verdicts[name], self.nuisance)


def fit_all(
    study: Study,
    layout: Layout,
    settings: AnalysisConfig,
    priors: Mapping[str, PopulationPrior | None] | None = None,
    seed: int = 0,
    cores: int | None = None,
    whole: bool = True,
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
    """
    design, owned = study.designs.rivals, dict[str, list[Sample]]()
    for sample in layout.samples:
        owned.setdefault(name_of(layout.owner(sample)), []).append(sample)
    readout = Readout.of(study.config, settings, design, layout.samples) if whole else None
    jobs = [
        FitJob(
            Recipe.of(study.with_prior((priors or {}).get(layout.subject_of(own[0]))).designs),
            layout.owner(own[0]),
            sorted(own, key=lambda sample: layout.place(layout.cell(sample))),
            seed,
            readout,
            settings.shared,
            bool(chosen(layout.owner(own[0]).values(), settings.include)),
            settings.model,
            whole,
        )
        for own in owned.values()
    ]
    observers = in_order("Fits", jobs, cores) if whole or jobs[1:] else [jobs[0]()]
    _choose_who_counts(observers, layout, settings)
    return Results(study.config, settings, design, layout, readout, observers)


def _choose_who_counts(
    observers: Sequence[Observer], layout: Layout, settings: AnalysisConfig
) -> None:
    """A flaw costs a subject all their conditions, unless most subjects fail in that condition."""
    results = [(name_of(layout.cell(r.sample)), r) for o in observers for r in o.results]
    sat, failed = Counter(c for c, _ in results), Counter(c for c, r in results if r.flaw)
    for observer in observers:
        flawed = [result for result in observer.results if result.flaw]
        cells = [name_of(layout.cell(result.sample)) for result in flawed]
        personal = len(flawed) == len(observer.results) or any(
            2 * failed[c] <= sat[c] for c in cells
        )
        trusted = chosen(observer.label.values(), settings.include)
        if excluded := chosen(observer.label.values(), settings.exclude):
            observer.left_out = settings.exclude[excluded]
        elif personal and not trusted:
            observer.left_out = FLAWS[flawed[0].flaw or "chance"].finding
        for result in observer.results:
            sound = trusted or not result.flaw
            result.counted = bool(result.verdicts and sound and not observer.left_out)
