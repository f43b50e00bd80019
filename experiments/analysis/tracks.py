"""What each finished track found by itself: a staircase's threshold, or a psi track's curve."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from engine.group.differences import Cell
from engine.inference.censoring import OpenSide, opened
from engine.rules.staircase import stuck_side
from experiments.analysis.flaws import part_name
from experiments.analysis.quantities import Quantity, SubjectEstimate
from experiments.analysis.samples import Layout, Twin
from experiments.config.design_table import DesignTable
from experiments.config.schema.grids import DimensionConfig, GridConfig, ParameterConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.reports.report import Fields
from experiments.storage.headers import track_heading
from experiments.storage.record import Record, Subjects
from experiments.storage.versions import VERSION, design_versions

_NUMBERS = ["", *map(str, range(1, 366))]
_COUNTS = ("trials", "reversals")


def track_rows(subjects: Subjects) -> list[Fields]:
    """Give each track's result as a row, with the ends of its intervals."""
    rows = []
    for subject, records in subjects.items():
        for record in records:
            for (condition, track), found in record.header.track_results.items():
                row: Fields = {
                    "subject": f"sub-{subject}",
                    "session": record.header.session,
                    "track": track_heading(condition, track),
                }
                for name, value in found.items():
                    if not isinstance(value, list):
                        row[name] = value
                    elif name.endswith("_95"):
                        row |= {
                            f"{name[:-3]} {end}": v
                            for end, v in zip(("low", "high"), value, strict=True)
                        }
                if "reversal_mean" in found and (stuck := _stuck_at(record, condition, track)):
                    row["censored"] = stuck[0]
                rows.append(row)
    return rows


def track_quantities(
    study: Study, subjects: Subjects, left_out: Collection[str]
) -> Iterator[Quantity]:
    """Yield each number that tracks estimate, but for model probabilities."""
    config = study.config
    found: dict[str, list[SubjectEstimate]] = {}
    records = [record for own in subjects.values() for record in own]
    versions = design_versions(type(config), records).numbers
    levels_by_condition = _condition_levels(study.table, records)
    for record in records:
        header = record.header
        if f"sub-{header.subject}" in left_out:
            continue
        version = "" if VERSION in config.analysis.together else str(versions[record.path])
        for (condition, track), result in header.track_results.items():
            if part_name(subjects[header.subject], record, condition) in left_out:
                continue
            cell = {
                VERSION: version,
                "group": header.group or "",
                "session": header.session_in_config,
            }
            cell |= levels_by_condition[condition]
            cell |= {"track": track, "day": str(header.day or "")}
            for name, entry in _entries(record, condition, track, result, cell):
                found.setdefault(name, []).append(entry)
    for name, entries in found.items():
        factors = [
            key for key in entries[0].cell if len({entry.cell[key] for entry in entries}) > 1
        ]
        if "track" in factors and len(
            {(e.cell["session"], e.cell["track"]) for e in entries}
        ) == len({e.cell["track"] for e in entries}):
            factors = [key for key in factors if key != "session"]  # the tracks say it already
        levels_of = {
            key: list(dict.fromkeys([*order, *(entry.cell[key] for entry in entries)]))
            for key, order in (
                study.table.level_orders() | dict.fromkeys(("day", VERSION), _NUMBERS)
            ).items()
            if key in entries[0].cell
        }
        layout = Layout([], "subject", (), factors, levels_of, _twins(config, entries))
        grid = _grid(config, entries[0].cell["track"], name)
        kept = [entry._replace(cell={key: entry.cell[key] for key in factors}) for entry in entries]
        names = "", name, config.words(name), config.unit(name) or (grid.unit if grid else "")
        yield Quantity.of(names, bool(grid and grid.log), layout, kept)


def _condition_levels(table: DesignTable, records: Sequence[Record]) -> dict[str, Cell]:
    """Each recorded condition's levels; just its name, unless the factors tell them apart."""
    recorded = {
        condition: values
        for record in records
        for condition, values in (record.header.values or {"": {}}).items()
    }
    levels: dict[str, Cell] = {
        condition: table.factor_levels(values if condition else {})
        for condition, values in recorded.items()
    }
    if table.factors and len({tuple(each.values()) for each in levels.values()}) == len(levels):
        return levels
    return {condition: {"condition": condition} for condition in recorded}


def _entries(
    record: Record, condition: str, track: str, result: Fields, cell: Cell
) -> Iterator[tuple[str, SubjectEstimate]]:
    """One track's estimates, by their names."""
    subject, trials = f"sub-{record.header.subject}", result["trials"]
    for name, value in result.items():
        if name == "reversal_mean" and (stuck := _stuck_at(record, condition, track)):
            side, end = stuck
            yield name, SubjectEstimate(subject, cell, end, *opened(end, end, side), trials, side)
        elif isinstance(value, float) and name not in _COUNTS and not name.startswith("p_"):
            low, high = result.get(f"{name}_95", (math.nan, math.nan))
            side = _edge_side(record, track, name, value, result)
            yield (
                name,
                SubjectEstimate(subject, cell, value, *opened(low, high, side), trials, side),
            )


def _stuck_at(record: Record, condition: str, track_name: str) -> tuple[OpenSide, float] | None:
    """The side and the level at which a staircase sat at its grid's end, if it did."""
    config: Fields = record.header.config
    track = config["tracks"][track_name]
    rows = [
        row
        for row in record.rows
        if row.trial_type == "main"
        and row.text("track") == track_name
        and condition in ("", row.text("condition"))
    ]
    held = record.header.values.get(condition, {})
    for name, written in (config["stimuli"] | track["stimuli"]).items():
        grid = DimensionConfig.model_validate(written)
        levels = grid.array()
        movable = len(levels) > 1 and not grid.labels and name not in held
        if movable and track.get("dimension") in (None, name):
            side = stuck_side([row.number(name) for row in rows], levels[0], levels[-1])
            return (side, float(levels[-1 if side == "above" else 0])) if side else None
    return None


def _edge_side(record: Record, track: str, name: str, value: float, result: Fields) -> OpenSide:
    """The side on which a track's posterior piled up at the end of a parameter's grid."""
    if name not in result.get("on_grid_edge", ()):
        return ""
    config: Fields = record.header.config
    written = (config["parameters"] | config["tracks"][track]["parameters"])[name]
    grid = ParameterConfig.model_validate(written).array()
    if value > np.median(grid):
        return "above" if grid[-1] else ""
    return "below" if grid[0] else ""


def _grid(config: StudyConfig, track: str, name: str) -> GridConfig | None:
    """That of a parameter, or else of the dimension that a staircase moves along."""
    entry = config.tracks.get(track)
    moved = ((entry and entry.model_extra) or {}).get("dimension") or next(iter(config.stimuli))
    return (entry and entry.parameters.get(name)) or config.grid(name) or config.grid(moved)


def _twins(config: StudyConfig, entries: Collection[SubjectEstimate]) -> dict[str, Twin]:
    """The dimension that each track holds at a value of its own, as Cooke's psi tracks do."""
    tracks = {
        k: config.tracks[k]
        for k in {entry.cell["track"] for entry in entries} & config.tracks.keys()
    }
    for name in config.stimuli.keys() - config.labels.keys():
        grids = {
            key: track.stimuli[name].array()
            for key, track in tracks.items()
            if name in track.stimuli
        }
        held = {key: float(grid[0]) for key, grid in grids.items() if len(grid) == 1}
        if len({*held.values()}) == len(tracks) > 1:
            return {"track": Twin(name, held)}
    return {}
