"""`psilab simulate --power`: the power of a study's tests, by subjects and trials.

Hundreds of simulated subjects sit every cell of the design once, and are fitted at several
lengths. Studies of each size are then drawn from them, and tested by the analysis's own code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from engine.arrays import Array, derive_seed, stream
from engine.group.censored import ALPHA
from engine.group.contrasts import Effect
from experiments.analysis.group import GroupEstimates, group_estimates
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Difference, Quantity, SubjectEstimate
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.cores import in_order
from experiments.errors import UserError
from experiments.simulation.analysed import OPEN_SIDES
from experiments.simulation.cells import SimulatedDesign, SimulatedTrack, simulated_design
from experiments.simulation.job import Job, ObserverTable
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs

SIZES = (4, 6, 8, 12, 16, 24, 32)  # subjects in each group
_DIVISORS = (8, 4, 2, 1)  # of the most trials, for the lengths that are tried
_POOL_LIMITS = (200, 2000)  # simulated subjects in each group, by default
_TRIAL_S = 2e-4
_FIT_S = 0.02
_PART_SIZE = 5
_STUDIES = 400  # of each size
Cells = Sequence[Sequence[SimulatedTrack]]  # one group's
Pool = Sequence[Sequence[SubjectEstimate]]  # the estimates of each of one group's subjects


@dataclass(frozen=True)
class Power:
    """How often one true effect, or one true difference between two cells, is found.

    Attributes:
        truth: The typical subject's values of the parameter, as the analysis would arrange them.
        test: The effect, or the pair of cells.
        size: Its true ratio, difference or slope; NaN if no one number gives it.
        share_found: Of the studies, which call it clear and have any sign right: (lengths, sizes).
    """

    truth: GroupEstimates
    test: Effect | Difference
    size: float
    share_found: Array


@dataclass(frozen=True)
class PowerResults:
    """The power of each true effect and difference.

    Attributes:
        study: What was simulated.
        design: Its cells.
        tables: What each group's simulated subjects did.
        lengths: The numbers of trials in each condition that were tried.
        sizes: The numbers of subjects in each group that were tried.
        powers: The effects of every parameter, and then the pairs.
    """

    study: Study
    design: SimulatedDesign
    tables: Sequence[ObserverTable]
    lengths: Sequence[int]
    sizes: Sequence[int]
    powers: Sequence[Power]

    def standard_error(self, size: int) -> float:
        """Give the most by which chance moves the power for `size` subjects, as a standard error.

        Every study is drawn from one pool of subjects, whose own mean effect is off by chance. That
        shifts each study's test statistic by √(size / pool), and a power of ½ by 0.4 times as much.
        """
        return float(np.sqrt(0.16 * size / len(self.tables[0]) + 0.25 / _STUDIES))


def simulate_power(
    study: Study,
    options: SimulationOptions,
    folder: Path,
    effects: Mapping[str, float],
    sizes: Sequence[int] = SIZES,
) -> PowerResults:
    """Find how often the subjects of `simulation.rehearsal` would show each true effect.

    Args:
        study: Has the design table, and the subjects.
        options: Its `observers` are the subjects from whom studies are drawn, in each group.
        folder: For checkpoints. What is there already is not simulated again.
        effects: If any, the study's first condition is compared with a copy in which these
            parameters are larger by this much, in their own units.
        sizes: The numbers of subjects in each group to try.

    Raises:
        UserError: If there is no true effect to find, or the subjects do not suit the study.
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
        raise UserError(
            "no parameter differs between conditions that the analysis compares; make one of "
            "simulation.rehearsal.parameters depend on the condition, or give --effect NAME=SIZE. "
            "Conditions that it fits together, or that share the parameter, are not compared"
        )
    planned = max(round(t.method.planned_trials(config) / t.share) for t in design.tracks)
    most = options.trials or 2 * planned
    lengths = sorted({max(1, most // part) for part in _DIVISORS} | {min(planned, most)})
    count = options.observers or _pool_size(design, lengths)
    jobs = _jobs(study, population, design, lengths, count, options.seed)
    tables = list(run_jobs(jobs, _PART_SIZE, folder, options, "Simulated subjects").values())
    tasks = []
    for quantity, tests in true.items():
        column = [parameter.name for parameter in design.model.free].index(quantity.name)
        wanted = {_key(power.test): power.size for power in tests}
        for length in range(len(lengths)):
            pools = [
                _pool(population, cells, quantity, table.fitted[:, length, :, column])
                for cells, table in zip(design.groups, tables, strict=True)
            ]
            work = partial(_share_found, pools, quantity, design.layout, wanted, options.seed)
            tasks += [partial(work, size) for size in sizes]
    shares = iter(in_order("Studies of each size", tasks, options.cores))
    powers = []
    for tests in true.values():
        found = np.array([[next(shares) for _ in sizes] for _ in lengths])
        powers += [replace(p, share_found=found[..., place]) for place, p in enumerate(tests)]
    powers.sort(key=lambda power: isinstance(power.test, Difference))
    return PowerResults(study, design, tables, lengths, sizes, powers)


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
        if abs(pair.estimate - _no_effect(quantity)) > rounding
    ]


def _pool_size(design: SimulatedDesign, lengths: Sequence[int]) -> int:
    """As many subjects as take about a minute, by an estimate that is the same everywhere."""
    trials = sum(track.share for track in design.tracks) * lengths[-1]
    seconds = trials * _TRIAL_S + sum(map(len, design.groups)) * len(lengths) * _FIT_S
    return int(np.clip(BUDGET_S / seconds // 100 * 100, *_POOL_LIMITS))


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


def _share_found(
    pools: Sequence[Pool],
    quantity: Quantity,
    layout: Layout,
    true_sizes: Mapping[tuple[str, ...], float],
    seed: int,
    subjects: int,
) -> Array:
    """The share of studies, with so many subjects in each group, that find each true effect."""
    rng = stream(seed, subjects)
    null = _no_effect(quantity)
    found = dict.fromkeys(true_sizes, 0)
    for _ in range(_STUDIES):
        drawn = [pool[one] for pool in pools for one in rng.integers(len(pool), size=subjects)]
        rows = [SubjectEstimate(str(n), *row[1:]) for n, own in enumerate(drawn) for row in own]
        for study in group_estimates([quantity], rows, layout):
            tests = [(_key(effect), test.estimate, test.p) for effect, test in study.effects]
            tests += [(_key(pair), pair.estimate, pair.adjusted_p) for pair in study.differences]
            for key, size, p in tests:
                # An effect with no single size has NaN for one, and so no sign to get wrong.
                if key in found and p < ALPHA and not (size - null) * (true_sizes[key] - null) < 0:
                    found[key] += 1
    return np.array([count / _STUDIES for count in found.values()])


def _row(tracks: Sequence[SimulatedTrack], quantity: Quantity, numbers: Array) -> SubjectEstimate:
    estimate, low, high, side = numbers.tolist()
    names = ("", tracks[0].levels, "", quantity.name)
    return SubjectEstimate(*names, estimate, low, high, np.nan, OPEN_SIDES[int(side)], 0, True)


def _mean(tracks: Sequence[SimulatedTrack], values: Array) -> float:
    return float(np.average(values, weights=[track.share for track in tracks]))


def _no_effect(quantity: Quantity) -> float:
    return 1 if quantity.log else 0


def _key(test: Effect | Difference) -> tuple[str, ...]:
    if isinstance(test, Effect):
        return (test.name,)
    return (test.factor, test.first, test.second, *test.cell.values())
