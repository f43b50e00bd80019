"""What each finished track found by itself: a staircase's threshold, or a psi track's curve."""

import math
from collections.abc import Collection, Iterator

from experiments.analysis.own import Subjects
from experiments.analysis.quantities import Entry, Quantity
from experiments.analysis.record_trials import level_orders
from experiments.analysis.samples import Layout, Twin
from experiments.config.grids import GridConfig
from experiments.config.protocol import ProtocolConfig
from experiments.reports.report import Fields

_COLUMNS = ("group", "session", "condition", "track", "day")
_COUNTS = ("trials", "reversals")


def track_rows(subjects: Subjects) -> list[Fields]:
    """Give each track's result as a row, with the ends of its intervals."""
    rows = []
    for subject, records in subjects.items():
        for record in records:
            for track, found in (record.header.result or {}).items():
                row: Fields = {
                    "subject": f"sub-{subject}",
                    "session": record.header.session,
                    "track": track,
                }
                for name, value in found.items():
                    if not isinstance(value, list):
                        row[name] = value
                    elif name.endswith("_95"):
                        row |= {
                            f"{name[:-3]} {end}": v
                            for end, v in zip(("low", "high"), value, strict=True)
                        }
                rows.append(row)
    return rows


def track_quantities(
    config: ProtocolConfig, subjects: Subjects, left_out: Collection[str]
) -> Iterator[Quantity]:
    """Yield each number that tracks estimate, but for model probabilities."""
    found: dict[str, list[Entry]] = {}
    for header in (
        r.header for s, own in subjects.items() if f"sub-{s}" not in left_out for r in own
    ):
        for heading, numbers in (header.result or {}).items():
            condition, _, track = heading.rpartition("/")
            levels = header.group or "", header.entry, condition, track, str(header.day or "")
            cell, result = dict(zip(_COLUMNS, levels, strict=True)), Fields(numbers)
            for name, value in result.items():
                if isinstance(value, float) and name not in _COUNTS and not name.startswith("p_"):
                    low, high = result.get(f"{name}_95", (math.nan, math.nan))
                    entry = Entry(f"sub-{header.subject}", cell, value, low, high, result["trials"])
                    found.setdefault(name, []).append(entry)
    for name, entries in found.items():
        factors = [key for key in _COLUMNS if len({entry.cell[key] for entry in entries}) > 1]
        if "track" in factors and len(
            {(e.cell["session"], e.cell["track"]) for e in entries}
        ) == len({e.cell["track"] for e in entries}):
            factors = [key for key in factors if key != "session"]  # the tracks say it already
        levels_of = {
            key: list(dict.fromkeys([*order, *(entry.cell[key] for entry in entries)]))
            for key, order in (
                level_orders(config) | {"day": ["", *map(str, range(1, 366))]}
            ).items()
        }
        layout = Layout([], "subject", (), factors, levels_of, _twins(config, entries))
        grid = _grid(config, entries[0].cell["track"], name)
        kept = [entry._replace(cell={key: entry.cell[key] for key in factors}) for entry in entries]
        names = "", name, config.words(name), config.unit(name) or (grid.unit if grid else "")
        yield Quantity.of(names, bool(grid and grid.log), layout, kept)


def _grid(config: ProtocolConfig, track: str, name: str) -> GridConfig | None:
    """That of a parameter, or else of the dimension that a staircase moves along."""
    entry = config.tracks.get(track)
    moved = ((entry and entry.model_extra) or {}).get("dimension") or next(iter(config.stimuli))
    return (entry and entry.parameters.get(name)) or config.grid(name) or config.grid(moved)


def _twins(config: ProtocolConfig, entries: Collection[Entry]) -> dict[str, Twin]:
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
