"""`psilab simulate --power`: the power of a study's comparisons, by subjects and trials.

Hundreds of simulated subjects sit every cell of the design once, and are fitted at several
lengths. Studies of each size are then drawn from them, and tested as `analyze` tests them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine import Model, Parameter
from engine.arrays import Array, derive_seed, stream
from engine.group import differences
from engine.group.differences import Contrast, Estimates
from experiments.config.design_table import Cell
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.simulation.job import Job, ObserverTable
from experiments.simulation.methods import MethodChoice
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs
from experiments.terminal import progress

SIZES = (4, 6, 8, 12, 16, 24, 32)  # subjects in each group
_POOL_LIMITS = (200, 2000)  # simulated subjects in each group, by default
_TRIAL_S = 2e-4
_FIT_S = 0.006
_PART_SIZE = 20
_STUDIES = 500  # of each size


@dataclass(frozen=True)
class SimulatedCell:
    """One cell of the design table, with its tracks and the typical subject's parameters there."""

    cell: Cell
    method: MethodChoice
    typical: Mapping[str, float]


@dataclass(frozen=True)
class ComparedCell:
    """The trials that the analysis gives one fit, and compares with the others.

    Attributes:
        levels: Its level of each factor that tells the fits apart.
        parts: The cells of the design table that it pools. Most often there is only one.
    """

    levels: dict[str, str]
    parts: Sequence[SimulatedCell]

    @property
    def cell(self) -> Cell:
        """The first of its cells. They all have one group."""
        return self.parts[0].cell

    @property
    def typical(self) -> dict[str, float]:
        """The typical subject's parameters, averaged over its cells."""
        names = self.parts[0].typical
        return {k: sum(part.typical[k] for part in self.parts) / len(self.parts) for k in names}


@dataclass(frozen=True)
class Power:
    """How often one true difference is found.

    Attributes:
        parameter: The one that differs.
        contrast: Between which cells.
        difference: Its true mean, second less first.
        share_found: Of the studies, which call it real and have its sign right: (lengths, sizes).
    """

    parameter: str
    contrast: Contrast
    difference: float
    share_found: Array


@dataclass(frozen=True)
class PowerResults:
    """The power of each true difference.

    Attributes:
        study: What was simulated.
        cells: Those that are compared.
        tables: What the simulated subjects did in each cell.
        lengths: The numbers of trials in each cell that were tried.
        sizes: The numbers of subjects in each group that were tried.
        powers: One for each true difference.
    """

    study: Study
    cells: Sequence[ComparedCell]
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
    """Find how often the subjects of `simulation.rehearsal` would show each true difference.

    Args:
        study: Has the design table, and the subjects.
        options: Its `observers` are the subjects from whom studies are drawn, in each group.
        folder: For checkpoints. What is there already is not simulated again.
        effects: If any, the study's first cell is compared with a copy in which these parameters
            are larger by this much, in their own units.
        sizes: The numbers of subjects in each group to try.
    """
    population = SimulatedPopulation(study, options.seed)
    model, cells = _compared_cells(study, population, effects)
    families = [differences.contrasts([c.levels for c in cells], [k]) for k in cells[0].levels]
    tests = [(p, f) for p in model.free for f in families if _signs(cells, p, f).any()]
    if not tests:
        raise UserError(
            "no parameter differs between the simulated subjects' conditions; make one of "
            "simulation.rehearsal.parameters depend on the condition, or give --effect NAME=SIZE. "
            "Conditions that the analysis fits together are not compared"
        )
    planned = max(part.method.planned_trials(study.config) for c in cells for part in c.parts)
    most = options.trials or 2 * planned
    lengths = sorted({max(1, most // part) for part in (8, 4, 2, 1)} | {min(planned, most)})
    count = options.observers or _pool_size(cells, most, len(lengths))
    designs = SerialisedDesigns.of(study.designs)
    jobs = {}
    for place, compared in enumerate(cells):
        first, *others = (
            Job(
                designs,
                part.method,
                model.name,
                population.parameters(part.typical, part.cell, count),
                range(count),
                most,
                derive_seed(options.seed, place, index),
            )
            for index, part in enumerate(compared.parts)
        )
        jobs[place] = replace(first, fit_at=tuple(lengths), fitted_with=tuple(others))
    tables = list(run_jobs(jobs, _PART_SIZE, folder, options).values())
    groups = np.unique([each.cell.group or "" for each in cells], return_inverse=True)[1]
    powers = []
    with progress("Studies of each size") as advance:
        for number, (parameter, family) in enumerate(tests):
            fitted = [
                table.maximum_likelihood[..., model.free.index(parameter)] for table in tables
            ]
            estimates, true_means = _centred(population, cells, fitted, parameter)
            signs = _signs(cells, parameter, family)
            shares = np.empty((len(family), len(lengths), len(sizes)))
            for size, subjects in enumerate(sizes):
                advance(number * len(sizes) + size, len(tests) * len(sizes))
                for length in range(len(lengths)):
                    shares[:, length, size] = _share_found(
                        estimates[:, length], groups, subjects, family, signs, options.seed
                    )
            for contrast, sign, share in zip(family, signs, shares, strict=True):
                if sign:
                    difference = float(true_means @ (contrast.second - contrast.first))
                    powers.append(Power(parameter.name, contrast, difference, share))
    return PowerResults(study, cells, tables, lengths, sizes, powers)


def _compared_cells(
    study: Study, population: SimulatedPopulation, effects: Mapping[str, float]
) -> tuple[Model, list[ComparedCell]]:
    """The simulated subjects' model, and each cell of the design table that has tracks."""
    model = _model_followed(study, population)
    population.check_rehearsal()
    known = [parameter.name for parameter in model.parameters]
    for name in effects:
        if name not in known:
            raise UserError(
                f"model {model.name} has no parameter {name}; {choose_from(name, known)}"
            )
    fixed = {p.name: p.low for p in model.parameters if not p.free}
    # Groups stay apart whatever the config pools, since they are different people.
    pooled = {*study.config.analysis.together, *study.table.modelled_columns} - {"group"}
    if "condition" in pooled:
        pooled.update(study.table.factors)
    by_levels: dict[tuple[tuple[str, str], ...], list[SimulatedCell]] = {}
    for cell, rows in study.table.by_cell().items():
        if not rows[0].track:
            continue
        typical = fixed | population.typical_values(rows[0])
        if typical.keys() - set(known):
            raise UserError(
                f"--power takes only the parameters of model {model.name}: {', '.join(known)}"
            )
        levels = {"group": cell.group or "", "session": cell.session}
        levels |= study.table.factor_levels(rows[0].values) or {"condition": cell.condition}
        levels["day"] = str(cell.day or "")
        # With no sessions, the tracks are alternatives, and are not interleaved.
        tracks = tuple(row.track for row in (rows if cell.session else rows[:1]))
        key = tuple((name, level) for name, level in levels.items() if name not in pooled)
        part = SimulatedCell(cell, MethodChoice(tracks, rows[0].held), typical)
        by_levels.setdefault(key, []).append(part)
    cells = [ComparedCell(dict(key), parts) for key, parts in by_levels.items()]
    if effects:
        cells = _with_effects(cells[0], effects)
    for part in (part for compared in cells for part in compared.parts):
        for parameter in model.free:
            if not parameter.low <= (value := part.typical[parameter.name]) <= parameter.high:
                raise UserError(
                    f"the simulated subjects' {parameter.name} would be {value:g}, outside its "
                    "range; widen that"
                )
    factors = _distinguishing([compared.levels for compared in cells])
    return model, [replace(c, levels={name: c.levels[name] for name in factors}) for c in cells]


def _model_followed(study: Study, population: SimulatedPopulation) -> Model:
    sessions = {row.cell.session for row in study.table.rows if row.track}
    names = set()
    if study.config.models:
        names = {population.typical_observer(session).name for session in sessions}
    if len(names) != 1 or not names <= study.config.models.keys():
        raise UserError(
            "--power needs a track, and simulated subjects who follow one of the study's models, "
            "the same in every session"
        )
    return study.designs.overall.model(names.pop())


def _with_effects(first: ComparedCell, effects: Mapping[str, float]) -> list[ComparedCell]:
    changed = [
        SimulatedCell(
            part.cell._replace(condition=f"{part.cell.condition} changed"),
            part.method,
            {name: value + effects.get(name, 0) for name, value in part.typical.items()},
        )
        for part in first.parts
    ]
    return [
        ComparedCell({"condition": "baseline"}, first.parts),
        ComparedCell({"condition": "changed"}, changed),
    ]


def _distinguishing(cells: Sequence[Mapping[str, str]]) -> list[str]:
    """The factors that vary, but for one that later ones imply, as a condition may its session."""
    factors = [name for name in cells[0] if len({cell[name] for cell in cells}) > 1]
    for name in factors[:-1]:
        others = [other for other in factors if other != name]
        if len({tuple(cell[other] for other in others) for cell in cells}) == len(cells):
            factors = others
    return factors


def _signs(
    cells: Sequence[ComparedCell], parameter: Parameter, family: Sequence[Contrast]
) -> Array:
    """The sign of the typical subject's difference in each contrast; 0 where there is none."""
    typical = np.array([cell.typical[parameter.name] for cell in cells])
    sizes = np.array([typical @ (contrast.second - contrast.first) for contrast in family])
    return np.where(np.abs(sizes) > 1e-12 * np.abs(typical).max(), np.sign(sizes), 0)


def _pool_size(cells: Sequence[ComparedCell], trials: int, fits: int) -> int:
    """As many subjects as take about a minute, by an estimate that is the same everywhere."""
    seconds = sum(len(cell.parts) * trials * _TRIAL_S + fits * _FIT_S for cell in cells)
    return int(np.clip(BUDGET_S / seconds // 100 * 100, *_POOL_LIMITS))


def _centred(
    population: SimulatedPopulation,
    cells: Sequence[ComparedCell],
    fitted: Sequence[Array],
    parameter: Parameter,
) -> tuple[Array, Array]:
    """One parameter's estimates, (subjects, lengths, cells), and its true mean in each cell.

    The estimates are on the scale of the test. By chance, the subjects' departures from the
    typical one do not average 0. That is taken out, or it would add to every study's effect.
    """
    name = parameter.name
    count = len(fitted[0])
    scale = np.log if parameter.logarithmic else np.asarray
    truths = np.empty((count, len(cells)))
    by_chance = np.empty(len(cells))
    for place, compared in enumerate(cells):
        values = [population.parameters(p.typical, p.cell, count)[name] for p in compared.parts]
        departures = [population.departures(name, p.cell, count) for p in compared.parts]
        by_chance[place] = np.mean(departures)
        truths[:, place] = np.mean(scale(values), axis=0) - by_chance[place]
    true_means = (np.exp(truths) if parameter.logarithmic else truths).mean(axis=0)
    return scale(np.stack(fitted, axis=-1)) - by_chance, true_means


def _share_found(
    estimates: Array, groups: Array, size: int, family: Sequence[Contrast], signs: Array, seed: int
) -> Array:
    """The share of studies that find each contrast, from estimates of shape (subjects, cells)."""
    rng = stream(seed, size)
    group_of_subject = np.repeat(np.arange(groups.max() + 1), size)
    takes_part = group_of_subject[:, None] == groups  # (subjects, cells)
    found = np.zeros(len(family))
    for _ in range(_STUDIES):
        subjects = rng.integers(len(estimates), size=len(takes_part))
        values = np.where(takes_part, estimates[subjects], np.nan)
        # With equal trials, the test needs no subject's own interval.
        drawn = Estimates(values, values * np.nan, values * np.nan, np.ones(values.shape))
        means = [mean for contrast in family if (mean := differences.difference(drawn, contrast))]
        is_significant = np.array(differences.holm([mean.p for mean in means])) < 0.05
        found[is_significant & (np.sign([mean.value for mean in means]) == signs)] += 1
    return found / _STUDIES
