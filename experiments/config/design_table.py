"""The design table: who does which track, in which session and condition, and with what values.

Loading a config makes it once. Checking, running, simulating, planning and analysing all read it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from engine import Design
from experiments.config.designs import Designs
from experiments.config.schema.fields import ConfigError
from experiments.config.schema.sessions import NO_CONDITION, Estimate, Setting
from experiments.config.schema.study import SessionDay, StudyConfig

MAX_ROWS = 200_000
NO_TRACK = ""  # in a session whose task has its own order of trials


class Cell(NamedTuple):
    """One condition, as a group's subjects meet it in one session or on one of its days.

    Attributes:
        group: None if the study has no groups.
        session: Its name in the config; empty if the study has no sessions.
        day: Counted from 1; None if the session is not repeated.
        condition: NO_CONDITION if the session has none.
    """

    group: str | None
    session: str
    day: int | None
    condition: str

    @property
    def context(self) -> dict[str, int | str]:
        """What expressions know of its main trials. A session with no days counts as day 1."""
        context: dict[str, int | str] = {"session": self.session, "day": self.day or 1}
        if self.group:
            context["group"] = self.group
        if self.condition:
            context["condition"] = self.condition
        return context | {"trial_type": "main"}


@dataclass(frozen=True)
class DesignRow:
    """One track in one cell of the design.

    Attributes:
        cell: The group, session, day and condition.
        track: Its name in the config, or NO_TRACK.
        values: The named values of its trials. An `Estimate` differs from subject to subject.
    """

    cell: Cell
    track: str
    values: Mapping[str, Setting]
    _designs: Designs = field(repr=False, compare=False)

    @property
    def known_values(self) -> dict[str, int | float | str]:
        """The values that are the same for every subject."""
        return {k: value for k, value in self.values.items() if not isinstance(value, Estimate)}

    @property
    def held(self) -> dict[str, int | float | str]:
        """The stimulus dimensions that those values hold fixed, each with its level."""
        dimensions = self._designs.config.stimuli
        return {name: level for name, level in self.known_values.items() if name in dimensions}

    @property
    def design(self) -> Design:
        """The engine's design of the track, with those dimensions held. It is built only once."""
        return self._designs.track(self.track, self.held)


class DesignTable:
    """A row for each group × session × day × condition × track.

    A study with no sessions has a row for each track.

    Args:
        designs: The study's config, with the engine's designs.

    Attributes:
        rows: In the order in which the config lists groups, sessions, conditions and tracks.

    Raises:
        ConfigError: If a value is missing from a cell, or there are too many rows.
    """

    def __init__(self, designs: Designs) -> None:
        self._designs = designs
        self._config = designs.config
        self._by_record: dict[tuple[str | None, SessionDay], list[DesignRow]] = {}
        self.rows: list[DesignRow] = []
        self._by_cell: dict[Cell, list[DesignRow]] = {}
        for cell, tracks in _cells(self._config):
            values = _values(self._config, cell)
            self._by_cell[cell] = [DesignRow(cell, track, values, designs) for track in tracks]
            record = (cell.group, SessionDay(cell.session, cell.day))
            self._by_record.setdefault(record, []).extend(self._by_cell[cell])
            self.rows += self._by_cell[cell]
            if len(self.rows) > MAX_ROWS:
                raise ConfigError(
                    ("sessions",),
                    f"the design has more than {MAX_ROWS:,} combinations of group, session, day, "
                    "condition and track; use fewer",
                )

    def by_cell(self) -> Mapping[Cell, list[DesignRow]]:
        """Give the rows of each cell. They differ only in their track."""
        return self._by_cell

    def session_days(self) -> list[tuple[str | None, SessionDay]]:
        """List each group with each session, or day of a session, that its subjects do."""
        return [(group, day) for group, day in self._by_record if day.session]

    def rows_of(self, group: str | None, session: str, day: int | None) -> list[DesignRow]:
        """List the rows that one subject's record covers."""
        return self._by_record[group, SessionDay(session, day)]

    def tracks_of(self, session: str) -> list[tuple[str, str]]:
        """List a session's conditions and tracks, which are the same for every group and day."""
        rows = next(rows for (_, day), rows in self._by_record.items() if day.session == session)
        return [(row.cell.condition, row.track) for row in rows]

    @cached_property
    def factors(self) -> list[str]:
        """The crossed factors. The first comes last, since figures draw that along x.

        Written conditions have factors too, if they hold every combination of two or more values.
        """
        if self._config.factors:
            return list(reversed(self._config.factors))
        values = [condition.values for condition in self._config.conditions.values()]
        names = dict.fromkeys(name for own in values for name in own)
        levels = {name: {str(own.get(name)) for own in values} for name in names}
        varying = [name for name in names if len(levels[name]) > 1]
        combinations = {tuple(str(own.get(name)) for name in varying) for own in values}
        complete = len(values) == len(combinations) == math.prod(len(levels[k]) for k in varying)
        plain = all(isinstance(own.get(k), int | float | str) for own in values for k in varying)
        return varying[::-1] if len(varying) > 1 and complete and plain else []

    def condition_covariate(self) -> tuple[str, dict[str, float]] | None:
        """Find a value of which each condition has a number of its own; give its name and those."""
        conditions = self._config.all_conditions
        for name in dict.fromkeys(name for each in conditions.values() for name in each.values):
            values = {key: each.values.get(name) for key, each in conditions.items()}
            numbers = {k: float(v) for k, v in values.items() if isinstance(v, int | float)}
            if len(set(numbers.values())) == len(conditions):
                return name, numbers
        return None

    def factor_levels(self, values: Mapping[str, object]) -> dict[str, str]:
        """Give each factor's level among a row's or a record's values; empty where it has none."""
        return {name: str(values.get(name, "")) for name in self.factors}

    @property
    def modelled_columns(self) -> set[str]:
        """The factors, or `condition`, whose levels share one fit, since a model has them in it.

        Written conditions do so only if they differ in nothing but dimensions that a model uses.
        """
        used = set(self._designs.overall.used_dimensions)
        values = [condition.values for condition in self._config.conditions.values()]
        if values and all(used >= set(one) and values.count(one) == 1 for one in values):
            return {"condition"}
        return used.intersection(self.factors)

    def level_orders(self) -> dict[str, list[str]]:
        """Give the levels of each column, as texts. Numbers ascend, and words are as listed."""
        config = self._config
        orders = {
            "group": list(config.groups),
            "session": list(config.sessions),
            "condition": list(config.all_conditions),
            "track": list(config.tracks),
        }
        for name, levels in config.factors.items():
            in_order = levels if isinstance(levels[0], str) else sorted(levels)
            orders[name] = [str(level) for level in in_order]
        return orders

    def as_records(self) -> list[dict[str, object]]:
        """Give the rows as numbers and texts, without the columns that the study does not use."""
        records = []
        for row in self.rows:
            record: dict[str, object] = {**row.cell._asdict(), "track": row.track}
            if track := self._config.tracks.get(row.track):
                record |= {"rule": track.rule, "trials": track.stop.trials}
            record = {name: value for name, value in record.items() if value}
            values = {k: str(v) if isinstance(v, Estimate) else v for k, v in row.values.items()}
            records.append(record | {"values": values})
        return records


def _cells(config: StudyConfig) -> Iterator[tuple[Cell, list[str]]]:
    """Each cell of the design, with its tracks."""
    if not config.sessions:
        yield Cell(None, "", None, NO_CONDITION), list(config.tracks)
    for group in config.groups or [None]:
        sessions = config.sessions_of(group)
        for session, day in config.session_days.values():
            if session in sessions:
                for condition, tracks in config.conditions_of(session).items():
                    yield Cell(group, session, day, condition), tracks or [NO_TRACK]


def _values(config: StudyConfig, cell: Cell) -> dict[str, Setting]:
    values = config.values_of(cell.group, cell.session)
    if cell.condition:
        values |= config.all_conditions[cell.condition].values
    for name in config.value_names:
        if name not in values:
            is_written = cell.condition in config.conditions
            keys = ("conditions", cell.condition) if is_written else ("sessions", cell.session)
            problem = f"this has no value for {name}; give one here, or a default under `values`"
            raise ConfigError(keys, problem)
    return values
