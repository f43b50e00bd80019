"""The posterior over a threshold surface, which learns a trial at a time."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from engine.arrays import Array, log_sum_exp, normalise
from engine.errors import DesignError
from engine.surface.bank import Bank, prior_scores
from engine.surface.model import Points, SurfaceModel

_RANK = 64
# A surface of few terms is soon known well enough to rule most members out, and each costs little.
_FEW_TERMS = 32
_MEMBERS_IF_FEW = 256
_MEMBERS = 64
_NEGLIGIBLE = 1e-3  # a member's weight, as a share of the greatest
_PLACES_AT_ONCE = 256
_HALVINGS = 8


class Thresholds(NamedTuple):
    """Thresholds in their dimension's own units, with the ends of their credible band.

    None is clipped. One outside the tested range is an extrapolation, and `Axis.side` tells which.
    """

    estimate: Array
    low: Array
    high: Array


class SurfacePosterior:
    """A mixture of the bank's members, each with a normal posterior over its terms' weights.

    It starts as the prior. `learn` adds a trial, and `fit_surface` makes one from a table.

    Args:
        model: What is declared of the surface.
        bank: The members; by default, an even sample of the prior.

    Attributes:
        model: As given.
        bank: As given.
        means: The weights' posterior means, of shape (members, rank).
        covariances: Their covariances, of shape (members, rank, rank).
        log_weights: The members' log weights, which start at 0.
        contradicted: Whether `fit_surface` found that performance runs the other way.
    """

    def __init__(self, model: SurfaceModel, bank: Bank | None = None) -> None:
        self.model = model
        if bank is None:
            count = _MEMBERS_IF_FEW if len(model.basis.orders) <= _FEW_TERMS else _MEMBERS
            bank = Bank.of(model, prior_scores(model, count), _RANK)
        self.bank = bank
        members, rank = self.bank.terms.shape
        self.means = np.zeros((members, rank))
        self.covariances = np.tile(np.eye(rank), (members, 1, 1))
        self.log_weights = np.zeros(members)
        self.contradicted = False

    def learn(self, stimulus: Mapping[str, float], success: bool) -> None:
        """Learn from a trial, by giving each member the mean and covariance of its exact update.

        Args:
            stimulus: A number for each dimension, on the grid or off it. A text is its index.
            success: Whether the response was 1.
        """
        model = self.model
        ease = self.bank.ease(model.along.to_unit(stimulus[model.along.name]))
        columns = {axis.name: np.array([stimulus[axis.name]]) for axis in model.over}
        features = self.bank.features(model.basis.at(columns, 1))
        reach = self.covariances @ features
        mean = (self.means[:, None] @ features)[:, 0]
        variance = (features * reach).sum(axis=1) + self.bank.rest
        chance, first, second = self.bank.chance(ease, mean, variance)
        # The answer's log probability, and its derivatives in the mean of h (Minka, 2001).
        signed = chance if success else chance - 1
        gradient = first / signed
        curvature = gradient**2 - second / signed
        self.log_weights += np.log(abs(signed[:, 0]))
        reach = reach[:, :, 0]
        self.means += gradient * reach
        self.covariances -= np.einsum("mi,mj->mij", curvature * reach, reach)

    def thresholds(self, points: Points, mass: float = 0.95) -> Thresholds:
        """Give the posterior median of the threshold at some points, and its credible band.

        Args:
            points: The values of each dimension in `model.over`, on the grid or off it. They
                broadcast together. A text-valued dimension takes its texts or their indices.
            mass: The probability that the band holds the threshold, at each point by itself.

        Returns:
            The estimate and the band's two ends, each in the shape of the points.

        Raises:
            DesignError: If a point is malformed, or lies outside the range of a dimension.
        """
        if not 0 < mass < 1:
            raise DesignError("a band's mass must lie between 0 and 1, such as 0.95")
        terms, shape = self.model.terms_at(points)
        members, weights = self._plausible()
        mean, variance = self.moments(members, terms)
        units = [
            _quantile(self.bank[members], weights, mean, np.sqrt(variance), share)
            for share in (0.5, (1 - mass) / 2, (1 + mass) / 2)
        ]
        return Thresholds(*(self.model.along.from_unit(unit).reshape(shape) for unit in units))

    def chance(self, stimuli: Points) -> Array:
        """Give the predicted probability of a success at some stimuli, in their shape.

        Args:
            stimuli: As the points of `thresholds`, with the values of `model.along` too.
        """
        along = self.model.along
        columns, shape = self.model.flattened(stimuli, with_along=True)
        members, weights = self._plausible()
        bank = self.bank[members]
        mean, variance = self.moments(members, self.model.terms_at(columns)[0])
        chances = bank.chance(bank.ease(along.to_unit(columns[along.name])), mean, variance)[0]
        return np.asarray((weights @ chances).reshape(shape))

    def draws(self, points: Points, count: int, rng: np.random.Generator) -> Array:
        """Draw whole surfaces from the posterior, and give their thresholds at some points.

        Args:
            points: As for `thresholds`.
            count: The number of surfaces.
            rng: The source of random numbers.

        Returns:
            Thresholds in their dimension's own units, of shape (count, *shape of the points).
        """
        terms, shape = self.model.terms_at(points)
        drawn = rng.choice(len(self.log_weights), count, p=normalise(self.log_weights))
        units = np.empty((count, terms.shape[1]))
        for member in np.unique(drawn):
            bank = self.bank[member : member + 1]
            rows = np.flatnonzero(drawn == member)
            weights = rng.multivariate_normal(
                self.means[member], self.covariances[member], len(rows), method="cholesky"
            )
            eases = weights @ bank.features(terms)[0]
            units[rows] = bank.unit(eases + np.sqrt(bank.rest) * rng.normal(size=eases.shape))
        return self.model.along.from_unit(units).reshape(count, *shape)

    @property
    def log_evidence(self) -> float:
        """The log probability of the answers, one by one, under the prior."""
        return float(log_sum_exp(self.log_weights) - np.log(len(self.log_weights)))

    @property
    def lapse(self) -> float:
        """The posterior mean of the rate of failures at the easiest stimuli."""
        return float(normalise(self.log_weights) @ (1 - self.bank.floor - self.bank.span)[:, 0])

    @property
    def slope(self) -> float:
        """The posterior mean of the psychometric function's steepness, in z scores to the range."""
        return float(normalise(self.log_weights) @ self.bank.slope[:, 0])

    @property
    def floor(self) -> float:
        """The posterior mean of the rate of successes at the hardest stimuli."""
        return float(normalise(self.log_weights) @ self.bank.floor[:, 0])

    def moments(self, members: Array, terms: Array) -> tuple[Array, Array]:
        """Give some members' means and variances of h, each of shape (members, places)."""
        bank = self.bank[members]
        means = self.means[members, None]
        covariances = self.covariances[members]
        mean = np.empty((len(members), terms.shape[1]))
        variance = np.empty_like(mean)
        for places in _slices(terms.shape[1]):
            features = bank.features(terms[:, places])
            mean[:, places] = (means @ features)[:, 0]
            variance[:, places] = np.einsum("mrp,mrp->mp", features, covariances @ features)
        return mean, variance + bank.rest

    def _plausible(self) -> tuple[Array, Array]:
        members = np.flatnonzero(self.log_weights >= self.log_weights.max() + np.log(_NEGLIGIBLE))
        return members, normalise(self.log_weights[members])


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, start + _PLACES_AT_ONCE) for start in range(0, count, _PLACES_AT_ONCE))


def _quantile(bank: Bank, weights: Array, mean: Array, sd: Array, share: float) -> Array:
    """The mixture's quantile at each place, as a unit coordinate. It lies among the members'."""

    def below(unit: Array) -> Array:
        return np.asarray(weights @ ndtr(bank.sign * (bank.ease(unit) - mean) / sd))

    each = bank.unit(mean + bank.sign * sd * ndtri(share))
    low = each.min(axis=0)
    high = each.max(axis=0)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_short = below(middle) < share
        low = np.where(is_short, middle, low)
        high = np.where(is_short, high, middle)
    start = below(low)
    rise = np.maximum(below(high) - start, 1e-12)
    return np.asarray(low + (high - low) * np.clip((share - start) / rise, 0, 1))
