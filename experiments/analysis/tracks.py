"""What each finished track found by itself: a staircase's threshold, or a psi track's curve."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from engine.inference.censoring import Estimate, OpenSide
from engine.rules.staircase import stuck_side
from experiments.analysis.layout import Layout
from experiments.analysis.record_trials import record_grouping, with_covariate
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.analysis.splitting import arrange, with_levels
from experiments.analysis.surfaces.grid import RULE as SURFACE
from experiments.analysis.track_models import track_methods
from experiments.config.schema.grids import DimensionConfig, GridConfig, ParameterConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.reports.report import Fields
from experiments.reports.wording import listed
from experiments.storage.headers import track_heading
from experiments.storage.record import Record, Subjects
from experiments.storage.versions import VERSION

FIXED_LEVELS = ("constant", "random")  # the rules whose stimuli do not depend on the answers
_COUNTS = ("trials", "reversals")
METHOD = "Each subject's results are those that the finished tracks gave by themselves."
_STAIRCASES = (
    "A staircase's estimate is the mean of its reversals. A staircase that spent 30% of its trials "
    "at an end of its range was censored, with that mean as its limit."
)


def have_results(study: Study) -> bool:
    """Say whether any track of a study with no model estimates something by itself."""
    tracks = study.config.tracks.values()
    return any(t.models or t.rule not in (*FIXED_LEVELS, SURFACE) for t in tracks)


def method(study: Study, records: Sequence[Record]) -> str:
    """Say how the tracks that these records finished made their estimates, in paragraphs."""
    results = [result for record in records for result in record.header.track_results.values()]
    has_staircases = any("reversal_mean" in result for result in results)
    opening = f"{METHOD} {_STAIRCASES}" if has_staircases else METHOD
    return "\n".join([opening, *track_methods(study, records)])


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


def track_estimates(
    study: Study,
    records: Sequence[Record],
    versions: Mapping[Path, int],
    counts: Callable[[Record, str], bool],
) -> tuple[Layout, list[Quantity], list[SubjectEstimate]]:
    """Gather each number that the tracks estimated, but for model probabilities.

    Args:
        study: A study with no model of its own.
        records: Its records.
        versions: The version of the design that each record has, by its path.
        counts: Says whether one condition of a record counts in group results.
    """
    config = study.config
    rows = []
    sought: dict[str, set[str]] = {}  # the names in each track's results, even with no number
    for record in records:
        header = record.header
        for (condition, track), result in header.track_results.items():
            if track in config.tracks and config.tracks[track].rule == SURFACE:
                continue  # a surface is fitted again, to all of its trials
            sought.setdefault(track, set()).update(result)
            cell = {
                VERSION: str(versions[record.path]),
                "group": header.group or "",
                "session": header.session_in_config,
                "condition": condition,
                **study.table.factor_levels(header.values.get(condition, {}) if condition else {}),
                "track": track,
                "day": str(header.day or ""),
            }
            subject = f"sub-{header.subject}"
            trials = cast(int, result["trials"])
            rows += [
                SubjectEstimate(
                    subject, cell, "", name, *estimate, trials, counts(record, condition)
                )
                for name, estimate in _estimates(record, condition, track, result)
            ]
    if not rows:
        return Layout("subject"), [], []
    quantities = []
    names: dict[tuple[str, str], str] = {}  # by the name in a track's result, and the track
    for name in dict.fromkeys(row.name for row in rows):
        kinds = _by_dimensions(study, name, [track for track in sought if name in sought[track]])
        for dimensions, its_tracks in kinds.items():
            own = [row for row in rows if row.name == name and row.cell["track"] in its_tracks]
            quantity = _quantity(config, name, its_tracks, own, rows)
            if len(kinds) > 1:
                words = f"{quantity.words} for {listed(map(config.words, dimensions))}"
                quantity = replace(quantity, name="_".join([name, *dimensions]), words=words)
            quantities.append(quantity)
            names |= {(name, track): quantity.name for track in its_tracks}
    rows = [row._replace(name=names[row.name, row.cell["track"]]) for row in rows]
    # Without a model no trials can be pooled, but no one has two versions of one session.
    grouping = record_grouping(study, ["track"], {VERSION}.intersection(config.analysis.together))
    labels = {name: np.array([row.cell[name] for row in rows], object) for name in rows[0].cell}
    layout = arrange(labels, grouping, pooled=set())
    rows = [row._replace(cell={name: row.cell[name] for name in layout.factors}) for row in rows]
    layout = with_levels(layout, [row.cell for row in rows], grouping)
    return with_covariate(study, layout), quantities, rows


def _by_dimensions(
    study: Study, name: str, tracks: Sequence[str]
) -> dict[tuple[str, ...], list[str]]:
    """Sort tracks by what their models are of. A threshold of speed is not one of contrast."""
    kinds: dict[tuple[str, ...], list[str]] = {}
    for track in tracks:
        entry = study.config.tracks.get(track)
        is_parameter = entry and entry.models and name != "reversal_mean"
        dimensions = study.designs.track(track).used_dimensions if is_parameter else []
        kinds.setdefault(tuple(dimensions), []).append(track)
    return {(): list(tracks)} if () in kinds else kinds


def _quantity(
    config: StudyConfig,
    name: str,
    tracks: Sequence[str],
    own: Sequence[SubjectEstimate],
    every: Sequence[SubjectEstimate],
) -> Quantity:
    """Describe what some tracks estimate. It cannot exist where only other tracks were run."""
    grid = _grid(config, tracks[0], name)
    log = bool(grid and grid.log) and not any(min(row.estimate, row.low) <= 0 for row in own)
    unit = config.unit(name) or (grid.unit if grid else "")
    levels = {level for row in every for level in row.cell.items()}
    has = {level for row in every if row.cell["track"] in tracks for level in row.cell.items()}
    return Quantity(name, config.words(name), unit, log, lacks=tuple(sorted(levels - has)))


def _estimates(
    record: Record, condition: str, track: str, result: Fields
) -> Iterator[tuple[str, Estimate]]:
    for name, value in result.items():
        if name == "reversal_mean" and (stuck := _stuck_at(record, condition, track)):
            side, end = stuck
            # The end holds the reversals back, so the threshold lies beyond their mean. It need
            # not lie beyond the end itself.
            low, high = sorted([end, value if isinstance(value, float) else end])
            yield name, Estimate(end, low, high, math.nan, side)
        elif isinstance(value, float) and name not in _COUNTS and not name.startswith("p_"):
            low, high = result.get(f"{name}_95", (math.nan, math.nan))
            side = _edge_side(record, track, name, value, result)
            yield name, Estimate(value, low, high, math.nan, side)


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
