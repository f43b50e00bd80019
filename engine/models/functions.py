"""The built-in models. Each broadcasts over its arguments, and most give P(response = 1).

A function's docstring stands for it in a report's Methods text.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from engine.arrays import Array
from engine.models.densities import Distribution, Gaussian, VonMises
from engine.models.diffusion import Diffusion


def _asymptotes(curve: Array, lapse: Array | float, guess: Array | float | None) -> Array:
    """Scale a 0-to-1 curve. With no guess rate, lapses go both ways."""
    floor = lapse if guess is None else guess
    return np.asarray(floor + (1 - floor - lapse) * curve)


def _probe_faster(difference: Array, variance: Array, lapse: Array | float) -> Array:
    """Give P(the probe looks faster), by Cooke Eq. 4. With no noise at all it is a step."""
    return _asymptotes(ndtr(difference / np.sqrt(variance + 1e-200)), lapse, None)


def constant_noise(s1: Array, s2: Array, alpha: Array, beta: Array, lapse: Array) -> Array:
    """Each speed has normal noise of SD 5β, and α is a bias (Cooke et al. 2018, Eq. 4)."""
    return _probe_faster(s2 - s1 - alpha, 2 * (5 * beta) ** 2, lapse)


def weber_noise(s1: Array, s2: Array, alpha: Array, beta: Array, lapse: Array) -> Array:
    """A speed s has normal noise of SD βs, and α is a bias (Cooke et al. 2018, Eq. 4)."""
    return _probe_faster(s2 - s1 - alpha, beta**2 * (s1**2 + s2**2), lapse)


def generalized_noise(
    s1: Array, s2: Array, alpha: Array, beta: Array, gamma: Array, lapse: Array
) -> Array:
    """A speed s has noise of variance γ² + (βs)², and α is a bias (Cooke et al. 2018, Eq. 4)."""
    return _probe_faster(s2 - s1 - alpha, 2 * gamma**2 + beta**2 * (s1**2 + s2**2), lapse)


def constant_bias(soa: Array, alpha: Array, sigma: Array) -> Array:
    """It is a cumulative normal of the delay, with mean α and SD σ (Cooke et al. 2018, Eq. 9)."""
    return np.asarray(ndtr((soa - alpha) / sigma))


def sinusoidal_bias(
    soa: Array, phase: Array, alpha: Array, beta: Array, phase_offset: Array, sigma: Array
) -> Array:
    """It is a cumulative normal of the delay, with SD σ and mean α + β sin(φ + φ₀) at phase φ."""
    return constant_bias(soa, alpha + beta * np.sin(phase + phase_offset), sigma)


def normal(
    x: Array, mu: Array, sigma: Array, lapse: Array | float = 0.0, guess: Array | None = None
) -> Array:
    """It rises as Φ((x − mu) / sigma), between its asymptotes."""
    return _asymptotes(ndtr((x - mu) / sigma), lapse, guess)


def logistic(
    x: Array, mu: Array, slope: Array, lapse: Array | float = 0.0, guess: Array | None = None
) -> Array:
    """It rises as 1 / (1 + exp(−slope (x − mu))), between its asymptotes."""
    return _asymptotes(expit(slope * (x - mu)), lapse, guess)


def weibull(
    x: Array, threshold: Array, slope: Array, lapse: Array | float = 0.0, guess: Array | None = None
) -> Array:
    """It rises as 1 − exp(−(x / threshold)^slope), between its asymptotes."""
    return _asymptotes(-np.expm1(-((x / threshold) ** slope)), lapse, guess)


def weibull_db(
    x: Array, threshold: Array, slope: Array, lapse: Array | float = 0.0, guess: Array | None = None
) -> Array:
    """It is the Weibull function, with x and the threshold in decibels."""
    return weibull(10 ** (x / 20), 10 ** (threshold / 20), slope, lapse, guess)


def noise_threshold(
    direction_sd: Array, threshold: Array, slope: Array, lapse: Array | float = 0.0
) -> Array:
    """Accuracy falls with noise from 1 − lapse to 0.5, through exactly 0.75 at the threshold."""
    span = 0.5 - lapse
    return np.asarray(0.5 + span * (0.25 / span) ** ((direction_sd / threshold) ** slope))


def signal_detection(signal: Array, d_prime: Array, criterion: Array | float = 0.0) -> Array:
    """The subject says yes if normal evidence, which a signal raises by d′, passes a criterion."""
    return np.asarray(ndtr(d_prime * (signal - 0.5) - criterion))


_ALL: tuple[Callable[..., Array], ...] = (
    constant_noise,
    weber_noise,
    generalized_noise,
    constant_bias,
    sinusoidal_bias,
    normal,
    logistic,
    weibull,
    weibull_db,
    noise_threshold,
)
BUILT_IN = {function.__name__: function for function in _ALL}  # the psychometric curves
DENSITIES: dict[str, Callable[..., Distribution]] = {
    "von_mises": VonMises,
    "gaussian": Gaussian,
    "diffusion": Diffusion,
}
MODEL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **BUILT_IN,
    "signal_detection": signal_detection,
    **DENSITIES,
}
