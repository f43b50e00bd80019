"""Mutual information between a hypothesis and the next response, in nats.

Cooke's steps 2 to 5 minimise the expected entropy of the hypotheses. That is their present
entropy less this information, so both choose the same stimulus.
"""

import numpy as np

from engine.arrays import Array, at_least, normalise

_WIDEST_LEAD = 300.0  # in log odds; past it only the scale of the information changes


def hypothesis_weights(log_weights: Array) -> Array:
    """Probabilities over the last axis, with the leader's lead capped so that none underflows."""
    if log_weights.shape[-1] > 1:
        second = np.partition(log_weights, -2, axis=-1)[..., -2:-1]
        cap = np.where(np.isfinite(second), second + _WIDEST_LEAD, np.inf)
        log_weights = np.minimum(log_weights, cap)
    return normalise(log_weights)


def information(weights: Array, predictions: Array, error: float = 0.0) -> tuple[Array, Array]:
    """Information for each stimulus, and how far an `error` in the predictions could move it.

    weights: (..., hypotheses). predictions: (..., hypotheses, outcomes, stimuli).

    It is the weighted divergence of each prediction from their mean. Differences are taken from
    the leader's prediction, so that a lead of 1e30 leaves a small number and not rounding noise.
    """
    predictions = at_least(predictions, max(error, 1e-300))
    leader = weights.argmax(axis=-1)[..., None, None, None]
    reference = np.take_along_axis(predictions, leader, axis=-3)
    difference = predictions - reference
    shift = np.einsum("...h,...hkx->...kx", weights, difference)[..., None, :, :]
    difference -= shift
    log_ratio = np.log1p(at_least(difference / (reference + shift), 1e-16 - 1))
    gain = np.einsum("...h,...hkx->...x", weights, predictions * log_ratio - difference)
    slope = np.einsum("...h,...hkx->...x", weights, np.abs(log_ratio))
    return gain, error * (slope + gain)
