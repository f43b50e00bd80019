"""How soon a simulated observer answers, and how confident they are.

Both follow from one number, the answer's *support*: how probable the observer's model made it, on
the scale of a choice between two. It is ½ for a guess, near 1 for an easy trial that went right,
and near 0 for an easy one that went wrong.
"""

from functools import lru_cache

import numpy as np
from scipy.special import logit, ndtr, ndtri

from engine import Diffusion
from engine.models.quadrature import Integral
from experiments.storage.headers import Value
from experiments.trials.trial import Question

GUESS = 0.5  # the support of an answer that ignores the stimulus
_SUREST = 0.999
_EVIDENCE_SCALE = 1.6  # spreads the ratings over their levels at a d′ of 1 to 2
_MOST_MISSED = 0.25
_MARGIN_S = 0.001  # before the time is up


def support(probability: float, chance: float) -> float:
    """Give the support of the best answer, from its probability and that of a guess."""
    return GUESS + max(0.0, probability - chance) / (1 - chance) / 2


def response_time(
    support: float,
    habits: dict[str, float],
    window_s: tuple[float, float],
    may_miss: bool,
    share: float,
) -> float:
    """Give the time of an answer, as a diffusion would take to make it with this support.

    Args:
        support: The answer's.
        habits: Has `reacting_s`, which every answer takes, and `deciding_s`, the mean time that a
            guess takes beyond that.
        window_s: When the question opens and closes.
        may_miss: Whether the answer may come too late. If so it still does on no more than a
            quarter of the trials, so that a session ends; on the others the observer hurries.
        share: A random number from 0 to 1.
    """
    opens, closes = window_s
    latest = closes - _MARGIN_S
    earliest = opens + habits["reacting_s"]
    scale = max(habits["deciding_s"], 1e-12)
    times = _decision_times(round(float(abs(logit(_within_reason(support)))), 2))
    in_time = float(times.below(np.array((latest - earliest) / scale)))
    least_in_time = 1 - _MOST_MISSED if may_miss else 1
    if in_time < least_in_time and share < least_in_time:
        if not in_time:
            return opens + share / least_in_time * (latest - opens)
        share *= in_time / least_in_time
    return earliest + scale * float(times.quantile(np.array(share)))


def confidence(question: Question, support: float, m_ratio: float, share: float) -> Value:
    """Rate an answer as the model behind meta-d′ says (Maniscalco & Lau, 2012).

    Args:
        question: Its answers run from least to most confident: numbers by size, words as listed.
        support: That of the answer which is rated.
        m_ratio: The share of the evidence for the answer that reaches the rating.
        share: A random number from 0 to 1.
    """
    # Normal evidence, given that it fell on the side of the answer.
    mean = m_ratio * ndtri(_within_reason(support))
    evidence = mean - ndtri((1 - share) * ndtr(mean))
    sureness = float(2 * ndtr(evidence / _EVIDENCE_SCALE) - 1)
    if question.scale:
        return question.scale.value_at(sureness)
    levels = [answer for answer in question.answers if answer != question.no_answer]
    levels = levels if isinstance(levels[0], str) else sorted(levels, key=float)  # type: ignore[arg-type]
    return levels[min(int(sureness * len(levels)), len(levels) - 1)]


def _within_reason(support: float) -> float:
    return min(max(support, 1 - _SUREST), _SUREST)


@lru_cache(1000)
def _decision_times(log_odds: float) -> Integral:
    """With bounds 2 apart, a guess takes a mean time of 1, and the log odds are twice the drift."""
    return Diffusion(np.array(log_odds / 2), np.array(2.0), np.array(0.0)).times(np.array(1))
