"""The power of the tests of a model's parameters, from simulated subjects who are fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.arrays import Array, derive_seed
from experiments.analysis.group import GroupEstimates
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.reports.wording import listed
from experiments.simulation.analysed import OPEN_SIDES
from experiments.simulation.cells import SimulatedDesign, SimulatedTrack, simulated_design
from experiments.simulation.job import Job
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.power import (
    DIVISORS,
    POOL_LIMITS,
    SIZES,
    Pool,
    Power,
    PowerResults,
    no_effect,
    with_shares_found,
)
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs

_TRIAL_S = 2e-4
_FIT_S = 0.02
_PART_SIZE = 5
Cells = Sequence[Sequence[SimulatedTrack]]  # one group's


def model_power(
    study: Study,
    options: SimulationOptions,
    folder: Path,
    effects: Mapping[str, float],
    sizes: Sequence[int] = SIZES,
) -> PowerResults | None:
    """Find how often the subjects of `simulation.rehearsal` would show each effect on a parameter.

    Args:
        study: Has the design table, and the subjects.
        options: Its `observers` are the subjects from whom studies are drawn, in each group.
        folder: For checkpoints. What is there already is not simulated again.
        effects: If any, the study's first condition is compared with a copy in which these
            parameters are larger by this much, in their own units.
        sizes: The numbers of subjects in each group to try.

    Returns:
        The powers; None if no parameter truly differs between cells.

    Raises:
        UserError: If the subjects do not suit the study.
    """
    config = study.config
    population = SimulatedPopulation(study, options.seed)
    design = simulated_design(study, population, effects)
    true = {}
    for parameter in design.model.free:
        name = parameter.name
        quantity = Quantity(name, config.words(name), config.unit(name), parameter.logarithmic)
        quantity = replace(quantity, shared=name in config.analysis.shared)
        if tests := _true_tests(design, quantity):
            true[quantity] = tests
    if not true:
        return None
    planned = max(round(t.method.planned_trials(config) / t.share) for t in design.tracks)
    most = options.trials or 2 * planned
    lengths = sorted({max(1, most // part) for part in DIVISORS} | {min(planned, most)})
    count = options.observers or _pool_size(design, lengths)
    jobs = _jobs(study, population, design, lengths, count, options.seed)
    tables = list(run_jobs(jobs, _PART_SIZE, folder, options, "Simulated subjects").values())
    names = [parameter.name for parameter in design.model.free]
    # For each group, of shape (subjects, lengths, cells, 4).
    fitted = {q: [table.fitted[..., names.index(q.name), :] for table in tables] for q in true}
    pools = {
        quantity: [
            [
                _pool(population, cells, quantity, own[:, length])
                for cells, own in zip(design.groups, fitted[quantity], strict=True)
            ]
            for length in range(len(lengths))
        ]
        for quantity in true
    }
    return PowerResults(
        study,
        design.layout,
        len(design.groups),
        count,
        lengths,
        "a condition",
        sizes,
        with_shares_found(true, pools, design.layout, sizes, options),
        list(_cautions(study, design, fitted, lengths)),
        _method(study, design),
    )


def _cautions(
    study: Study,
    design: SimulatedDesign,
    fitted: Mapping[Quantity, Sequence[Array]],
    lengths: Sequence[int],
) -> Iterator[str]:
    for quantity, groups in fitted.items():
        worst = np.max([(own[..., 3] != 0).mean(axis=0).max(axis=1) for own in groups], axis=0)
        if short := [str(n) for n in np.compress(worst > 0.5, lengths)]:
            yield (
                f"Take care: with {listed(short)} trials, most estimates of {quantity.words} in "
                "some condition were censored or left out, so more subjects may add little power."
            )
    if columns := design.unsimulated:
        yield (
            f"Take care: the analysis fits each level of {listed(columns)} separately, which "
            "cannot be simulated where it varies within a track. These powers are for fits that "
            "pool over it."
        )
    if study.designs.overall.is_timed:
        yield (
            "These simulated subjects had no deadline. If real subjects would often miss the "
            "deadline, the true power is lower."
        )
    if study.config.analysis.levels:
        yield (
            "Take care: these powers are for the model's parameters, and not for the thresholds "
            "that are read at analysis.levels."
        )


def _method(study: Study, design: SimulatedDesign) -> str:
    config = study.config
    shared = [config.words(name) for name in config.analysis.shared]
    sharing = f", with one {listed(shared)} in all of a subject's conditions" if shared else ""
    return (
        f"They followed the {design.model.name} model. Every track started from its prior and ran "
        "to the stated length, with no easy trials. Subjects were fitted with that model as in the "
        f"analysis{sharing}: every estimate except that of a rate was a posterior median, censored "
        "estimates were included, and estimates that were bounded on neither side were not. The "
        "simulated subjects' mean deviation from the typical subject was subtracted."
    )


def _true_tests(design: SimulatedDesign, quantity: Quantity) -> list[Power]:
    """Each test of the analysis whose null hypothesis is false, with no share found yet."""
    rows = []
    for group, cells in enumerate(design.groups):
        for tracks in cells:
            values = np.array([track.typical[quantity.name] for track in tracks])
            value = np.exp(_mean(tracks, np.log(values))) if quantity.log else _mean(tracks, values)
            row = _row(tracks, quantity, np.array([value, value, value, 0]))
            # Two typical subjects in each group, since a cell with one has no test.
            rows += [row._replace(subject=f"{group} {twin}") for twin in range(2)]
    truth = GroupEstimates(quantity, rows, design.layout)
    means = truth.censored_means.means.values
    rounding = 1e-9 * (1 if quantity.log else np.abs(means).max())
    tests = [
        Power(truth, effect, test.estimate, np.empty(0))
        for effect, test in truth.effects
        if np.abs(effect.contrasts @ means).max() > rounding
    ]
    return tests + [
        Power(truth, pair, pair.estimate, np.empty(0))
        for pair in truth.differences
        if abs(pair.estimate - no_effect(quantity)) > rounding
    ]


def _pool_size(design: SimulatedDesign, lengths: Sequence[int]) -> int:
    """As many subjects as take about a minute, by an estimate that is the same everywhere."""
    trials = sum(track.share for track in design.tracks) * lengths[-1]
    seconds = trials * _TRIAL_S + sum(map(len, design.groups)) * len(lengths) * _FIT_S
    return int(np.clip(BUDGET_S / seconds // 100 * 100, *POOL_LIMITS))


def _jobs(
    study: Study,
    population: SimulatedPopulation,
    design: SimulatedDesign,
    lengths: Sequence[int],
    count: int,
    seed: int,
) -> dict[int, Job]:
    """A job for each group, since the analysis checks and fits all of a subject's cells at once."""
    designs = SerialisedDesigns.of(study.designs)
    settings = study.config.analysis
    jobs = {}
    for group, cells in enumerate(design.groups):
        each: list[Job] = []
        for place, tracks in enumerate(cells):
            for track in tracks:
                fit_at = tuple(max(1, round(length * track.share)) for length in lengths)
                values = population.parameters(track.typical, track.cell, count)
                its_seed = derive_seed(seed, group, len(each))
                sitting = (design.model.name, values, range(count), fit_at[-1], its_seed)
                each.append(Job(designs, track.method, *sitting, fit_at=fit_at, cell=place))
        jobs[group] = replace(
            each[0],
            fitted_with=tuple(each[1:]),
            shared=tuple(settings.shared),
            trusted="all" in settings.include,
        )
    return jobs


def _pool(population: SimulatedPopulation, cells: Cells, quantity: Quantity, fitted: Array) -> Pool:
    """One group's estimates as the analysis's rows, from an array (subjects, cells, 4).

    By chance, the subjects' departures from the typical one do not average 0. That is taken out,
    or it would add to every study's effect.
    """
    centred = fitted.copy()
    for place, tracks in enumerate(cells):
        departures = [population.departures(quantity.name, t.cell, len(fitted)) for t in tracks]
        by_chance = _mean(tracks, np.mean(departures, axis=1))
        own = fitted[:, place, :3]
        centred[:, place, :3] = own / np.exp(by_chance) if quantity.log else own - by_chance
    return [
        [_row(t, quantity, row) for t, row in zip(cells, own, strict=True) if np.isfinite(row[0])]
        for own in centred
    ]


def _row(tracks: Sequence[SimulatedTrack], quantity: Quantity, numbers: Array) -> SubjectEstimate:
    estimate, low, high, side = numbers.tolist()
    names = ("", tracks[0].levels, "", quantity.name)
    return SubjectEstimate(*names, estimate, low, high, np.nan, OPEN_SIDES[int(side)], 0, True)


def _mean(tracks: Sequence[SimulatedTrack], values: Array) -> float:
    return float(np.average(values, weights=[track.share for track in tracks]))
