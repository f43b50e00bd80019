"""What a reviewer would ask of the fits. It is worked out only when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import special

from engine import Observations, Track
from engine.arrays import Array, normalise
from engine.group.contrasts import holm
from engine.inference.answer_check import LEAST_TRIALS
from engine.inference.goodness_of_fit import excess_error, goodness_of_fit
from engine.inference.rates import RejectedRate, rejected_rates
from engine.inference.score_tests import DensityScores, ScoreTest, TrialScores
from engine.inference.sharing import RatioTest, parameter_tests
from engine.posteriors.grid import Grid, GridPosterior
from experiments.analysis.fits import Fits
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.rows import Check, ModelStanding
from experiments.config.designs import Designs
from experiments.tables.tidy import Trials

EVERYONE = "all"  # the subject of a check of all the samples together
_MOST_DENSITIES = 5_000_000  # grid points times trials, for a density's evidence on its grid


@dataclass
class Diagnosis:
    """The checks of one sample.

    Attributes:
        goodness_of_fit: Each model's p.
        excess_error: By how much the best model misses the proportions, beyond chance.
        rejected: The best model's rates that the data speak against.
        changes: The test of each parameter for a change through the session.
        sides: The test of each side or interval for a bias.
        shares: For each of those, the share of the highest response at each level, less the
            share that the model predicts.
    """

    goodness_of_fit: dict[str, float]
    excess_error: float
    rejected: list[RejectedRate]
    changes: dict[str, ScoreTest] = field(default_factory=dict)
    sides: dict[str, ScoreTest] = field(default_factory=dict)
    shares: dict[str, dict[str, float]] = field(default_factory=dict)


class Diagnostics:
    """The tests of each fit. Every list has an entry for each of `fits.fitted`."""

    def __init__(self, fits: Fits) -> None:
        self.fits = fits

    @cached_property
    def each(self) -> list[Diagnosis]:
        """The checks of each sample."""
        fits = self.fits
        its_roles = fits.roles(fits.model)
        tested = {*its_roles.sensitivity, *its_roles.location}
        if not fits.design.likelihood.discrete:
            tested = {parameter.name for parameter in fits.model.free}
        steady = [
            quantity.name
            for quantity in fits.quantities(fits.model)
            if quantity.name in tested and quantity.role in ("main", "duplicate")
        ]
        return fits.each("Checks", partial(_diagnosis, fits.model.name, steady))

    @cached_property
    def models(self) -> list[ModelStanding]:
        """How each model fares on each sample."""
        rows = []
        for result, diagnosis in zip(self.fits.fitted, self.each, strict=True):
            aic = {m.name: result.fits[m.name].best(m).aic for m in self.fits.design.models}
            rows += [
                ModelStanding(
                    subject=result.sample.subject,
                    cell=result.sample.cell,
                    model=name,
                    probability=result.probabilities[name],
                    log_evidence=fit.log_evidence,
                    log_likelihood=fit.log_likelihood,
                    aic=aic[name],
                    delta_aic=aic[name] - min(aic.values()),
                    goodness_of_fit_p=diagnosis.goodness_of_fit[name],
                    eta=fit.eta,
                    trials=result.sample.data.trials,
                )
                for name, fit in result.fits.items()
            ]
        return rows

    @cached_property
    def checks(self) -> list[Check]:
        """The tests for a change and for a side bias: of each sample, and then of all together."""
        families: dict[str, list[Check]] = {"change": [], "side": []}
        for result, diagnosis in zip(self.fits.fitted, self.each, strict=True):
            subject = result.sample.subject
            cell = result.sample.cell
            for name, test in diagnosis.changes.items():
                families["change"].append(
                    Check(subject, cell, "change", name, *test, test.p, np.nan)
                )
            for name, test in diagnosis.sides.items():
                families["side"].append(Check(subject, cell, "side", name, *test, test.p, np.nan))
        rows = []
        for family in families.values():
            family = [row for row in family if row.df]
            for part in (family, _together(family)):
                adjusted = holm(np.array([row.p for row in part])).tolist()
                rows += [row._replace(adjusted_p=p) for row, p in zip(part, adjusted, strict=True)]
        return rows

    @cached_property
    def grid_evidence(self) -> list[Array]:
        """Each model's log evidence on its grid, as a session has it.

        It is NaN with particles, and for a density whose grid would take long.
        """
        return self.fits.each("Evidence on the grid", _grid_evidence)

    @cached_property
    def trajectories(self) -> list[dict[str, Array]]:
        """For each rule, the models' probabilities over its trials: (trials + 1, models)."""
        if len(self.fits.design.models) < 2:
            return [{} for _ in self.fits.fitted]
        return self.fits.each("Model probabilities", _trajectories)

    @cached_property
    def ratio_tests(self) -> list[tuple[SampleFit, dict[str, RatioTest]]]:
        """Each observer's first fit, with each parameter's test for a change between cells."""
        fits = self.fits
        shared = [p.name for p in fits.model.free if p.name in fits.settings.shared]
        tests = []
        for results in fits.observers:
            counted = [result for result in results if not result.left_out]
            conditions = [(r.sample.data, r.fits[fits.model.name]) for r in counted]
            if len(conditions) > 1:
                tests.append((counted[0], parameter_tests(fits.model, conditions, shared)))
        return tests


def progress_of(trials: Trials) -> Array | None:
    """Give each trial's place in its session, from 0 to 1; None if the trials have no numbers."""
    if not np.isfinite(trials.order).all():
        return None
    progress = np.zeros(len(trials))
    for file in set(trials.files):
        own = trials.files == file
        progress[own] = (trials.order[own] - trials.order[own].min()) / (
            np.ptp(trials.order[own]) or 1
        )
    return progress


def by_rule(result: SampleFit) -> dict[str, Observations]:
    """Give the trials that each rule chose, in the order shown. Only records name rules."""
    rules = result.sample.rows.rules
    trials = result.sample.single_trials
    if trials is None:
        return {}
    return {rule: trials.select(rules == rule) for rule in dict.fromkeys(filter(None, rules))}


def _diagnosis(
    leading: str, steady: Sequence[str], designs: Designs, result: SampleFit
) -> Diagnosis:
    design = designs.overall
    data = result.sample.data
    maxima = {model.name: result.fits[model.name].best(model) for model in design.models}
    best = maxima[result.best]
    diagnosis = Diagnosis(
        {name: goodness_of_fit(each, data) for name, each in maxima.items()},
        excess_error(best, data),
        [] if result.flaw else rejected_rates(best, design.candidates, data),
    )
    trials = result.sample.single_trials
    if trials is None or len(trials) < LEAST_TRIALS or not result.telling or result.all_alike:
        return diagnosis
    unit = np.median(result.fits[leading].draws, axis=0)
    if not (design.likelihood.discrete or np.isfinite(maxima[leading].log_likelihood)):
        return diagnosis
    kind = TrialScores if design.likelihood.discrete else DensityScores
    scores = kind(design.model(leading), unit, trials)
    if (progress := progress_of(result.sample.rows)) is not None:
        diagnosis.changes = {name: scores.change(name, progress) for name in steady}
    for name, texts in result.sample.rows.sides.items():
        levels, numbers = np.unique(texts, return_inverse=True)
        if len(levels) > 1 and all(levels):
            diagnosis.sides[name] = scores.dependence(numbers)
            shares = np.bincount(numbers, scores.residuals) / np.bincount(numbers)
            diagnosis.shares[name] = dict(zip(levels, shares.tolist(), strict=True))
    return diagnosis


def _together(family: Sequence[Check]) -> list[Check]:
    """Join the samples' tests. A change must have one direction, and a bias may have either."""
    rows = []
    for name in dict.fromkeys(row.name for row in family):
        own = [row for row in family if row.name == name]
        if len(own) < 2:
            continue
        if own[0].check == "change":
            z = sum(row.z for row in own) / np.sqrt(len(own))
            test = ScoreTest(float(z**2), 1, float(z))
        else:
            test = ScoreTest(sum(r.chi_square for r in own), sum(r.df for r in own), np.nan)
        p = float(special.chdtrc(test.df, test.chi_square))
        rows.append(Check(EVERYONE, {}, own[0].check, name, *test, p, np.nan))
    return rows


def _grid_evidence(designs: Designs, result: SampleFit) -> Array:
    design = designs.overall
    evidence = np.full(len(design.models), np.nan)
    for place, model in enumerate(design.models):
        is_costly = model.points * len(result.sample.data) > _MOST_DENSITIES
        if not model.particles and (design.likelihood.discrete or not is_costly):
            # A design makes all its grids at once, and another model's may be too large.
            is_choice = design.likelihood.discrete
            grid = design.grids[model.name] if is_choice else Grid(model, design.candidates)
            posterior = GridPosterior(grid).after(result.sample.data)
            evidence[place] = posterior.log_evidence
    return evidence


def _trajectories(designs: Designs, result: SampleFit) -> dict[str, Array]:
    design = designs.overall.with_times
    trajectories = {}
    for rule, trials in by_rule(result).items() if result.telling else ():
        track = Track(design)
        evidence = [track.log_evidence]
        columns = {name: values.tolist() for name, values in trials.stimuli.items()}
        responses = trials.counts.argmax(axis=1) if trials.responses is None else trials.responses
        for row, response in enumerate(responses.tolist()):
            track.learn({name: values[row] for name, values in columns.items()}, response)
            evidence.append(track.log_evidence)
        trajectories[rule] = normalise(np.array(evidence) + design.log_model_priors)
    return trajectories
