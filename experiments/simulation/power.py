"""`psilab simulate --power`: the power of a study's comparisons, by subjects and trials.

A few hundred simulated subjects sit every cell of the design once, and are fitted at several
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
from experiments.simulation.workers import SimulationOptions, run_jobs

SIZES = (4, 6, 8, 12, 16, 24, 32)  # subjects in each group
_POOL = 200  # simulated subjects in each group
_PART_SIZE = 20
_STUDIES = 500  # of each size


@dataclass(frozen=True)
class ComparedCell:
    """One cell of the design, as a power analysis compares it with the others.

    Attributes:
        cell: In the design table.
        levels: Its level of each factor that tells the cells apart.
        method: Its tracks.
        typical: The typical subject's parameters there.
    """

    cell: Cell
    levels: dict[str, str]
    method: MethodChoice
    typical: Mapping[str, float]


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
    if not any(_signs(cells, p, family).any() for p in model.free for family in families):
        raise UserError(
            "no parameter differs between the simulated subjects' conditions; make one of "
            "simulation.rehearsal.parameters depend on the condition, or give --effect NAME=SIZE"
        )
    planned = max(cell.method.planned_trials(study.config) for cell in cells)
    most = options.trials or 2 * planned
    lengths = sorted({max(1, most // part) for part in (8, 4, 2, 1)} | {min(planned, most)})
    count = options.observers or _POOL
    designs = SerialisedDesigns.of(study.designs)
    jobs = {
        place: Job(
            designs,
            cell.method,
            model.name,
            population.parameters(cell.typical, cell.cell, count),
            range(count),
            most,
            derive_seed(options.seed, place),
            fit_at=tuple(lengths),
        )
        for place, cell in enumerate(cells)
    }
    tables = list(run_jobs(jobs, _PART_SIZE, folder, options).values())
    groups = np.unique([cell.cell.group or "" for cell in cells], return_inverse=True)[1]
    powers = []
    for column, parameter in enumerate(model.free):
        estimates, true_means = _centred(population, cells, tables, column, parameter)
        for family in families:
            signs = _signs(cells, parameter, family)
            if not signs.any():
                continue
            shares = np.empty((len(family), len(lengths), len(sizes)))
            for length, size in np.ndindex(shares.shape[1:]):
                shares[:, length, size] = _share_found(
                    estimates[:, length], groups, sizes[size], family, signs, options.seed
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
    cells = []
    for cell, rows in study.table.by_cell().items():
        if not rows[0].track:
            continue
        typical = fixed | population.typical_values(rows[0])
        if typical.keys() - set(known):
            raise UserError(
                f"--power takes only the parameters of model {model.name}: {', '.join(known)}"
            )
        levels = {"group": cell.group or "", "session": cell.session}
        levels |= study.table.condition_levels(cell.condition) | {"day": str(cell.day or "")}
        # With no sessions, the tracks are alternatives, and are not interleaved.
        tracks = tuple(row.track for row in (rows if cell.session else rows[:1]))
        cells.append(ComparedCell(cell, levels, MethodChoice(tracks, rows[0].held), typical))
    if effects:
        cells = _with_effects(cells[0], effects)
    for each in cells:
        for parameter in model.free:
            if not parameter.low <= (value := each.typical[parameter.name]) <= parameter.high:
                raise UserError(
                    f"the simulated subjects' {parameter.name} would be {value:g}, outside its "
                    "range; widen that"
                )
    factors = _distinguishing([cell.levels for cell in cells])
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
    changed = {name: value + effects.get(name, 0) for name, value in first.typical.items()}
    return [
        replace(first, levels={"condition": "baseline"}),
        ComparedCell(
            first.cell._replace(condition=f"{first.cell.condition} changed"),
            {"condition": "changed"},
            first.method,
            changed,
        ),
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


def _centred(
    population: SimulatedPopulation,
    cells: Sequence[ComparedCell],
    tables: Sequence[ObserverTable],
    column: int,
    parameter: Parameter,
) -> tuple[Array, Array]:
    """One parameter's estimates, (subjects, lengths, cells), and its true mean in each cell.

    The estimates are on the scale of the test. By chance, the subjects' departures from the
    typical one do not average 0. That is taken out, or it would add to every study's effect.
    """
    estimates = np.stack([table.maximum_likelihood[..., column] for table in tables], axis=-1)
    true_means = np.array([table.true_values[:, column].mean() for table in tables])
    by_chance = np.array(
        [population.departures(parameter.name, c.cell, len(estimates)).mean() for c in cells]
    )
    if parameter.logarithmic:
        return np.log(estimates) - by_chance, true_means / np.exp(by_chance)
    return estimates - by_chance, true_means - by_chance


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
