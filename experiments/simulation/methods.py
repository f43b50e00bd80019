"""A method: the tracks that choose a simulated observer's stimuli."""

from dataclasses import dataclass

from engine import Design, DesignError, Stop
from engine.rules import RULES
from engine.simulation import Method
from experiments.config.designs import Designs, Held
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from


@dataclass(frozen=True)
class MethodChoice:
    """A method in the config's terms, from which any process can build the engine's.

    Attributes:
        tracks: The names of those that are interleaved; none for the study's own stimuli.
        held: The stimulus dimensions that a condition holds at one level.
        rule: A built-in one, in place of the only track's own.
        models_of: A track whose own models are weighed, in place of the study's.
        never_stops: Whether the only track's stopping rule is dropped, which saves its cost.
    """

    tracks: tuple[str, ...]
    held: Held
    rule: str | None = None
    models_of: str | None = None
    never_stops: bool = False

    @classmethod
    def named(
        cls, config: StudyConfig, name: str, held: Held, models_of: str | None = None
    ) -> "MethodChoice":
        """Find what a `--method` stands for: a track, a session or a rule, in that order.

        With `models_of`, only that track and those with the same models can be named.
        """
        tracks = list(config.tracks)
        sessions = config.session_tracks()
        suit_any_rule = [key for key in tracks if not config.tracks[key].models]
        if models_of:
            tracks = suit_any_rule = _with_the_models_of(config, models_of)
            sessions = {}
        if name in tracks:
            return cls((name,), held, models_of=models_of)
        if name in sessions:
            return cls(tuple(sessions[name]), held)
        if name not in RULES:
            known = [*tracks, *sessions, *RULES]
            raise UserError(f"there is no method {name}; {choose_from(name, known)}")
        with_that_rule = [key for key in suit_any_rule if config.tracks[key].rule == name]
        return cls(tuple((with_that_rule or suit_any_rule)[:1]), held, name, models_of)

    def planned_trials(self, config: StudyConfig) -> int:
        """Give the most trials that its tracks may take."""
        return sum(config.tracks[name].stop.trials for name in self.tracks)

    def weighed(self, designs: Designs) -> Design:
        """Give a design that has the models which observers follow, and are fitted with."""
        return designs.track(self.models_of, self.held) if self.models_of else designs.overall

    def build(self, designs: Designs, trials: int) -> Method:
        """Give the engine's method. `trials` is its length if it has no track."""
        stop = Stop(self.planned_trials(designs.config) or trials)
        tracks = [designs.track(name, self.held) for name in self.tracks]
        if not tracks:
            tracks = [
                designs.overall.varied(stop=stop, candidates=designs.candidates(held=self.held))
            ]
        if self.rule and type(tracks[0].rule) is not RULES[self.rule]:
            try:
                tracks = [tracks[0].with_rule(RULES[self.rule])]
            except DesignError as error:
                raise UserError(f"--method {self.rule} does not suit this study: {error}") from None
        if self.never_stops:
            tracks = [tracks[0].varied(stop=Stop(trials))]
        entries = [designs.config.tracks[name] for name in self.tracks]
        has_other_models = any(entry.models or entry.parameters for entry in entries)
        if self.models_of or (len(tracks) == 1 and not has_other_models):
            return Method.of(tracks[0])
        return Method(tuple(tracks), designs.overall.varied(stop=stop).with_times)


def distinct_holdings(
    study: Study, condition: str | None = None, track: str | None = None
) -> dict[str, Held]:
    """List the ways in which the design table holds stimulus dimensions fixed.

    Args:
        study: With or without sessions.
        condition: The only one that is wanted.
        track: With no `condition`, leave out the rows of other tracks.

    Returns:
        Each by the name of the condition, or else of the session and group, that first has it. If
        there is only one, and no condition was asked for, its name is empty.
    """
    conditions = study.config.all_conditions
    if condition and condition not in conditions:
        raise UserError(f"there is no condition {condition}; {choose_from(condition, conditions)}")
    holdings: dict[str, Held] = {}
    for row in study.table.rows:
        cell = row.cell
        is_wanted = cell.condition == condition if condition else track in (None, row.track)
        if is_wanted and row.held not in holdings.values():
            name = cell.condition
            if not name or name in holdings:
                name = "-".join(filter(None, [cell.condition, cell.session, cell.group]))
            holdings[name] = row.held
    if condition or len(holdings) > 1:
        return holdings
    return {"": next(iter(holdings.values()), {})}


def _with_the_models_of(config: StudyConfig, track: str) -> list[str]:
    """The track, and then every other that has the same models and parameters."""
    wanted = config.tracks[track]
    alike = [
        name
        for name, entry in config.tracks.items()
        if (entry.models, entry.parameters) == (wanted.models, wanted.parameters)
    ]
    return list(dict.fromkeys([track, *alike]))
