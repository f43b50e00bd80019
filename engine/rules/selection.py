"""Selection rules: what a stimulus should tell us about, and which stimulus tells most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array
from engine.posteriors.information import hypothesis_weights, information
from engine.posteriors.posterior import Posterior

_TIE = 1e-9  # relative


@dataclass(frozen=True)
class Rule:
    about_model: bool
    about_parameters: bool


RULES = {
    "adaptive": Rule(about_model=True, about_parameters=False),
    "psi": Rule(about_model=False, about_parameters=True),
    "psi-marginal": Rule(about_model=False, about_parameters=True),
    "joint": Rule(about_model=True, about_parameters=True),
    "random": Rule(about_model=False, about_parameters=False),
}


def gains(
    rule: Rule,
    targets: tuple[str, ...],
    posteriors: Sequence[Posterior],
    log_priors: Array,
    rows: Array | None = None,
) -> tuple[Array, Array]:
    """Each stimulus's information gain in nats, and its error: rough for all, exact for `rows`.

    The two terms add, by the chain rule: I(model, θ; r) = I(model; r) + Σ P(model) I(θ; r | model).
    """
    alive = [i for i, posterior in enumerate(posteriors) if posterior.peak > -np.inf]
    posteriors = [posteriors[i] for i in alive]
    rough = rows is None
    rounding = max(posterior.rounding for posterior in posteriors) if rough else 0.0
    weights = np.ones(1)
    if len(posteriors) > 1:
        evidence = [p.rough_log_evidence if rough else p.log_evidence for p in posteriors]
        weights = hypothesis_weights(log_priors[alive] + evidence)
    gain = error = np.zeros(1)
    if rule.about_model:
        predictions = np.stack([posterior.predict(rows) for posterior in posteriors])
        gain, error = information(weights, predictions, rounding)
    if rule.about_parameters:
        gain = gain + weights @ np.stack([p.information(targets, rows) for p in posteriors])
        error = error + 4 * rounding
    return gain, error


def contenders(gain: Array, error: Array | float, allowed: Array) -> Array:
    """Which allowed stimuli could be the best, given the error. Stimuli are on the last axis."""
    assured = np.where(allowed, gain - error, -np.inf).max(axis=-1, keepdims=True)
    return np.asarray(allowed & (gain + error >= assured - _TIE * np.abs(assured)))


def break_tie(rows: Array, draw: float) -> int:
    return int(rows[int(draw * len(rows))])
