"""Checks that a task's trials can be played and recorded. They need no display."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from engine import DesignError
from engine.models.candidates import values_in_words
from experiments.errors import choose_from
from experiments.storage.columns import LAST_COLUMNS
from experiments.trials.columns import columns_of
from experiments.trials.trial import Phase, Question, Trial
from stimuli.devices.keys import KEY_NAMES
from stimuli.library import Stimulus


def validate_trials(trials: Iterable[Trial], columns: Collection[str], responses: int) -> None:
    """Try every way of answering each trial.

    Args:
        trials: Examples of one session's.
        columns: Of that session's table.
        responses: How many outcomes its tracks know.

    Raises:
        DesignError: With the first thing that is wrong.
    """
    informative = asks_tracks = False
    for trial in trials:
        _validate(trial, columns)
        coded = {trial.code(answers).response for answers in trial.possible_answers()}
        if "track" in trial.columns:
            asks_tracks, informative = True, informative or len(coded) > 1
            if wrong := coded - {*range(responses)}:
                raise DesignError(
                    f"an answer is coded as the response {wrong.pop()!r}; make it a whole number "
                    f"from 0 to {responses - 1}, or raise `responses`"
                )
    if asks_tracks and not informative:
        raise DesignError("the response is the same whatever the answer; make it depend on that")


def require_correct_answers(trials: Sequence[Trial]) -> None:
    """Refuse trials on which every answer would be scored as wrong.

    Raises:
        DesignError: With the share of such trials, and the values of one.
    """
    hopeless = [
        trial
        for trial in trials
        if all(
            correct is not None and not correct
            for correct in (trial.code(answers).correct for answers in trial.possible_answers())
        )
    ]
    if hopeless:
        values = {k: v for k, v in hopeless[0].columns.items() if v is not None}
        answers = ", ".join(map(str, hopeless[0].questions[0].answers))
        raise DesignError(
            f"no answer is correct on {len(hopeless):,} of {len(trials):,} kinds of trial, such as "
            f"where {values_in_words(values)}; the answers are {answers}. Mend `answers` or "
            "`correct`. If such a trial has no right answer, draw one under `vary`, or give "
            "`response` and say under `scored` which trials have one"
        )


def _validate(trial: Trial, columns: Collection[str]) -> None:
    if not trial.questions:
        raise DesignError("a trial asks nothing; give a phase `until=Question(...)`")
    for phase in trial.every_phase:
        _validate_phase(phase)
    for question in trial.questions:
        _validate_question(question)
    for name, value in trial.columns.items():
        if name in LAST_COLUMNS or name in ("onset", "duration", "trial", "sitting"):
            raise DesignError(f"every table has a column {name}; give the trial's another name")
        if not isinstance(value, int | float | str | np.generic | None):
            raise DesignError(f"column {name} holds {value!r}; make it a number or a text")
    for name in columns_of(trial).keys() - {*columns, "response", "phase_markers"}:
        raise DesignError(f"only some trials have the column {name}; list it in the task's columns")


def _validate_phase(phase: Phase) -> None:
    length = phase.frames if phase.seconds is None else phase.seconds
    if length is None and (phase.tone_hz or not phase.until):
        raise DesignError("a phase never ends; give it seconds, or a question under `until`")
    if length is not None and not 0 <= length <= 1e6:
        raise DesignError(f"a phase cannot last {length}")
    for stimulus in phase.show:
        if not isinstance(stimulus, Stimulus):
            raise DesignError(f"a phase shows {stimulus!r}, which is no Stimulus")


def _validate_question(question: Question) -> None:
    for key in question.keys.keys() - {*KEY_NAMES}:
        raise DesignError(f"there is no key {key!r}; {choose_from(str(key), KEY_NAMES)}")
    if not question.answers or None in question.answers:
        raise DesignError(
            f"the question {question.name} needs keys or buttons, each with an answer"
        )
    for one, other in combinations(question.buttons, 2):
        if one.box.overlap(other.box):
            raise DesignError(f"the buttons {one.answer} and {other.answer} overlap; move one")
