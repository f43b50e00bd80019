"""A study with subjects: who does which session, under which conditions. It needs no display."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import Field, model_validator
from typing_extensions import Self, override

from engine.models.formulas import CONSTANTS
from experiments.config.design import DesignConfig
from experiments.config.fields import KeyPath, Label, Misplaced, Name, require_known
from experiments.config.grids import Dimension, Level, is_word
from experiments.config.participants import ParticipantEntry
from experiments.config.sessions import (
    MAX_PERMUTED,
    ConditionConfig,
    Counterbalancing,
    Estimate,
    GroupConfig,
    SessionConfig,
    Setting,
)

NO_CONDITION = ""
CONTEXT = ("session", "trial_type", "condition", "group", "day")  # names that psilab gives a trial
_OWN_COLUMNS = ("participant_id", "session_order", "withdrawn", "group")


class Visit(NamedTuple):
    """One record's worth of a session: all of it, or one of its days."""

    session: str
    day: int | None

    @property
    def label(self) -> str:
        """Its name in files and on the command line."""
        return f"{self.session}{self.day or ''}"


class ProtocolConfig(DesignConfig):
    """A study with sessions. With no task and no trial, a lab's own script shows them."""

    data_dir: str = "../data"
    """Where the records go."""
    sessions: Mapping[Label, SessionConfig] = Field(min_length=1, max_length=100)
    """Each subject does each once, or once a day."""
    counterbalancing: Counterbalancing | None = None
    """Without it, the sessions run in the order written."""
    values: dict[Name, Level] = Field(default_factory=dict, max_length=50)
    """Named values for expressions. A group, a session and a condition override them, in turn."""
    conditions: dict[Name, ConditionConfig] = Field(default_factory=dict, max_length=50)
    """Named sets of values within a session. Each has its own tracks."""
    groups: dict[Name, GroupConfig] = Field(default_factory=dict, max_length=20)
    """Each subject is put in one, by block randomisation."""
    group_block: int = Field(default=2, ge=1, le=100)
    """Each randomised block of subjects has this many of every group."""
    easy: dict[Name, Dimension] = Field(default_factory=dict)
    """Values of dimensions that make a trial easy, for practice, warm-up and catch trials."""
    recorded_only: list[Name] = Field(default_factory=list, max_length=100)
    """Values that are meant to change nothing on the screen, such as a drug's dose."""
    participants: dict[Name, ParticipantEntry] = Field(default_factory=dict, max_length=30)
    """What is asked at enrolment, for participants.tsv."""

    @property
    def task_label(self) -> str:
        """The task's name in BIDS file names."""
        name = (self.task or self.study).rpartition(":")[2]
        return re.sub("[^A-Za-z0-9]", "", name)[:64] or self.study

    @property
    def visits(self) -> dict[str, Visit]:
        """Every session, with each of its days apart, by label."""
        return {visit.label: visit for visit in self._visits()}

    @property
    def value_names(self) -> list[str]:
        """Of the values that are no stimulus dimension."""
        names = dict.fromkeys(name for _, values in self._scopes() for name in values)
        return [name for name in names if name not in self.stimuli]

    @property
    def context_labels(self) -> dict[str, list[str]]:
        """The texts that each of psilab's names and each text-valued value can hold."""
        texts = {
            "session": [*self.sessions],
            "trial_type": ["practice", "warm_up", "catch", "main"],
        }
        texts |= {"condition": [*self.conditions], "group": [*self.groups]}
        for name in self.value_names:
            given = (values.get(name) for _, values in self._scopes())
            texts[name] = [str(value) for value in given if is_word(value)]
        return {name: own for name, own in texts.items() if own and name not in self.stimuli}

    def given_values(self) -> Iterator[KeyPath]:
        """Yield the key of each value that the study, a group, a session or a condition gives."""
        for place, values in self._scopes():
            yield from ((*place, "values", name) for name in values)

    def named_values(self) -> Iterator[KeyPath]:
        """Yield the key of everything that the config names and the table gets a column for."""
        yield from self.given_values()
        yield from ((key, name) for key in ("stimuli", "derived") for name in getattr(self, key))

    def sessions_of(self, group: str | None) -> list[str]:
        """List the sessions that a group's subjects do, in the order written."""
        own = self.groups[group].sessions if group in self.groups else None
        return [name for name in self.sessions if own is None or name in own]

    def conditions_of(self, session: str) -> dict[str, list[str]]:
        """Give the tracks of each of a session's conditions, or all under NO_CONDITION."""
        entry = self.sessions[session]
        names = self.conditions if entry.conditions is None else entry.conditions
        found = {name: self.conditions[name].tracks or entry.tracks for name in names}
        return found or {NO_CONDITION: entry.tracks}

    def values_of(self, group: str | None, session: str, condition: str) -> dict[str, Setting]:
        """Give the values that hold for such trials."""
        scopes = (
            self,
            self.groups.get(group or ""),
            self.sessions[session],
            self.conditions.get(condition),
        )
        return {name: value for scope in scopes if scope for name, value in scope.values.items()}

    @override
    def session_tracks(self) -> dict[str, list[str]]:
        listed = {name: self.conditions_of(name).values() for name in self.sessions}
        tracks = {
            name: [*dict.fromkeys(t for own in lists for t in own)]
            for name, lists in listed.items()
        }
        return {name: own for name, own in tracks.items() if own}

    @override
    def given_names(self) -> list[str]:
        has = {
            "condition": self.conditions,
            "group": self.groups,
            "day": any(s.days for s in self.sessions.values()),
        }
        context = [name for name in CONTEXT if has.get(name, True)]
        return [*dict.fromkeys([*self.stimuli, *self.value_names, *context])]

    @model_validator(mode="after")
    def _sessions_agree(self) -> Self:
        labels = [visit.label.lower() for visit in self._visits()]
        if len({*labels}) < len(labels):
            raise Misplaced(
                ("sessions",),
                "two sessions or days have one name, or differ only in case; rename one",
            )
        for name, condition in self.conditions.items():
            self._require_each_once(
                ("conditions", name, "tracks"), condition.tracks, self.tracks, "track"
            )
        for name, group in self.groups.items():
            self._require_each_once(
                ("groups", name, "sessions"), group.sessions or [], self.sessions, "session"
            )
            if group.sessions == []:
                raise Misplaced(("groups", name, "sessions"), "list one or more sessions")
        for name, session in self.sessions.items():
            self._check_session(("sessions", name), name, session)
        if self.counterbalancing:
            self._check_counterbalancing(self.counterbalancing)
        for name in self.participants.keys() & {*_OWN_COLUMNS}:
            raise Misplaced(("participants", name), "psilab writes this column itself; rename it")
        return self

    @model_validator(mode="after")
    def _values_agree(self) -> Self:
        self._check_stimuli(("easy",), self.easy)
        names = [str(keys[-1]) for keys in self.named_values()]
        for name in self.recorded_only:
            require_known(("recorded_only",), name, names, "value")
        for name, used in (("condition", self.conditions), ("group", self.groups)):
            if used and name in self.stimuli:
                raise Misplaced(("stimuli", name), f"the {name}s need this name; use another")
        for place, values in self._scopes():
            for name, value in values.items():
                self._check_value((*place, "values", name), name, value)
        for group in self.groups or [None]:
            for session in self.sessions_of(group):
                for condition in self.conditions_of(session):
                    given = self.values_of(group, session, condition)
                    for name in (name for name in self.value_names if name not in given):
                        keys = ("conditions", condition) if condition else ("sessions", session)
                        problem = (
                            f"this has no value for {name}; give one here, or a default under "
                            "`values`"
                        )
                        raise Misplaced(keys, problem)
        return self

    def _visits(self) -> Iterator[Visit]:
        for name, entry in self.sessions.items():
            yield from (
                Visit(name, day) for day in (range(1, entry.days + 1) if entry.days else [None])
            )

    def _scopes(self) -> Iterator[tuple[KeyPath, Mapping[str, Setting]]]:
        yield (), self.values
        for key in ("groups", "sessions", "conditions"):
            yield from (((key, name), entry.values) for name, entry in getattr(self, key).items())

    @staticmethod
    def _require_each_once(
        keys: KeyPath, names: list[str], known: Mapping[str, object], kind: str
    ) -> None:
        for name in names:
            require_known(keys, name, known, kind)
        if len(set(names)) < len(names):
            raise Misplaced(keys, f"a {kind} is listed twice; list it once")

    def _check_session(self, keys: KeyPath, name: str, session: SessionConfig) -> None:
        self._require_each_once((*keys, "tracks"), session.tracks, self.tracks, "track")
        self._require_each_once(
            (*keys, "conditions"), session.conditions or [], self.conditions, "condition"
        )
        conditions = self.conditions_of(name)
        if not all(conditions.values()) and type(session) is SessionConfig:
            raise Misplaced(keys, "a session needs tracks; list one or more")
        if session.blocked and NO_CONDITION in conditions:
            raise Misplaced((*keys, "blocked"), "blocks need `conditions`; add two or more")
        if (
            session.blocked
            and session.blocked.order == "permutations"
            and len(conditions) > MAX_PERMUTED
        ):
            raise Misplaced(
                (*keys, "blocked"), f"at most {MAX_PERMUTED} conditions can be permuted"
            )
        if session.catch:
            self._check_stimuli((*keys, "catch", "stimuli"), session.catch.stimuli)
        lacking = {
            "warm_up_trials": session.warm_up_trials,
            "catch": session.catch and not session.catch.stimuli,
        }
        for key in (key for key, wanted in lacking.items() if wanted and not self.easy):
            raise Misplaced(
                (*keys, key), "say what makes a trial easy, under `easy` at the top level"
            )

    def _check_stimuli(self, place: KeyPath, grids: Mapping[str, Dimension]) -> None:
        for name, grid in grids.items():
            require_known((*place, name), name, self.stimuli, "stimulus dimension")
            for value in grid.labels or (0,):
                self._check_value((*place, name), name, value)

    def _check_value(self, keys: KeyPath, name: str, value: Setting) -> None:
        if name in (*CONTEXT, *CONSTANTS, *self.parameters):
            raise Misplaced(keys, "this name is taken; use another")
        if isinstance(value, Estimate):
            require_known(
                (*keys, "session"),
                value.session,
                self.session_tracks(),
                "session with tracks called",
            )
            if value.track:
                require_known(
                    (*keys, "track"), value.track, self.session_tracks()[value.session], "track"
                )
            if value.condition:
                require_known(
                    (*keys, "condition"),
                    value.condition,
                    self.conditions_of(value.session),
                    "condition",
                )
        if name in self.stimuli:
            has_texts, is_text = name in self.labels, isinstance(value, str)
        else:
            has_texts, is_text = name in self.context_labels, is_word(value)
        if has_texts != is_text:
            raise Misplaced(
                keys, f"{name} holds {'texts' if has_texts else 'numbers'} elsewhere; keep to those"
            )
        if name in self.labels:
            require_known(keys, str(value), self.labels[name], f"{name} called")

    def _check_counterbalancing(self, plan: Counterbalancing) -> None:
        moving = plan.sessions or list(self.sessions)
        for name in moving:
            require_known(("counterbalancing", "sessions"), name, self.sessions, "session")
        if len(set(moving)) < len(moving):
            raise Misplaced(("counterbalancing", "sessions"), "a session is listed twice")
        if (plan.method == "listed") != bool(plan.orders):
            raise Misplaced(("counterbalancing",), "`method: listed` and `orders` go together")
        if plan.method == "permutations" and len(moving) > MAX_PERMUTED:
            problem = f"at most {MAX_PERMUTED} sessions can be permuted; use latin-square"
            raise Misplaced(("counterbalancing", "method"), problem)
        for index, order in enumerate(plan.orders):
            if sorted(order) != sorted(moving):
                problem = f"an order must name each of {', '.join(moving)} once"
                raise Misplaced(("counterbalancing", "orders", index), problem)
