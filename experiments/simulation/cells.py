"""The cells that the analysis would compare, with the typical simulated subject in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import Model
from experiments.analysis.layout import Layout
from experiments.analysis.record_trials import record_grouping
from experiments.analysis.splitting import Grouping, arrange, with_levels
from experiments.config.design_table import Cell, DesignRow
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.simulation.methods import MethodChoice
from experiments.simulation.population import SimulatedPopulation


@dataclass(frozen=True)
class SimulatedTrack:
    """One row of the design table, as simulated subjects sit it.

    Attributes:
        cell: Its group, session, day and condition.
        method: Its track.
        share: Of that condition's trials.
        typical: The typical subject's parameters there.
        levels: Its level of each factor. The analysis pools a subject's tracks that agree in these.
    """

    cell: Cell
    method: MethodChoice
    share: float
    typical: Mapping[str, float]
    levels: Mapping[str, str]


@dataclass(frozen=True)
class SimulatedDesign:
    """What a power analysis simulates.

    Attributes:
        model: The one that the subjects follow.
        layout: The factors that the analysis compares, with their levels.
        groups: For each group of subjects, the tracks of each of their cells.
        unsimulated: Columns by which the analysis cuts a track's trials, and the simulation cannot.
    """

    model: Model
    layout: Layout
    groups: Sequence[Sequence[Sequence[SimulatedTrack]]]
    unsimulated: Sequence[str]

    @property
    def tracks(self) -> list[SimulatedTrack]:
        """Those of every group and cell."""
        return [track for cells in self.groups for tracks in cells for track in tracks]


def simulated_design(
    study: Study, population: SimulatedPopulation, effects: Mapping[str, float]
) -> SimulatedDesign:
    """Arrange a study's design table as the analysis would arrange its records.

    Args:
        study: Has the design table, and the settings of the analysis.
        population: The subjects.
        effects: As `simulate_power` takes them.

    Raises:
        UserError: If the subjects follow no one model of the study's, or lie outside its ranges.
    """
    model = _model_followed(study, population)
    population.check_rehearsal()
    known = [parameter.name for parameter in model.parameters]
    if name := next((name for name in effects if name not in known), None):
        raise UserError(f"model {model.name} has no parameter {name}; {choose_from(name, known)}")
    fixed = {p.name: p.low for p in model.parameters if not p.free}
    tracks = []
    for cell, rows in study.table.by_cell().items():
        # With no sessions, the tracks are alternatives, and are not interleaved.
        rows = [row for row in (rows if cell.session else rows[:1]) if row.track]
        planned = [study.config.tracks[row.track].stop.trials for row in rows]
        for row, trials in zip(rows, planned, strict=True):
            typical = fixed | population.typical_values(row)
            if typical.keys() - set(known):
                raise UserError(
                    f"--power takes only the parameters of model {model.name}: {', '.join(known)}"
                )
            method = MethodChoice((row.track,), row.held)
            tracks.append(
                SimulatedTrack(cell, method, trials / sum(planned), typical, _labels(row))
            )
    layout, grouping, unsimulated = _layout(study, [track.levels for track in tracks])
    if effects:
        layout, tracks = _with_effects(layout, tracks, effects)
    groups: dict[str | None, dict[tuple[str, ...], list[SimulatedTrack]]] = {}
    for track in tracks:
        _require_within_ranges(model, track.typical)
        levels = {name: track.levels.get(name, "") for name in layout.factors}
        cells = groups.setdefault(track.cell.group, {})
        cells.setdefault(tuple(levels.values()), []).append(replace(track, levels=levels))
    design = SimulatedDesign(model, layout, [[*c.values()] for c in groups.values()], unsimulated)
    return replace(design, layout=with_levels(layout, [t.levels for t in design.tracks], grouping))


def _model_followed(study: Study, population: SimulatedPopulation) -> Model:
    config = study.config
    sessions = {row.cell.session for row in study.table.rows if row.track}
    names = {population.typical_observer(session).name for session in sessions if config.models}
    if len(names) != 1 or not names <= config.models.keys():
        raise UserError(
            "--power needs a track, and simulated subjects who follow one of the study's models, "
            "the same in every session"
        )
    name = names.pop()
    if config.analysis.model not in (None, name):
        raise UserError(
            f"analysis.model is {config.analysis.model}, but the simulated subjects follow {name}; "
            "for --power, name the same model under simulation.rehearsal.observer"
        )
    return study.designs.overall.model(name)


def _labels(row: DesignRow) -> dict[str, str]:
    """The text that each column has in every one of a row's trials."""
    candidates = row.design.candidates
    labels = {name: str(value) for name, value in row.known_values.items()}
    for name, level in candidates[0].items():
        if np.ptp(candidates.dimensions[name]) == 0:
            labels[name] = level if isinstance(level, str) else f"{level:g}"
    return labels | {k: str(v or "") for k, v in row.cell._asdict().items()} | {"track": row.track}


def _layout(study: Study, rows: Sequence[Mapping[str, str]]) -> tuple[Layout, Grouping, list[str]]:
    """Choose the factors, and list the columns that would be factors but vary within a track."""
    config = study.config
    apart = config.analysis.apart
    together = config.analysis.together
    pooled = set(study.designs.overall.used_dimensions).difference(apart).union(together)
    wanted = [name for name in dict.fromkeys([*apart, *config.stimuli]) if name not in pooled]
    unsimulated = [name for name in wanted if not all(name in row for row in rows)]
    wanted = [name for name in wanted if name not in unsimulated]
    extra = [name for name in wanted if name not in config.stimuli]
    grouping = record_grouping(study, extra, [*together, *study.table.modelled_columns])
    dimensions = [name for name in config.stimuli if name in wanted]
    columns = (*grouping.columns, *grouping.crossed, *dimensions, "session")
    labels = {name: np.array([row.get(name, "") for row in rows], object) for name in columns}
    return arrange(labels, grouping, pooled, dimensions), grouping, unsimulated


def _with_effects(
    layout: Layout, tracks: Sequence[SimulatedTrack], effects: Mapping[str, float]
) -> tuple[Layout, list[SimulatedTrack]]:
    """Keep the first condition's tracks, and add a copy of each in which the parameters differ."""
    same = {"group", *layout.factors} - {"track"}
    first = [t for t in tracks if all(t.levels.get(k) == tracks[0].levels.get(k) for k in same)]
    baseline = [replace(t, levels={**t.levels, "condition": "baseline"}) for t in first]
    changed = [
        replace(
            track,
            cell=track.cell._replace(condition=f"{track.cell.condition} changed"),
            typical={name: value + effects.get(name, 0) for name, value in track.typical.items()},
            levels={**track.levels, "condition": "changed"},
        )
        for track in first
    ]
    factors = ["condition", "track"] if "track" in layout.factors else ["condition"]
    return replace(layout, factors=factors), [*baseline, *changed]


def _require_within_ranges(model: Model, typical: Mapping[str, float]) -> None:
    for parameter in model.free:
        if not parameter.low <= (value := typical[parameter.name]) <= parameter.high:
            raise UserError(
                f"the simulated subjects' {parameter.name} would be {value:g}, which is outside "
                "its range; widen the range"
            )
