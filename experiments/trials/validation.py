"""Checks that a task's trials can be played and recorded. They need no display."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from engine import DesignError
from engine.models.candidates import values_in_words
from engine.models.measured import Continuous
from engine.rules.constant import Constant
from engine.rules.random import Random
from experiments.config.study import Study
from experiments.errors import choose_from
from experiments.storage.columns import LAST_COLUMNS, RESERVED, RESPONSE_DEADLINE
from experiments.trials.columns import columns_of
from experiments.trials.scales import Adjustment, Dial, Slider
from experiments.trials.trial import Coding, Phase, Question, Trial
from stimuli.devices.keys import KEY_NAMES
from stimuli.library import Adjusted, Stimulus

_LONGEST = 1e6  # in seconds or in frames
_WHOLE = (int, np.integer)
_NUMBER = (int, float, np.number)


def learns_from_choices(study: Study) -> bool:
    """Say whether a study has models or rules that take only choices, and no other number."""
    designs = study.designs
    for design in map(designs.track, study.config.tracks):
        learns = design.models or not isinstance(design.rule, Constant | Random)
        if learns and not isinstance(design.likelihood, Continuous):
            return True
    return bool(study.config.models) and not isinstance(designs.overall.likelihood, Continuous)


def validate_trials(
    trials: Sequence[Trial], columns: Collection[str], responses: int, only_choices: bool = True
) -> None:
    """Refuse trials that could not be played or recorded, trying every way of answering each.

    Args:
        trials: Examples of one session's trials.
        columns: The names of the columns of that session's table.
        responses: How many different responses the tracks can learn from.
        only_choices: Whether that holds even where the response rests on a setting or a time.

    Raises:
        DesignError: With the first thing that is wrong.
    """
    response_counts = set()
    for trial in trials:
        _validate_trial(trial)
        coded = set()
        for coding in trial.possible_codings():
            if not isinstance(coding, Coding):
                raise DesignError(f"a trial's `code` gives {coding!r}; make it give a Coding")
            coded.add(coding.response)
        if "track" in trial.columns:
            is_choice = only_choices or _tries_every_answer(trial)
            _validate_responses(coded, responses if is_choice else None)
            if len(coded) > 1 or _tries_every_answer(trial):
                response_counts.add(len(coded))
    if response_counts == {1}:
        raise DesignError("the response is the same whatever the answer; make it depend on that")
    for trial in _one_for_each_set_of_columns(trials):
        for name in columns_of(trial):
            if name not in columns and name not in ("response", "phase_markers"):
                problem = f"only some trials have the column {name}; list it in the task's columns"
                raise DesignError(problem)


def require_trials_as_meant(trials: Sequence[Trial]) -> None:
    """Refuse trials that would run, but with a part of them ignored or changed in silence.

    This check stands only before a new session, so that one which has begun can be finished.

    Args:
        trials: Examples of one session's trials, which have passed `validate_trials`.

    Raises:
        DesignError: With the first thing that is wrong.
    """
    for trial in trials:
        _require_number("a trial's interval_s", trial.interval_s, _LONGEST)
        if trial.feedback:
            _require_number("the feedback's delay_s", trial.feedback.delay_s, _LONGEST)
        questions = {question.name: question for question in trial.questions}
        for phase in trial.every_phase:
            _require_phase_as_meant(phase)
            if question := phase.until or phase.listen:
                _require_question_as_meant(question, questions.get(question.name))


def require_free_column_names(
    trials: Sequence[Trial], overwritten: Collection[str], models: Collection[str]
) -> None:
    """Refuse a column or a question whose value another of the same name would replace.

    This check stands only before a new session.

    Args:
        trials: Examples of one session's trials.
        overwritten: The task's columns whose values the schedule has replaced with different ones.
        models: The names of the study's models, each of which may get a column `p_MODEL`.

    Raises:
        DesignError: With the first such name.
    """
    if overwritten:
        raise DesignError(
            f"psilab gives the trial a value {min(overwritten)}, which would replace the trial's "
            "column of that name; give the column another name"
        )
    # A schedule puts `trial_type` and `track` among the trial's columns.
    reserved = (RESERVED - {"trial_type", "track"}) | {f"p_{model}" for model in models}
    for trial in _one_for_each_set_of_columns(trials):
        answer_columns = [question.name for question in trial.questions]
        answer_columns += [f"{question.name}_time" for question in trial.questions[1:]]
        answer_columns += [f"{q.name}_start" for q in trial.questions if q.scale]
        answer_columns += [RESPONSE_DEADLINE] * trial.records_deadline
        names = [*trial.columns, *answer_columns]
        for name in names:
            if name in reserved:
                raise DesignError(f"psilab writes a column {name} itself; use another name")
            if names.count(name) > 1:
                raise DesignError(f"an answer would replace the column {name}; use another name")


def require_correct_answers(trials: Sequence[Trial]) -> None:
    """Refuse trials on which every answer would be scored as wrong.

    Raises:
        DesignError: With the share of such trials, and the values of one.
    """
    always_wrong = [trial for trial in trials if _is_always_wrong(trial)]
    if always_wrong:
        values = {k: v for k, v in always_wrong[0].columns.items() if v is not None}
        answers = ", ".join(map(str, always_wrong[0].questions[0].answers))
        which = ""
        if len(trials) > 1:
            which = f" on {len(always_wrong):,} of {len(trials):,} kinds of trial, such as where "
            which += values_in_words(values)
        raise DesignError(
            f"no answer is correct{which}; the answers are {answers}. Correct `answers` or "
            "`correct`. If such a trial has no right answer, draw one under `vary`, or give "
            "`response` and say under `scored` which trials have one"
        )


def _is_always_wrong(trial: Trial) -> bool:
    scores = (coding.correct for coding in trial.possible_codings())
    all_wrong = all(correct is not None and not correct for correct in scores)
    return all_wrong and _tries_every_answer(trial)


def _tries_every_answer(trial: Trial) -> bool:
    """The checks try only a few settings and times, which may all miss a narrow target."""
    scales = {question.name for question in trial.questions if question.scale}
    try:
        for answers in trial.possible_answers():
            trial.code({name: answer for name, answer in answers.items() if name not in scales})
    except KeyError:  # the coding reads a setting, or the response time
        return False
    return True


def _validate_responses(coded: set[float | None], responses: int | None) -> None:
    for response in coded:
        if responses is not None and response not in range(responses):
            raise DesignError(
                f"an answer is coded as the response {response!r}; make it a whole number "
                f"from 0 to {responses - 1}, or raise `responses`"
            )
        if not isinstance(response, (*_NUMBER, np.bool_)) or not math.isfinite(response):
            raise DesignError(f"an answer is coded as the response {response!r}; make it a number")


def _one_for_each_set_of_columns(trials: Sequence[Trial]) -> Collection[Trial]:
    """A session may have 200,000 examples, and nearly all have the same columns."""
    return {
        (*trial.columns, bool(trial.adaptors), *(q.name for q in trial.questions)): trial
        for trial in trials
    }.values()


def _validate_trial(trial: Trial) -> None:
    if not trial.questions:
        raise DesignError("a trial asks nothing; give a phase `until=Question(...)`")
    for phase in trial.every_phase:
        _validate_phase(phase)
    if sum(phase.time_from for phase in trial.phases) > 1:
        raise DesignError("two phases have time_from; response times can run from only one")
    for question in trial.questions:
        _validate_question(question)
    _validate_adjustments(trial)
    for name, value in trial.columns.items():
        if name in LAST_COLUMNS or name in ("onset", "duration", "trial", "sitting"):
            raise DesignError(f"every table has a column {name}; give the trial's another name")
        if value is not None and not isinstance(value, (int, float, str, np.generic)):
            raise DesignError(f"column {name} holds {value!r}; make it a number or a text")


def _validate_adjustments(trial: Trial) -> None:
    scales = {question.name: question.scale for question in trial.questions if question.scale}
    for place, phase in enumerate(trial.every_phase):
        for stimulus in phase.show:
            if isinstance(stimulus, Adjusted) and place >= len(trial.phases):
                raise DesignError("feedback cannot show an Adjusted stimulus; show it in a phase")
            if isinstance(stimulus, Adjusted) and stimulus.question not in scales:
                raise DesignError(
                    f"a stimulus follows the question {stimulus.question}, but the trial has no "
                    "question of that name with a scale"
                )
    for name, scale in scales.items():
        if not isinstance(scale, Dial | Slider | Adjustment):
            raise DesignError(f"a scale is {scale!r}; make it a Dial, a Slider or an Adjustment")
        shown = [each for p in trial.phases if p.until and p.until.name == name for each in p.show]
        follows = any(isinstance(each, Adjusted) and each.question == name for each in shown)
        if isinstance(scale, Adjustment) and not follows:
            raise DesignError(
                f"nothing would change as the subject adjusts {name}; show an Adjusted stimulus "
                "in the phase that asks for it"
            )


def _validate_phase(phase: Phase) -> None:
    length = phase.frames if phase.seconds is None else phase.seconds
    if length is None and not phase.until:
        raise DesignError("a phase never ends; give it seconds, or a question under `until`")
    if length is None and phase.tone_hz:
        raise DesignError("a tone needs a phase of known length; give it seconds or frames")
    if phase.listen and phase.listen.scale:
        raise DesignError("a question with a scale is asked with `until`, and not with `listen`")
    if isinstance(length, str):
        raise DesignError(f"a phase's length is the text {length!r}; make it a number")
    if length is not None and not 0 <= length <= _LONGEST:
        raise DesignError(f"a phase cannot last {length}")
    for stimulus in phase.show:
        if not isinstance(stimulus, Stimulus):
            raise DesignError(f"a phase shows {stimulus!r}, which is not a Stimulus")


def _validate_question(question: Question) -> None:
    if question.scale and (question.keys or question.buttons or question.no_answer is not None):
        raise DesignError("a question with a scale cannot have keys, buttons or no_answer too")
    for key in question.every_key:
        if key not in KEY_NAMES:
            raise DesignError(f"there is no key {key!r}; {choose_from(str(key), KEY_NAMES)}")
    if not question.answers or None in question.answers:
        raise _needs_keys_or_buttons(question)
    for one, other in combinations(question.buttons, 2):
        if one.box.overlap(other.box):
            raise DesignError(f"the buttons {one.answer} and {other.answer} overlap; move one")


def _require_phase_as_meant(phase: Phase) -> None:
    if phase.seconds is not None and phase.frames is not None:
        raise DesignError("a phase has both seconds and frames; give only one")
    if phase.until and phase.listen and phase.until != phase.listen:
        raise DesignError("a phase takes one question; give until or listen")
    _require_number("a phase's frames", phase.frames, _LONGEST, whole=True)
    _require_number("a phase's first_seconds", phase.first_seconds, _LONGEST)
    _require_number("a phase's tone_hz", phase.tone_hz, 20_000)
    _require_number("a phase's marker", phase.marker, 255, whole=True)


def _require_question_as_meant(question: Question, namesake: Question | None) -> None:
    """`namesake` is the last question of that name in the trial's phases, feedback aside."""
    if namesake is None:
        raise DesignError("feedback cannot ask a question; ask it in a phase of the trial")
    if question is not namesake and question.answers != namesake.answers:
        raise DesignError(f"two questions are named {question.name}; give one another `name`")
    if not (question.keys or question.buttons or question.scale):
        raise _needs_keys_or_buttons(question)


def _needs_keys_or_buttons(question: Question) -> DesignError:
    return DesignError(f"the question {question.name} needs keys or buttons, each with an answer")


def _require_number(what: str, value: Any, highest: float, whole: bool = False) -> None:
    if value is None:
        return
    if not isinstance(value, _WHOLE if whole else _NUMBER) or not 0 <= value <= highest:
        kind = "whole number" if whole else "number"
        raise DesignError(f"{what} is {value!r}; make it a {kind} from 0 to {highest:,.0f}")
