"""The top level of a config: the keys of every study, with or without sessions."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field, model_validator
from typing_extensions import Self

from engine.models.formulas import CONSTANTS, PREVIOUS, Formula, previous_remedy
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.factors import check_factors, crossed_conditions
from experiments.config.schema.fields import (
    ConfigError,
    Entry,
    Expression,
    KeyPath,
    Label,
    Name,
    require_each_once,
    require_known,
    require_names,
)
from experiments.config.schema.grids import Dimension, GridConfig, Level, ParameterGrid, is_word
from experiments.config.schema.lists import LIST_INDEX, TrialList
from experiments.config.schema.models import ModelEntry
from experiments.config.schema.participants import ParticipantEntry
from experiments.config.schema.sessions import (
    NO_CONDITION,
    ConditionConfig,
    Counterbalancing,
    Estimate,
    GroupConfig,
    SessionConfig,
    Setting,
)
from experiments.config.schema.simulation import SimulationConfig
from experiments.config.schema.tracks import TrackConfig

CONTEXT = ("session", "trial_type", "condition", "group", "day")  # names that psilab gives a trial
KEYS_FOR_SESSIONS = (
    "data_dir",
    "counterbalancing",
    "values",
    "conditions",
    "factors",
    "groups",
    "group_block",
    "easy",
    "no_previous",
    "recorded_only",
    "participants",
)
_PARTICIPANT_COLUMNS = ("participant_id", "session_order", "withdrawn", "group")

_USUAL_WORDS = {"guess": "guess rate", "lapse": "lapse rate"}


class SessionDay(NamedTuple):
    """What one record holds: a whole session, or one day of a session that is repeated."""

    session: str
    day: int | None

    @property
    def label(self) -> str:
        """Its name in files and on the command line, such as `train3`."""
        return f"{self.session}{self.day or ''}"


class TrialNames(NamedTuple):
    """What the rest of a config needs to know of a trial that is written in it.

    Attributes:
        trial_list: Its list of trials, if it has one.
        varied: The levels of each name that comes in shuffled cycles.
        drawn: The names that are drawn at random.
        answers: The columns of its answers, with their times and starts.
        adjusted: The names of the values that the subject adjusts.
        expressions: A text that holds all the expressions of its phases and its coding.
    """

    trial_list: TrialList | None = None
    varied: Mapping[str, Sequence[int | float | str]] = {}
    drawn: Collection[str] = ()
    answers: Collection[str] = ()
    adjusted: Collection[str] = ()
    expressions: str = ""


class StudyConfig(Entry):
    """A study. With no sessions, it can still be simulated and fitted."""

    study: Label
    """The study's name, in letters and digits. Its data go in a folder of this name."""
    task: None = None
    """A built-in task (`speed` or `opl`), or your own as `FILE.py:CLASS`, which makes the trials in
    place of a `trial`. A study with neither has no display."""
    responses: int = Field(default=2, ge=2, le=20)
    """The number of possible responses, which are coded from 0 upward."""
    stimuli: dict[Name, Dimension] = Field(default_factory=dict, max_length=16)
    """The stimulus dimensions, each with its [grid](#grids) of levels. A track chooses among all
    the combinations of these levels. In a study with no tracks, you may also list the range of a
    `random` or `derived` value here, so that a model can use it."""
    derived: dict[Name, Expression] = Field(default_factory=dict, max_length=50)
    """Values that are worked out from others, each as a name and an expression. Models, trials and
    later entries can use them, and each is a column in the session's table."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict, max_length=30)
    """The models' parameters, each with its [grid](#grids) of values. Each model uses the
    parameters that its function or formula names."""
    models: dict[Name, ModelEntry] = Field(default_factory=dict, max_length=30)
    """The models of the subject's responses, by name. For a model with no other keys, you can write
    just its function's name. Staircases and constant stimuli need no model."""
    population_prior: str | None = None
    """A file from `psilab pool`, whose priors are used in place of those under `parameters`."""
    tracks: dict[Name, TrackConfig] = Field(default_factory=dict, max_length=100)
    """The tracks, by name. A track is a series of trials whose stimuli are chosen by one rule."""
    simulation: SimulationConfig = SimulationConfig()
    """The settings of `psilab simulate`, `plan` and `rehearse`. They do not affect real
    sessions."""
    analysis: AnalysisConfig = AnalysisConfig()
    """The settings of `psilab analyze`, `fit` and `pool`. You may change them at any time."""

    sessions: Mapping[Label, SessionConfig] = Field(default_factory=dict, max_length=100)
    """The sessions, by name. Each subject does each session once, or once a day if it has `days`. A
    study with a display needs at least one."""
    data_dir: str = "../data"
    """The folder in which the study's data folders are made."""
    counterbalancing: Counterbalancing | None = None
    """Gives different subjects the sessions in different orders. By default, everyone does them in
    the order written."""
    values: dict[Name, Level] = Field(default_factory=dict, max_length=50)
    """Named numbers or texts for expressions to use. A group can override them, a session can
    override a group, and a condition can override a session."""
    conditions: dict[Name, ConditionConfig] = Field(default_factory=dict, max_length=50)
    """The conditions that you want to compare, by name. Each fixes some values, and has its own
    copy of the session's tracks."""
    factors: dict[Name, Annotated[list[Level], Field(min_length=1)]] = Field(
        default_factory=dict, max_length=6
    )
    """Factors to cross, each with a list of its levels. Every combination of levels becomes a
    condition. Use this in place of `conditions`."""
    groups: dict[Name, GroupConfig] = Field(default_factory=dict, max_length=20)
    """The groups of subjects, by name. Each new subject is put in one by block randomisation."""
    group_block: int = Field(default=2, ge=1, le=100)
    """The number of subjects from each group in one block of the randomisation."""
    easy: dict[Name, Dimension] = Field(default_factory=dict)
    """The levels of the stimulus dimensions that make a trial easy. Practice, warm-up and catch
    trials use them."""
    no_previous: dict[Name, Level] = Field(default_factory=dict, max_length=50)
    """For each name, the value that `previous.NAME` takes when it would have none, as on a
    session's first trial."""
    recorded_only: list[Name] = Field(default_factory=list, max_length=100)
    """The names of values that are only recorded and change nothing on the screen, such as a drug's
    dose. Any other unused value is refused as a likely mistake."""
    participants: dict[Name, ParticipantEntry] = Field(default_factory=dict, max_length=30)
    """What the technician is asked about each new subject. Each name becomes a column of
    participants.tsv."""

    # Sessions and conditions

    @cached_property
    def all_conditions(self) -> dict[str, ConditionConfig]:
        """The study's conditions by name, whether they are written out or come from `factors`."""
        return self.conditions or crossed_conditions(self.factors)

    @property
    def session_days(self) -> dict[str, SessionDay]:
        """Every session, with each of its days apart, by label."""
        return {session_day.label: session_day for session_day in self._session_days()}

    def sessions_of(self, group: str | None) -> list[str]:
        """List the sessions that a group's subjects do, in the order written."""
        listed = self.groups[group].sessions if group in self.groups else None
        return [name for name in self.sessions if listed is None or name in listed]

    def conditions_of(self, session: str) -> dict[str, list[str]]:
        """Give the tracks of each of a session's conditions, or all under NO_CONDITION."""
        entry = self.sessions[session]
        names = self.all_conditions if entry.conditions is None else entry.conditions
        if not names:
            return {NO_CONDITION: entry.tracks}
        return {name: self.all_conditions[name].tracks or entry.tracks for name in names}

    def values_of(self, group: str | None, session: str) -> dict[str, Setting]:
        """Give the study's values, overridden by a group's and then by a session's."""
        values: dict[str, Setting] = dict(self.values)
        if group in self.groups:
            values |= self.groups[group].values
        if session in self.sessions:
            values |= self.sessions[session].values
        return values

    def session_tracks(self) -> dict[str, list[str]]:
        """List the tracks of each session that has any, whatever their conditions."""
        tracks_by_session = {}
        for session in self.sessions:
            tracks = [name for names in self.conditions_of(session).values() for name in names]
            if tracks:
                tracks_by_session[session] = list(dict.fromkeys(tracks))
        return tracks_by_session

    @property
    def surface_tracks(self) -> dict[str, TrackConfig]:
        """The tracks that map a threshold surface, by name."""
        return {name: track for name, track in self.tracks.items() if track.rule == "surface"}

    @property
    def surface_along(self) -> str | None:
        """The dimension on which the thresholds of those tracks lie, if they agree on one."""
        names = {(track.model_extra or {})["along"] for track in self.surface_tracks.values()}
        return names.pop() if len(names) == 1 and names <= self.stimuli.keys() else None

    # Names that expressions and tables use

    @property
    def labels(self) -> dict[str, list[str]]:
        """The texts of each text-valued dimension."""
        return {name: grid.labels for name, grid in self.stimuli.items() if grid.labels}

    @property
    def context_labels(self) -> dict[str, list[str]]:
        """The texts that each of psilab's names, and each text-valued value, can hold."""
        texts = {
            "session": list(self.sessions),
            "trial_type": ["practice", "warm_up", "catch", "main"],
            "condition": list(self.all_conditions),
            "group": list(self.groups),
        }
        for _, name, value in self._given_values():
            if is_word(value):
                texts.setdefault(name, []).append(str(value))
        if self.trial_list:
            for name, words in self.trial_list.labels.items():
                texts[name] = [*words, *(self.easy[name].labels if name in self.easy else ())]
        return {name: words for name, words in texts.items() if words and name not in self.stimuli}

    def trial_names(self) -> TrialNames:
        """Give the names that a written trial brings. Any other study has none."""
        return TrialNames()

    @cached_property
    def trial_list(self) -> TrialList | None:
        """The study's list of trials, if it has one."""
        return self.trial_names().trial_list

    @cached_property
    def previous_names(self) -> list[str]:
        """The names of the form `previous.NAME` that the trial and the derived values use."""
        in_trial = re.findall(rf"\b{re.escape(PREVIOUS)}\w+", self.trial_names().expressions)
        in_derived = [name for formula in self.formulas.values() for name in formula.names]
        return [k for k in dict.fromkeys([*in_derived, *in_trial]) if k.startswith(PREVIOUS)]

    def previous_labels(self, labels: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """Give the texts that each `previous.NAME` can hold, from those of the names themselves."""
        at_first = {name: [str(value)] for name, value in self.no_previous.items()}
        return {PREVIOUS + k: [*texts, *at_first.get(k, ())] for k, texts in labels.items()}

    def derived_from_random(self) -> dict[str, Formula]:
        """Give the derived values that rest on a trial's `random` ones, and so must await them."""
        late = set(self.trial_names().drawn)
        for name, formula in self.formulas.items():
            if late.intersection(formula.names):
                late.add(name)
        return {name: formula for name, formula in self.formulas.items() if name in late}

    @property
    def formulas(self) -> dict[str, Formula]:
        """The derived values, by name."""
        return {name: Formula(text) for name, text in self.derived.items()}

    @property
    def value_names(self) -> list[str]:
        """The names under `values` and `factors`, but for those of stimulus dimensions."""
        names = dict.fromkeys(name for _, name, _ in self._given_values())
        return [name for name in names if name not in self.stimuli]

    @property
    def varying_values(self) -> set[str]:
        """The names of the values that a group, a session, a condition or a factor sets."""
        return {name for keys, name, _ in self._given_values() if keys[0] != "values"}

    def given_names(self) -> list[str]:
        """List the names from which other values may be derived."""
        names = [name for name in self.stimuli if name not in self.observed_dimensions]
        names += self.value_names
        if self.sessions:
            names += ["session", "trial_type"]
        if self.all_conditions:
            names.append("condition")
        if self.groups:
            names.append("group")
        if any(session.days for session in self.sessions.values()):
            names.append("day")
        if self.trial_list:
            names += [*self.trial_list.columns, LIST_INDEX]
        return list(dict.fromkeys([*names, *self.previous_names]))

    def balanced_dimensions(self) -> tuple[str, ...]:
        """List the stimulus dimensions whose levels a track is given, and does not choose."""
        listed = self.trial_list.columns if self.trial_list else ()
        return tuple(name for name in (*self.trial_names().varied, *listed) if name in self.stimuli)

    @cached_property
    def observed_dimensions(self) -> tuple[str, ...]:
        """The stimulus dimensions whose values a written trial draws at random, or derives.

        They are listed under `stimuli` so that a model can use them. Their grids give only their
        ranges.
        """
        trial = self.trial_names()
        names = (*trial.drawn, *self.derived) if trial.expressions else ()
        return tuple(name for name in names if name in self.stimuli)

    @property
    def model_formulas(self) -> dict[str, Formula]:
        """The derived values that a model works out for itself, and is not given as dimensions."""
        return {name: each for name, each in self.formulas.items() if name not in self.stimuli}

    def named_values(self) -> list[KeyPath]:
        """List the key of everything that the config names and the trial table has a column for."""
        keys = list(dict.fromkeys(keys for keys, _, _ in self._given_values()))
        keys += [("stimuli", name) for name in self.stimuli]
        keys += [("derived", name) for name in self.derived]
        return keys

    def lab_references(self) -> dict[KeyPath, str]:
        """List each key that may name a lab's file, with its FILE.py:NAME or built-in name."""
        references: dict[KeyPath, str] = {}
        for place, scope in self._study_and_tracks().items():
            for name, model in scope.models.items():
                references[(*place, "models", name)] = model.function or ""
        for name, track in self.tracks.items():
            references["tracks", name, "rule"] = track.rule
        return references

    # Words for reports and files

    @property
    def task_label(self) -> str:
        """The task's name in BIDS file names."""
        name = (self.task or self.study).rpartition(":")[2]
        return re.sub("[^A-Za-z0-9]", "", name)[:64] or self.study

    def grid(self, name: str) -> GridConfig | None:
        """Find the grid of a dimension or a parameter, the study's or else a track's."""
        scopes: list[Mapping[str, GridConfig]] = [self.stimuli, self.parameters]
        scopes += [track.parameters for track in self.tracks.values()]
        return next((grids[name] for grids in scopes if name in grids), None)

    def unit(self, name: str) -> str:
        """Give the unit that a name's grid or `analysis.units` states; it may be empty."""
        grid = self.grid(name)
        return (grid and grid.unit) or self.analysis.units.get(name, "")

    def implied_units(self) -> dict[str, str]:
        """Give the unit of each name that the trial uses as a quantity with a unit."""
        return {}

    def label(self, name: str) -> str:
        """Give a dimension's or parameter's name with its unit, for a table's column."""
        return f"{name} ({unit})" if (unit := self.unit(name)) else name

    def words(self, name: str) -> str:
        """Give the words for any name, as they would stand within a sentence."""
        if name.startswith(PREVIOUS) and name not in self.analysis.labels:
            return f"previous {self.words(name.removeprefix(PREVIOUS))}"
        return (_USUAL_WORDS | self.task_words() | self.analysis.labels).get(name) or name.replace(
            "_", " "
        )

    def axis(self, name: str) -> str:
        """Give the words for any name, with its unit, for a figure's axis."""
        words = self.words(name)
        if words[0].isascii():  # a Greek letter keeps its case
            words = words[0].upper() + words[1:]
        return f"{words} ({unit})" if (unit := self.unit(name)) else words

    def task_words(self) -> dict[str, str]:
        """Give the words that the study's task has for some names, or for `response`."""
        return {}

    def response_is_correctness(self) -> bool:
        """Say whether the config declares that a response of 1 means a correct answer."""
        return False

    def chance_correct(self) -> float | None:
        """Give a guesser's share of correct answers, if the config lists what they choose from."""
        return None

    def answers_on_a_scale(self) -> bool:
        """Say whether the main answer is a setting, such as a dial's, and not a choice."""
        return False

    # Checks that one key agrees with another, in the order in which they run

    @model_validator(mode="after")
    def _check_factors(self) -> Self:
        for key in KEYS_FOR_SESSIONS:
            default = StudyConfig.model_fields[key].get_default(call_default_factory=True)
            if not self.sessions and getattr(self, key) != default:
                raise ConfigError(
                    (key,), "this applies only to a study with sessions; add `sessions`"
                )
        if self.factors and self.conditions:
            raise ConfigError(
                ("factors",),
                "give either factors or conditions. To cross the conditions too, make them a "
                "factor whose levels are words, and work their values out under `derived`",
            )
        check_factors(self.factors)
        for keys, name, _ in self._given_values():
            if name in self.factors and keys[0] != "factors":
                raise ConfigError(keys, f"the factor {name} sets this on every trial; remove it")
        return self

    @model_validator(mode="after")
    def _check_tracks_and_models(self) -> Self:
        if not self.stimuli and (self.tracks or not (self.sessions or self.models)):
            raise ConfigError(
                ("stimuli",),
                "this key is missing or empty; give at least one stimulus dimension, such as "
                "contrast",
            )
        for name in self.stimuli:
            if name.startswith(PREVIOUS):
                raise ConfigError(("stimuli", name), previous_remedy(name))
        for name, track in self.tracks.items():
            for dimension, grid in track.stimuli.items():
                keys = ("tracks", name, "stimuli", dimension)
                require_known(keys, dimension, self.stimuli, "stimulus dimension")
                texts = self.stimuli[dimension].labels
                if bool(texts) != bool(grid.labels):
                    problem = (
                        "these levels must be of the same kind, texts or numbers, as those under "
                        "the study's `stimuli`"
                    )
                    raise ConfigError(keys, problem)
                for text in grid.labels:
                    require_known(keys, text, texts, f"{dimension} called")
        for place, scope in self._study_and_tracks().items():
            for name in scope.parameters:
                if name in self.stimuli or name in self.derived:
                    problem = "a stimulus dimension or derived value has this name too; rename one"
                    raise ConfigError((*place, "parameters", name), problem)
            for name, model in scope.models.items():
                for formula in model.formulas:
                    formula_keys = (*place, "models", name, "formula")
                    require_names(formula_keys, formula, formula.names, self.labels)
        return self

    @model_validator(mode="after")
    def _check_derived(self) -> Self:
        known = [*self.given_names(), *self.trial_names().drawn]
        for name, formula in self.formulas.items():
            if name in known or name in CONSTANTS:
                raise ConfigError(("derived", name), "this name is taken; use another")
            require_names(("derived", name), formula, known, self.labels)
            known.append(name)
        return self

    @model_validator(mode="after")
    def _check_simulation_and_analysis(self) -> Self:
        for name in self.simulation.observers:
            require_known(("simulation", "observers", name), name, self.parameters, "parameter")
        if along := self.analysis.along:
            numeric = [name for name in self.stimuli if name not in self.labels]
            require_known(("analysis", "along"), along, numeric, "numeric stimulus dimension")
        if model := self.analysis.model:
            require_known(("analysis", "model"), model, self.models, "model")
        for name in self.analysis.shared:
            require_known(("analysis", "shared"), name, self.parameters, "parameter")
        return self

    @model_validator(mode="after")
    def _check_sessions(self) -> Self:
        labels = [session_day.label.lower() for session_day in self._session_days()]
        if len(set(labels)) < len(labels):
            problem = "two sessions or days have one name, or differ only in case; rename one"
            raise ConfigError(("sessions",), problem)
        for name, condition in self.conditions.items():
            keys = ("conditions", name, "tracks")
            require_each_once(keys, condition.tracks, self.tracks, "track")
        for name, group in self.groups.items():
            keys = ("groups", name, "sessions")
            require_each_once(keys, group.sessions or [], self.sessions, "session")
            if group.sessions == []:
                raise ConfigError(keys, "list one or more sessions")
        for name, session in self.sessions.items():
            place = ("sessions", name)
            require_each_once((*place, "tracks"), session.tracks, self.tracks, "track")
            listed = session.conditions or []
            require_each_once((*place, "conditions"), listed, self.all_conditions, "condition")
            if session.catch:
                self._check_easy_stimuli((*place, "catch", "stimuli"), session.catch.stimuli)
            where = self.trial_list.where if self.trial_list else None
            has_easy_rows = "trial_type" in Formula(where or "true").names
            has_easy_trials = bool(self.easy) or has_easy_rows
            session.check(place, self.conditions_of(name), has_easy_trials, bool(self.trial_list))
            surfaces = self.surface_tracks.keys() & self.session_tracks().get(name, ())
            if surfaces and session.posterior == "carried":
                problem = (
                    f"the surface of track {min(surfaces)} starts afresh each day; remove this"
                )
                raise ConfigError((*place, "posterior"), problem)
            if session.needs_tracks and name not in self.session_tracks():
                self._require_levels_without_tracks(place)
        self._require_scales_of_surfaces()
        self._require_positive_log_levels()
        if self.counterbalancing:
            self.counterbalancing.check(list(self.sessions))
        for name in self.participants:
            if name in _PARTICIPANT_COLUMNS:
                problem = "psilab writes this column itself; rename it"
                raise ConfigError(("participants", name), problem)
        return self

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        self._check_easy_stimuli(("easy",), self.easy)
        names = [str(keys[-1]) for keys in self.named_values()]
        for name in self.recorded_only:
            require_known(("recorded_only",), name, names, "value")
        for name, is_used in (("condition", self.all_conditions), ("group", self.groups)):
            if is_used and name in self.stimuli:
                raise ConfigError(
                    ("stimuli", name), f"this name is reserved for the study's {name}s; use another"
                )
        for keys, name, value in self._given_values():
            self._check_value(keys, name, value)
        return self

    def _require_positive_log_levels(self) -> None:
        for name, scale in self.analysis.scales.items():
            levels = [own.values.get(name) for own in self.conditions.values()]
            levels += self.factors.get(name, [])
            if (grid := self.stimuli.get(name)) and not grid.labels:
                levels += grid.array().tolist()
            least = min((level for level in levels if isinstance(level, int | float)), default=1)
            if scale == "log" and least <= 0:
                problem = f"{name} has the level {least:g}, so it cannot have a log scale"
                raise ConfigError(("analysis", "scales", name), problem)

    def _require_scales_of_surfaces(self) -> None:
        """A surface is smooth on each dimension's scale, so a wrong scale can hide an effect."""
        for key, track in self.surface_tracks.items():
            keys = track.model_extra or {}
            over = keys.get("over")
            for name, grid in (self.stimuli | track.stimuli).items():
                is_used = not isinstance(over, list) or name in (*over, keys.get("along"))
                if is_used and grid.needs_a_scale:
                    place = ("tracks", key) if name in track.stimuli else ()
                    values = ", ".join(f"{value:g}" for value in grid.array())
                    raise ConfigError(
                        (*place, "stimuli", name),
                        f"the surface of track {key} needs to know the scale of these values. If "
                        f"equal ratios count as equal steps, write {{values: [{values}], log: "
                        "true}; otherwise write the same with log: false",
                    )

    def _require_levels_without_tracks(self, place: KeyPath) -> None:
        given = {*self.balanced_dimensions(), *(name for _, name, _ in self._given_values())}
        given.update(self.observed_dimensions)
        for name, grid in self.stimuli.items():
            if name not in given and len(grid.array()) > 1:
                problem = (
                    f"this session has no track to choose the level of {name}; put that dimension "
                    "in the trial's list or under `vary`"
                )
                raise ConfigError(place, problem)

    def _check_easy_stimuli(self, place: KeyPath, grids: Mapping[str, Dimension]) -> None:
        known = [*self.stimuli, *(self.trial_list.columns if self.trial_list else ())]
        for name, grid in grids.items():
            require_known((*place, name), name, known, "stimulus dimension")
            examples: list[Setting] = [*grid.labels] or [0]  # any one number stands for all
            for value in examples:
                self._check_value((*place, name), name, value)

    def _check_value(self, keys: KeyPath, name: str, value: Setting) -> None:
        if name in (*CONTEXT, *CONSTANTS, *self.parameters):
            raise ConfigError(keys, "this name is taken; use another")
        if isinstance(value, Estimate):
            self._check_estimate(keys, value)
        if name in self.stimuli:
            holds_texts = name in self.labels
            is_text = isinstance(value, str)
        else:
            holds_texts = name in self.context_labels
            is_text = is_word(value)
        if holds_texts != is_text:
            kind = "texts" if holds_texts else "numbers"
            raise ConfigError(
                keys, f"{name} holds {kind} elsewhere in the config; use {kind} here too"
            )
        if name in self.labels:
            require_known(keys, str(value), self.labels[name], f"{name} called")

    def _check_estimate(self, keys: KeyPath, estimate: Estimate) -> None:
        tracks = self.session_tracks()
        require_known((*keys, "session"), estimate.session, tracks, "session with tracks called")
        if estimate.track:
            require_known((*keys, "track"), estimate.track, tracks[estimate.session], "track")
        if estimate.condition:
            conditions = self.conditions_of(estimate.session)
            require_known((*keys, "condition"), estimate.condition, conditions, "condition")

    def _session_days(self) -> Iterator[SessionDay]:
        for name, session in self.sessions.items():
            if session.days is None:
                yield SessionDay(name, None)
            else:
                yield from (SessionDay(name, day) for day in range(1, session.days + 1))

    def _study_and_tracks(self) -> dict[KeyPath, "StudyConfig | TrackConfig"]:
        """The entries that have `parameters` and `models`, by their keys."""
        return {(): self} | {("tracks", name): track for name, track in self.tracks.items()}

    def _given_values(self) -> Iterator[tuple[KeyPath, str, Setting]]:
        """Each value that the config sets anywhere: its key, its name and the value."""
        for name, level in self.values.items():
            yield ("values", name), name, level
        for key in ("groups", "sessions", "conditions"):
            for entry_name, entry in getattr(self, key).items():
                for name, value in entry.values.items():
                    yield (key, entry_name, "values", name), name, value
        for name, levels in self.factors.items():
            for level in levels:
                yield ("factors", name), name, level
