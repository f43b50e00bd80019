"""A session's conditions, tracks and easy trials, as a Methods section would put them.

The text is written before the first trial, so it states rules and never counts: a track "was set
to end" after 80 trials. How many trials there were is for `analysis/procedure` to say.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from engine import Rule
from engine.models.formulas import Formula
from experiments.config.design_table import Cell
from experiments.config.designs import Designs
from experiments.config.schema.fields import ConfigError
from experiments.config.schema.grids import DimensionConfig
from experiments.config.schema.lists import TrialList
from experiments.config.schema.sessions import Setting
from experiments.config.schema.study import StudyConfig
from experiments.config.schema.tracks import TrackConfig
from experiments.reports.wording import counted, listed, sentence
from experiments.session.list_text import Rows, describe_list
from experiments.session.plan import ConditionValues
from experiments.session.vocabulary import Vocabulary, alternatives, amount, spelled

SHOWN_BY_SCRIPT = "The lab's own script showed the trials."
_MOST_LISTED = 12  # levels of a grid; more are given as a range
_BLOCK_ORDERS = {
    "latin-square": "was taken in turn from a balanced Latin square (Williams, 1949)",
    "permutations": "was taken in turn from all the possible orders",
    "random": "was random",
    "written": "was the same for every subject",
}


def describe_tracks(
    config: StudyConfig,
    session: str,
    group: str | None,
    values: ConditionValues,
    rules: Mapping[str, Rule],
) -> str:
    """Describe a session's tracks or list, alike for every day and every subject of a group.

    Args:
        config: The study's.
        session: The session's name in it.
        group: The subject's, if the study has groups.
        values: Each condition's named values, which may hold stimulus dimensions fixed.
        rules: The rule of each of the session's tracks, by the track's name.

    Returns:
        Passages that can each be read alone, one to a line.
    """
    writer = _SessionWriter(config, session, values, rules)
    passages = [
        writer.conditions(),
        writer.shared_values(group),
        " ".join([*writer.arrangement(), *writer.methods(), *writer.stops()] if rules else []),
        " ".join(writer.cycles(group)),
        *writer.easy_trials(),
    ]
    return "\n".join(passage for passage in passages if passage)


class _SessionWriter:
    """Writes the sentences on one session."""

    def __init__(
        self, config: StudyConfig, session: str, values: ConditionValues, rules: Mapping[str, Rule]
    ) -> None:
        self._config = config
        self._words = Vocabulary(config)
        self._name = session
        self._session = config.sessions[session]
        self._values = values
        self._rules = rules
        self._tracks_of = config.conditions_of(session)
        self._conditions = {k: config.all_conditions[k].values for k in self._tracks_of if k}
        tracks = config.session_tracks().get(session, ())
        self._tracks = {name: config.tracks[name] for name in tracks}

    def conditions(self) -> str:
        words = self._words
        factors = self._config.factors
        if not self._conditions:
            return ""
        count = spelled(len(self._conditions), "condition")
        opening = f"There was {count}" if len(self._conditions) == 1 else f"There were {count}"
        first, *others = self._conditions.values()
        if first and not others:
            clauses = (f"{words.the(k, [v])} was {words.value(k, v)}" for k, v in first.items())
            return f"{opening}, in which {listed(clauses)}."
        if factors and len(self._conditions) == math.prod(map(len, factors.values())):
            each = "combination" if len(factors) > 1 else "level"
            named = (f"{words.noun(k)} ({words.levels(k, v)})" for k, v in factors.items())
            return f"{opening}, one for each {each} of {listed(named)}."
        names = {name for values in self._conditions.values() for name in values}
        if len(names) == 1 and all(self._conditions.values()):
            (name,) = names
            subject = words.the(name, (values[name] for values in self._conditions.values()))
            levels = alternatives(
                f"{words.value(name, values[name])} ({words.title(condition)})"
                for condition, values in self._conditions.items()
            )
            return f"{opening}, in which {subject} was {levels}."
        described = []
        for condition, values in self._conditions.items():
            settings = ", ".join(f"{words.noun(k)} {words.value(k, v)}" for k, v in values.items())
            title = words.title(condition)
            described.append(f"{title} ({settings})" if settings else title)
        return f"{opening}: {listed(described)}."

    def shared_values(self, group: str | None) -> str:
        """The values that the group or the session sets. The trial's text has the constants."""
        config = self._config
        notable = config.varying_values | config.stimuli.keys()
        conditions = self._conditions.values()
        shared: dict[str, Setting] = {}
        for name, value in config.values_of(group, self._name).items():
            is_never_used = conditions and all(name in values for values in conditions)
            if name in notable and not is_never_used:
                shared[name] = value
        if not shared:
            return ""
        words = self._words
        text = listed(f"{words.the(k, [v])} was {words.value(k, v)}" for k, v in shared.items())
        if any(shared.keys() & values.keys() for values in conditions):
            text = f"where a condition did not set it, {text}"
        return sentence(text)

    def arrangement(self) -> Iterator[str]:
        """How the tracks are shared out among conditions, and how they take turns."""
        words = self._words
        lists = list(self._tracks_of.values())
        most = max(map(len, lists))
        if len(lists) == 1 and most == 1:
            yield "The main trials formed a single sequence, or track."
            return
        if len(lists) == 1:
            yield f"The main trials formed {spelled(most)} separate sequences, or tracks."
        elif any(tracks != lists[0] for tracks in lists):
            each = "; ".join(
                f"{words.title(condition)} had {listed(map(words.title, tracks))}"
                for condition, tracks in self._tracks_of.items()
            )
            yield f"Each condition had its own sequences of trials, or tracks: {each}."
        elif most == 1:
            yield "Each condition had its own sequence of trials, or track."
        else:
            yield f"Each condition had {spelled(most)} sequences of trials, or tracks, of its own."
        if not self._session.blocked:
            yield "The tracks were interleaved at random."
            return
        yield from self._blocks()
        if most > 1:
            yield "Within a block, the tracks were interleaved at random."

    def cycles(self, group: str | None) -> Iterator[str]:
        """The list of trials, and how many trials a session with no tracks was to have."""
        trial_list = self._config.trial_list
        crossed = (
            ["each combination of the varied values"] if self._config.trial_names().varied else []
        )
        if trial_list:
            main, practice = (self._rows(trial_list, group, kind) for kind in ("main", "practice"))
            yield from describe_list(trial_list, main, practice, self._words)
        if self._tracks:
            return
        repeats = self._session.repeats or 1
        row = "each main row" if trial_list and trial_list.where else "each row"
        kinds = " with ".join([row, *crossed] if trial_list else crossed)
        several = len(self._conditions) > 1
        where = " in each condition" if several else ""
        if several and trial_list and trial_list.where:
            where += " that used it"
        trials = spelled(repeats, "trial")
        yield f"The design called for {trials}{f' of {kinds}' if kinds else ''}{where}."
        if self._session.blocked:
            yield from self._blocks()
        elif several:
            yield "The conditions were interleaved at random."

    def _rows(self, trial_list: TrialList, group: str | None, trial_type: str) -> set[Rows]:
        """The different sets of rows that the session's conditions and days use."""
        if trial_type == "practice" and not self._session.practice_trials:
            return set()
        by_day = "day" in Formula(trial_list.where or "true").names
        days = range(1, (self._session.days or 1) + 1) if by_day else [1]
        found = set()
        for condition, day in itertools.product(self._tracks_of, days):
            known = Cell(group, self._name, day, condition).context | {"trial_type": trial_type}
            # Practice is in only some conditions, and the others need no rows for it.
            with suppress(ConfigError):
                found.add(tuple(trial_list.rows_where(known | self._values.get(condition, {}))))
        return found

    def _blocks(self) -> Iterator[str]:
        blocked = self._session.blocked
        assert blocked
        order = _BLOCK_ORDERS[blocked.order]
        if blocked.rounds == 1:
            yield f"The conditions were run in separate blocks, whose order {order}."
        else:
            yield (
                f"The conditions were run in separate blocks, with {spelled(blocked.rounds)} "
                f"planned for each. The order of each round of blocks {order}."
            )

    def methods(self) -> Iterator[str]:
        """How stimuli are chosen, said once for all the tracks that differ only in their grids."""
        alike: dict[tuple[str, ...], dict[str, str]] = {}
        for name, track in self._tracks.items():
            held = self._held(name)
            candidates = Designs(self._config, {}).candidates(track, held)
            rule = self._rules[name]
            details = rule.details(candidates, self._words.noun)
            if track.targets:
                targets = listed(f"the {self._words.noun(target)}" for target in track.targets)
                details.insert(0, f"They were placed to be most informative about {targets}.")
            if cap := track.max_repeats_in_a_row:
                details.append(f"Runs of one stimulus were limited to {counted(cap, 'trial')}.")
            method = (rule.describe(candidates), *details)
            alike.setdefault(method, {})[name] = self._grids(track, held)
        every_grid = {text for grids in alike.values() for text in grids.values()}
        if len(every_grid) == 1 and (text := next(iter(every_grid))):
            yield sentence(text)
        for (phrase, *details), grids in alike.items():
            where = f"on {self._titles(grids)}, " if len(alike) > 1 else ""
            yield sentence(f"{where}stimuli were {phrase}")
            yield from details
            if len(every_grid) > 1:
                yield from (f"On {self._titles([k])}, {v}." for k, v in grids.items() if v)

    def stops(self) -> Iterator[str]:
        alike: dict[str, list[str]] = {}
        for name, track in self._tracks.items():
            alike.setdefault(self._stop(name, track), []).append(name)
        for stop, names in alike.items():
            if len(alike) > 1:
                verb = "were each" if len(names) > 1 else "was"
                yield sentence(f"{self._titles(names)} {verb} set to end {stop}")
            elif len(names) > 1 or len(self._conditions) > 1:
                yield f"Each track was set to end {stop}."
            else:
                yield f"The track was set to end {stop}."

    def easy_trials(self) -> Iterator[str]:
        session = self._session
        easy = self._config.easy
        if session.practice_trials:
            text = (
                f"The main trials were preceded by "
                f"{spelled(session.practice_trials, 'practice trial')}{self._with(easy)}."
            )
            if session.practice_pass and session.practice_rounds > 1:
                text += (
                    f" Practice was repeated if fewer than {100 * session.practice_pass:g}% of "
                    f"the answers were correct, for at most {spelled(session.practice_rounds)} "
                    "rounds in all."
                )
            yield text
        if session.warm_up_trials:
            part = "block" if session.blocked else "session"
            yield (
                f"At the start of a {part}, and whenever one was resumed, the main trials followed "
                f"{spelled(session.warm_up_trials, 'warm-up trial')}{self._with(easy)}."
            )
        if catch := session.catch:
            yield (
                f"One catch trial{self._with(catch.stimuli or easy)} was placed at random in each "
                f"run of {spelled(catch.every)} main trials."
            )

    def _held(self, track: str) -> dict[str, int | float | str]:
        """The dimensions that are fixed in every condition of a track, as in the first of them."""
        conditions = [name for name, tracks in self._tracks_of.items() if track in tracks]
        first, *others = (self._values.get(name, {}) for name in conditions)
        return {
            name: level
            for name, level in first.items()
            if name in self._config.stimuli and all(name in values for values in others)
        }

    def _grids(self, track: TrackConfig, held: Collection[str]) -> str:
        skipped = {*held, *self._config.balanced_dimensions()}
        grids = self._config.stimuli | track.stimuli
        clauses = []
        for name, grid in grids.items():
            if name not in skipped:
                verb = "was" if len(grid.array()) == 1 else "could be"
                subject = self._words.the(name, grid.labels or grid.array())
                clauses.append(f"{subject} {verb} {self._grid(name, grid)}")
        return ", and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))

    def _grid(self, name: str, grid: DimensionConfig) -> str:
        levels = grid.labels or grid.array().tolist()
        if grid.labels or (grid.values and len(levels) <= _MOST_LISTED):
            return self._words.levels(name, levels)
        spacing = "logarithmically spaced " if grid.log else "evenly spaced "
        if grid.values:
            spacing = ""
        unit = self._words.unit(name)
        low = amount(levels[0], unit if unit == "deg" else "")
        count = spelled(len(levels))
        return f"any of {count} {spacing}values from {low} to {amount(levels[-1], unit)}"

    def _stop(self, name: str, track: TrackConfig) -> str:
        stop = track.stop
        words = self._words
        criteria = []
        if stop.reversals:
            criteria.append(f"after {counted(stop.reversals, 'reversal')}")
        if stop.band_width:
            width = words.value(str(getattr(self._rules[name], "along", "")), stop.band_width)
            criteria.append(f"once the threshold's 95% credible band was on average {width} wide")
        if stop.band_ratio:
            criteria.append(
                "once the top of the threshold's 95% credible band was on average (as a geometric "
                f"mean) {amount(stop.band_ratio)} times its bottom"
            )
        if stop.bayes_factor:
            factor = amount(stop.bayes_factor)
            criteria.append(f"once one model led every other by a Bayes factor of {factor}")
        if stop.posterior_sd:
            limits = listed(
                f"{words.value(parameter, sd)} for the {words.noun(parameter)}"
                for parameter, sd in stop.posterior_sd.items()
            )
            criteria.append(f"once the posterior SD fell to {limits}")
        length = f"after {counted(stop.trials, 'trial')}"
        return f"{alternatives([length, *criteria])}, whichever came first" if criteria else length

    def _titles(self, tracks: Collection[str]) -> str:
        noun = "tracks" if len(tracks) > 1 else "track"
        return f"the {listed(map(self._words.title, tracks))} {noun}"

    def _with(self, grids: Mapping[str, DimensionConfig]) -> str:
        """The easy values, in brackets."""
        values = [f"{self._words.noun(k)} {self._grid(k, grid)}" for k, grid in grids.items()]
        return f" ({'; '.join(values)})" if values else ""
