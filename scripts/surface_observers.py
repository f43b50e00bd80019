"""Populations of simulated observers, on which threshold surfaces are measured.

Each function draws one observer. Every dimension runs from 0 to 1, and the intensity comes last.
The rule's priors were not tuned on any of these, but the size of its bank was chosen with them in
view. AEPsych's Python imports this file too, so it needs NumPy and SciPy alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from scipy.stats import qmc

LEVEL = 0.75
DECADES = 3  # of contrast, from 0.001 to 1


@dataclass
class Observer:
    """An observer's true threshold at some contexts, and chance of success at some stimuli."""

    dimensions: int
    guess: float
    logarithmic: bool
    threshold: Callable
    chance: Callable

    def test_stimuli(self):
        """The stimuli at which every method is asked whether the chance is below the level."""
        return qmc.Sobol(self.dimensions, seed=0).random(4096)


def contrast_observer(rng, dimensions, log_sensitivity, steepening=lambda contexts: 1):
    """Two choices, and a Weibull function with a slope of 1.5 to 4 and up to 6% of lapses."""
    slope = rng.uniform(1.5, 4)
    span = 0.5 - rng.uniform(0, 0.06)

    def threshold(contexts):
        return 1 - log_sensitivity(*contexts.T) / DECADES + np.zeros(len(contexts))

    def chance(stimuli):
        contexts = stimuli[:, :-1]
        above = DECADES * (stimuli[:, -1] - threshold(contexts))
        power = 10 ** np.minimum(slope * steepening(contexts) * above, 3)
        return 0.5 + span * (1 - (1 - (LEVEL - 0.5) / span) ** power)

    return Observer(dimensions, 0.5, True, threshold, chance)


def bump(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def band_pass(frequency, peak, rise):
    """The log of a power times an exponential, which is 0 at its peak."""
    return rise * (np.log10(frequency / peak) + (1 - frequency / peak) / np.log(10))


def single(rng):
    """One contrast threshold."""
    sensitivity = rng.uniform(0.5, 2.5)
    return contrast_observer(rng, 1, lambda: sensitivity)


def flicker(rng):
    """Contrast by temporal frequency, 0.5 to 40 Hz: the difference of two low-pass filters."""
    gain, tau, transience = rng.uniform([1.6, 0.004, 0.5], [2.4, 0.007, 0.95])

    def log_sensitivity(x):
        phase = 2j * np.pi * 0.5 * 80**x * tau
        return gain + np.log10(abs((1 + phase) ** -9 - transience * (1 + 1.33 * phase) ** -10))

    return contrast_observer(rng, 2, log_sensitivity)


def notched(rng):
    """Contrast by spatial frequency, 0.5 to 24 c/deg, with a notch 0.3 to 0.8 log units deep."""
    gain, peak, rise = rng.uniform([1.7, 2.5, 0.6], [2.5, 5, 1.1])
    depth, centre, width = rng.uniform([0.3, 0.25, 0.05], [0.8, 0.75, 0.11])
    return contrast_observer(
        rng, 2, lambda x: gain + band_pass(0.5 * 48**x, peak, rise) - depth * bump(x, centre, width)
    )


def audiogram(rng):
    """Yes or no, over 120 dB: a logistic function, with a sloping loss and a dip near 4 kHz."""
    base, loss, knee, dip = rng.uniform([0.12, 0.05, 0.45, 0], [0.35, 0.4, 0.85, 0.2])
    spread, false_alarms, lapse = rng.uniform([0.015, 0, 0], [0.05, 0.05, 0.04])
    span = 1 - false_alarms - lapse

    def threshold(contexts):
        x = contexts[:, 0]
        return base + loss * expit((x - knee) / 0.1) + dip * bump(x, 0.8, 0.08)

    def chance(stimuli):
        above = (stimuli[:, 1] - threshold(stimuli)) / spread
        return false_alarms + span * expit(above + logit((LEVEL - false_alarms) / span))

    return Observer(2, 0, False, threshold, chance)


def field(rng, dimensions=4):
    """Contrast by spatial frequency, speed and eccentricity; the peak falls with the last two."""
    gain, peak, rise, e2, best = rng.uniform([1.8, 3, 0.7, 6, 0.3], [2.4, 6, 1.1, 15, 0.6])
    by_light, by_size = rng.uniform([0.3, 0.3], [0.8, 0.8])

    def log_sensitivity(frequency, speed, eccentricity, light=1, size=1):
        scale = (1 + 12 * eccentricity / e2) * (1 + 0.25 * 32**speed / 8) * 1.5 ** (1 - light)
        tuning = band_pass(0.5 * 16**frequency, peak / scale, rise) - 1.2 * abs(speed - best) ** 1.5
        summation = by_size * (1 - size) ** 2 * (1 - frequency / 2)
        return gain + tuning - 0.3 * eccentricity - by_light * (1 - light) ** 1.5 - summation

    return contrast_observer(rng, dimensions, log_sensitivity)


def wide_field(rng):
    """The same, by luminance and size too."""
    return field(rng, 6)


def scotoma(rng):
    """Contrast over the visual field, with a sharp-edged patch that is 1 to 1.5 log units worse."""
    gain, depth, radius, x0, y0 = rng.uniform([2, 1, 0.15, 0.3, 0.3], [2.5, 1.5, 0.25, 0.7, 0.7])

    def log_sensitivity(x, y):
        inside = np.hypot(x - x0, y - y0) < radius
        return gain - 0.7 * np.hypot(x - 0.5, y - 0.5) - depth * inside

    return contrast_observer(rng, 3, log_sensitivity)


def uneven(rng):
    """Contrast by spatial frequency, with a slope that falls to a quarter across the range."""
    gain, peak, rise = rng.uniform([1.7, 2.5, 0.6], [2.5, 5, 1.1])
    return contrast_observer(
        rng, 2, lambda x: gain + band_pass(0.5 * 48**x, peak, rise), lambda c: 0.25 ** c[:, 0]
    )


def shallow(rng):
    """The same, with a quarter of the slope throughout, so that it barely levels off in range."""
    gain, peak, rise = rng.uniform([1.7, 2.5, 0.6], [2.5, 5, 1.1])
    return contrast_observer(
        rng, 2, lambda x: gain + band_pass(0.5 * 48**x, peak, rise), lambda c: 0.25
    )


POPULATIONS = {
    each.__name__: each
    for each in (single, flicker, notched, audiogram, field, wide_field, scotoma, uneven, shallow)
}


def observer(population, number):
    """Give a population's observer of this number, who is the same for every method."""
    return POPULATIONS[population](np.random.default_rng([number, *population.encode()]))


def brier(below, truly_below):
    """The Brier score of the region below the level, summed over both outcomes as AEPsych does."""
    return float(2 * np.mean((below - truly_below) ** 2))
