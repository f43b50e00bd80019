"""Densities of a choice together with its time, and the diffusion model among them."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special
from typing_extensions import override

from engine.arrays import Array, at_least, log
from engine.models.densities import Distribution, log_mixture
from engine.models.likelihoods import require
from engine.models.quadrature import NODES, Integral

LAPSE_MEAN_S = 2.0  # a lapse's time is exponential, so that it can explain any fast or slow one
_SERIES_MEET = 0.4  # in squared bounds; both series are good to 1e-10 there with the terms below
_DRIFT_NODES = 61
_ROOTS, _ROOT_WEIGHTS = np.polynomial.legendre.leggauss(48)
_ALL_DECIDED = 4.5  # in squared bounds; by then all but 1e-9 of decisions are made
_E_FOLDS = 16  # of the slowest decay, over which times are integrated


@dataclass(frozen=True)
class TimedChoice(Distribution):
    """The joint distribution of a response of 0 or 1 and its time in seconds.

    To write your own, subclass this as a frozen dataclass with a field for each of its parameters,
    and give it `log_density` and `span`. The rest is then worked out numerically.
    """

    @abstractmethod
    def log_density(self, response: Array, time: Array) -> Array:
        """Give the log density per second of responses with their times. All arrays broadcast."""

    def probability(self) -> Array:
        """Give P(response = 1), whatever the time."""
        ones = self.times(np.array(1)).total
        return np.asarray(ones / (ones + self.times(np.array(0)).total))

    def given_by(self, response: Array, time: Array) -> Array:
        """Give the probability of a response, at this time or sooner."""
        low, high = self.span()
        width = at_least(np.minimum(time, high) - low, 0)
        # In the cube root of time, the nodes are densest where times rise steeply.
        strips = (
            1.5 * weight * root**2 * np.exp(self.log_density(response, low + width * root**3))
            for root, weight in zip((_ROOTS + 1) / 2, _ROOT_WEIGHTS, strict=True)
        )
        return np.asarray(width * sum(strips))

    def times(self, response: Array) -> Integral:
        """Give the distribution of the times of one response, for its `below` and `quantile`."""
        nodes = self._time_nodes()
        return Integral.of(nodes, np.exp(self.log_density(response, nodes)))

    def total(self, count: int) -> Array:
        """Integrate the density of both responses over its span, on this many nodes."""
        nodes = self._nodes(np.linspace(0, 1, count) ** 3)
        both = sum(np.exp(self.log_density(np.array(response), nodes)) for response in (0, 1))
        return Integral.of(nodes, np.asarray(both)).total

    def _time_nodes(self) -> Array:
        return self._nodes(np.linspace(0, 1, NODES) ** 3)  # densest where times rise steeply


@dataclass(frozen=True)
class BeforeDeadline(TimedChoice):
    """The choices and times of only those trials that were answered by a deadline.

    Attributes:
        unlimited: Their distribution with no deadline.
        deadline: In s.
    """

    unlimited: TimedChoice
    deadline: Array

    @override
    def log_density(self, response: Array, time: Array) -> Array:
        logs = self.unlimited.log_density(response, time) - np.log(sum(self._in_time))
        return np.where(time <= self.deadline, logs, -np.inf)

    @override
    def probability(self) -> Array:
        zeros, ones = self._in_time
        return np.asarray(ones / (zeros + ones))

    @override
    def span(self) -> tuple[Array, Array]:
        low, high = self.unlimited.span()
        return np.minimum(low, self.deadline), np.minimum(high, self.deadline)

    @override
    def _time_nodes(self) -> Array:
        return np.minimum(self.unlimited._time_nodes(), self.deadline)

    @cached_property
    def _in_time(self) -> list[Array]:
        """The probability of each response by the deadline, which is kept above 0."""
        return [self.unlimited.given_by(np.array(k), self.deadline) + 1e-300 for k in (0, 1)]


@dataclass(frozen=True)
class Diffusion(TimedChoice):
    """Noisy evidence builds up until it reaches one of two bounds (Ratcliff, 1978).

    The noise has an SD of 1 after one second, and response 1 is the upper bound.

    Attributes:
        drift: The mean rate of the evidence, towards the upper bound.
        bound: The distance between the bounds.
        delay: The time outside the decision, in s.
        start: Where the evidence starts, as a share of the way from the lower bound to the upper.
        drift_sd: The SD of the drift from trial to trial.
        lapse: The share of the trials on which the response is a coin toss at a random time.
    """

    drift: Array
    bound: Array
    delay: Array
    start: Array | float = 0.5
    drift_sd: Array | float = 0.0
    lapse: Array | float = 0.0
    stray: ClassVar[str] = "lapse"

    @override
    def log_density(self, response: Array, time: Array) -> Array:
        # The upper bound is the lower one of the mirrored process.
        drift = np.where(response == 1, -self.drift, self.drift)
        start = np.where(response == 1, 1 - self.start, self.start)
        deciding = at_least(time - self.delay, 1e-12)
        distance = self.bound * start
        variance = np.square(self.drift_sd)
        spread = 1 + variance * deciding
        # The drift's share, averaged over its normal distribution (Blurton et al., 2017).
        of_drift = (variance * distance**2 - drift * (2 * distance + drift * deciding)) / spread
        squared = self.bound**2
        decided = _log_passage(deciding / squared, start) + (of_drift - np.log(spread)) / 2
        decided = np.where(time > self.delay, decided - np.log(squared), -np.inf)
        if not np.any(self.lapse):
            return decided
        lapsed = log(np.asarray(self.lapse) / (2 * LAPSE_MEAN_S)) - time / LAPSE_MEAN_S
        return log_mixture(decided + log(1 - np.asarray(self.lapse)), lapsed)

    @override
    def probability(self) -> Array:
        if np.any(self.drift_sd):
            deviates = np.linspace(-6, 6, _DRIFT_NODES)
            weights = special.softmax(-(deviates**2) / 2)
            drifts = (self.drift + deviate * self.drift_sd for deviate in deviates)
            upper = sum(w * self._upper(drift) for w, drift in zip(weights, drifts, strict=True))
        else:
            upper = self._upper(self.drift)
        return np.asarray(self.lapse / 2 + (1 - self.lapse) * upper)

    @override
    def given_by(self, response: Array, time: Array) -> Array:
        # The series of Blurton et al. (2017), over the images of the start in the two bounds.
        drift = np.where(response == 1, -self.drift, self.drift)
        start = np.where(response == 1, 1 - self.start, self.start)
        scaled = np.clip((time - self.delay) / self.bound**2, 1e-9, _ALL_DECIDED)
        deciding = scaled * self.bound**2
        distance = self.bound * start
        variance = np.square(self.drift_sd)
        spread = 1 + variance * deciding
        of_drift = (variance * distance**2 - drift * (2 * distance + drift * deciding)) / spread
        shift = (drift - variance * distance) * deciding
        root = np.sqrt(deciding * spread)
        decided = np.zeros(())
        for image in range(int(np.sqrt(2 * _E_FOLDS * scaled.max())) + 2):
            away = self.bound * (image + (1 - start if image % 2 else start))
            height = (of_drift - away**2 / deciding) / 2
            for z in ((away * spread - shift) / root, (away * spread + shift) / root):
                decided = decided + (-1) ** image * np.exp(
                    height + z * z / 2 + special.log_ndtr(-z)
                )
        lapsed = -np.expm1(-time / LAPSE_MEAN_S) / 2
        return np.asarray(self.lapse * lapsed + (1 - self.lapse) * at_least(decided, 0))

    @override
    def span(self) -> tuple[Array, Array]:
        slowest_drift = at_least(np.abs(self.drift) - 6 * self.drift_sd, 0)
        decay = ((np.pi / self.bound) ** 2 + slowest_drift**2) / 2
        return self.delay, self.delay + (_E_FOLDS + self.bound * slowest_drift) / decay

    @override
    def check(self) -> None:
        _, bound, delay, start, drift_sd, lapse = self.components()
        require(bound > 0, "a distance between the bounds of", bound)
        require(delay >= 0, "a delay of", delay)
        require((start > 0) & (start < 1), "a start of", start)
        require(drift_sd >= 0, "an SD of the drift of", drift_sd)
        require((lapse >= 0) & (lapse <= 1), "a lapse rate of", lapse)

    @override
    def _time_nodes(self) -> Array:
        nodes = super()._time_nodes()
        if not np.any(self.lapse):
            return nodes
        of_lapses = -LAPSE_MEAN_S * np.log1p(-np.linspace(0, 1 - 1e-7, NODES))
        of_lapses = np.multiply.outer(of_lapses, np.ones(nodes.shape[1:]))
        return np.sort(np.concatenate([nodes, of_lapses]), axis=0)

    def _upper(self, drift: Array) -> Array:
        """The chance of reaching the upper bound, in a form that cannot overflow."""
        pull = at_least(np.abs(2 * drift * self.bound), 1e-12)
        start = np.where(drift >= 0, self.start, 1 - self.start)
        with_drift = np.expm1(-pull * start) / np.expm1(-pull)
        return np.where(drift >= 0, with_drift, 1 - with_drift)


def _log_passage(time: Array, start: Array) -> Array:
    """The log density of first reaching 0 before 1, with no drift (Navarro & Fuss, 2009)."""
    short = np.minimum(time, _SERIES_MEET)
    near = np.exp(-2 * start / short)
    far = np.exp(-2 * (1 - start) / short)
    both = near * far
    images = start + (start - 2) * far + (start + 2) * near * both
    images += both**2 * ((start - 4) * far**2 + (start + 4) * (near * both) ** 2)
    early = log(images) - start**2 / (2 * short) - 1.5 * np.log(short) - 0.5 * np.log(2 * np.pi)

    long = np.maximum(time, _SERIES_MEET) * np.pi**2 / 2
    angle = np.pi * start
    modes = np.sin(angle) + sum(k * np.exp((1 - k * k) * long) * np.sin(k * angle) for k in (2, 3))
    late = log(np.pi * modes) - long
    return np.where(time < _SERIES_MEET, early, late)
