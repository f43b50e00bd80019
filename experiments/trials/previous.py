"""Trials to check before a session, if a trial's values depend on the trial before it."""

import itertools
from collections.abc import Callable, Sequence

from engine.arrays import stream
from experiments.session.tracks import TrackOrder, TrialValues
from experiments.trials.trial import Trial

_MOST_PAIRS = 2000  # of trials, beyond one for each kind of trial
_LEAST_EARLIER = 50  # trials that are tried ahead of others, so that random values vary
_LONGEST_RUN = 1000
_RESPONSE_TIMES_S = (0.2, 0.7, 3.0)


def after_other_trials(
    first: Sequence[TrialValues], order: TrackOrder, make: Callable[[TrialValues, int], Trial]
) -> list[TrialValues]:
    """Give the values that trials have after other trials.

    Each kind of trial follows each kind, with each answer. Where that would be too many pairs, each
    still comes once in either place. A random run as long as the session is added, for values that
    build up from trial to trial.

    Args:
        first: The values of each kind of trial, when no trial comes before it.
        order: The session's, which works out the values.
        make: Makes the trial of some values, with the random draws of a trial's number.

    Returns:
        Sets of values that are not among `first`, each once.
    """
    rng = stream(0)
    earlier = [
        _outcomes(make(first[number % len(first)], number), number)
        for number in range(max(len(first), _LEAST_EARLIER))
    ]
    # Only what the next trial uses of them matters.
    distinct = {
        tuple(order.previous_values(row).values()): row for rows in earlier for row in rows
    }.values()
    rows = list(distinct)
    if len(first) * len(rows) <= _MOST_PAIRS:
        pairs = list(itertools.product(first, rows))
    else:
        count = max(len(first), len(rows), _MOST_PAIRS)
        pairs = [
            (first[place % len(first)], rows[other % len(rows)])
            for place, other in enumerate(rng.permutation(count))
        ]
    later = [order.following(values, row) for values, row in pairs]
    row = rows[0]
    for number in range(min(order.done + order.left, _LONGEST_RUN)):
        later.append(order.following(first[int(rng.integers(len(first)))], row))
        outcomes = _outcomes(make(later[-1], number), number)
        row = outcomes[rng.integers(len(outcomes))]
    known = {tuple(values.items()) for values in first}
    return [
        dict(items)
        for items in dict.fromkeys(tuple(v.items()) for v in later)
        if items not in known
    ]


def _outcomes(trial: Trial, number: int) -> list[TrialValues]:
    """The rows that a trial may leave in the table: one with no answer, and one for each answer."""
    shown = {**trial.columns, "trial": number + 1}
    rows = [shown | {"valid": 0}]
    time_s = _RESPONSE_TIMES_S[number % len(_RESPONSE_TIMES_S)]
    times: TrialValues = {f"{question.name}_time": time_s for question in trial.questions[1:]}
    times |= {f"{q.name}_start": q.answers[0] for q in trial.questions if q.scale}
    keys = {answer: key for key, answer in trial.questions[0].keys.items()}
    for possible in trial.possible_answers():
        answers = {**possible, "response_time": time_s}
        coding = trial.code(answers)
        correct = None if coding.correct is None else int(coding.correct)
        key = keys.get(answers[trial.questions[0].name], "mouse")
        coded: TrialValues = {"response": coding.response, "correct": correct, "key": key}
        rows.append(shown | answers | times | coded | {"valid": 1})
    return rows
