"""A posterior on particles: sequential Monte Carlo over the model's continuous prior.

New data reweight the particles, in tempered steps where one step would leave too few that count.
When fewer than half count, they are resampled and moved by Metropolis steps. Every random number
comes from the seed and the trial count, so a replay arrives at the very same particles.
"""

import numpy as np
from scipy.special import expit, logit
from typing_extensions import override

from engine.arrays import Array, log, log_sum_exp, normalise, stream, take
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior
from engine.posteriors.table import Factors, Table

MAX_CELLS = 100_000_000  # particles times candidate stimuli
MOVE_BELOW = 0.5  # effective share of the particles
_KEPT_CELLS = 1_000_000  # a larger float64 table takes memory, and is mostly never read
_TEMPER_BELOW = 0.3
_MOVES = 6
_TAILS = 7  # degrees of freedom of the Student proposal
_GROUP_SIZE = 30  # particles that stand for one value of psi-marginal's targets


class _Cloud(Table):
    """The particles' places, which outlast many reweightings, and their predictions."""

    def __init__(self, model: Model, candidates: Candidates, unit: Array) -> None:
        super().__init__(model, candidates, model.at(unit), Factors.none(model.outcomes))
        self.unit = unit  # (particles, free parameters)
        self.keeps_exact = len(unit) * len(candidates) <= _KEPT_CELLS

    @override
    def _labels(self, targets: tuple[str, ...]) -> tuple[Array, Array]:
        """Particles that are close in the targets stand for one value of them."""
        count = len(self.unit)
        columns = [i for i, parameter in enumerate(self.model.free) if parameter.name in targets]
        if len(columns) == len(self.model.free):
            return np.zeros(1), np.arange(count)
        bins = max(2, round((count / _GROUP_SIZE) ** (1 / len(columns))))
        group = np.zeros(count, int)
        for column in columns:
            group = group * bins + self.unit[:, column].argsort().argsort() * bins // count
        return np.zeros(1), group


class ParticlePosterior(Posterior):
    """Weighted particles, with the trials that they need in order to move. Start from `prior`.

    Attributes:
        table: The predictions at the particles' present places.
    """

    def __init__(
        self,
        cloud: _Cloud,
        log_joint: Array,
        seed: int,
        data: tuple[Observations, ...],
        log_likelihood: Array,
    ) -> None:
        super().__init__(cloud.model, cloud.points, log_joint)
        self.table, self._seed = cloud, seed
        self._data, self._log_likelihood = data, log_likelihood

    @classmethod
    def prior(
        cls, model: Model, candidates: Candidates, count: int, seed: int
    ) -> "ParticlePosterior":
        """Spread `count` particles evenly over the continuous prior."""
        from scipy.stats import qmc  # slow to import, and only particles need it

        rng = stream(seed)
        unit = qmc.Halton(len(model.free), seed=rng).random(count)
        shares = [share for share, _ in model.prior_components]
        component = rng.choice(len(shares), count, p=shares)
        for index, (_, parameters) in enumerate(model.prior_components):
            for column, parameter in enumerate(parameters):
                mine = component == index
                unit[mine, column] = parameter.quantile(unit[mine, column])
        nothing = Observations(take(candidates.columns, slice(0)), np.zeros((0, model.outcomes)))
        log_joint = np.full(count, -np.log(count))
        return cls(_Cloud(model, candidates, unit), log_joint, seed, (nothing,), np.zeros(count))

    def reweighted(self, data: Observations, log_joint: Array) -> "ParticlePosterior":
        """Give the same particles after trials that have brought their weights to `log_joint`."""
        alive = log_joint > -np.inf
        gained = np.subtract(log_joint, self.log_joint, out=log_joint.copy(), where=alive)
        data_so_far, log_likelihood = (*self._data, data), self._log_likelihood + gained
        return ParticlePosterior(self.table, log_joint, self._seed, data_so_far, log_likelihood)

    @override
    def after(self, data: Observations) -> "ParticlePosterior":
        cloud, log_joint, old = self.table, self.log_joint, self._log_likelihood
        new = self.model.log_likelihood(data, cloud.points)
        if not 0 < _effective_share(log_joint + new) < MOVE_BELOW:
            return self.reweighted(data, log_joint + new)
        earlier = Observations.joined(self._data)
        reached, stage = 0.0, 0
        while reached < 1:
            step = _longest_step(log_joint, new, 1 - reached)
            log_joint = log_joint + step * new
            reached = 1.0 if step == 1 - reached else reached + step
            if 0 < _effective_share(log_joint) < MOVE_BELOW:
                rng = stream(self._seed, earlier.trials, stage)
                cloud, old, new = self._moved(
                    cloud, log_joint, old, new, earlier, data, reached, rng
                )
                log_joint = np.full(len(old), log_sum_exp(log_joint) - np.log(len(old)))
            stage += 1
        return ParticlePosterior(cloud, log_joint, self._seed, (earlier, data), old + new)

    def _moved(
        self,
        cloud: _Cloud,
        log_joint: Array,
        old: Array,
        new: Array,
        earlier: Observations,
        data: Observations,
        power: float,
        rng: np.random.Generator,
    ) -> tuple[_Cloud, Array, Array]:
        """Resamples, then walks under prior × old likelihood × new likelihood ** power."""
        count = len(old)
        cumulative = normalise(log_joint).cumsum()
        comb = (rng.random() + np.arange(count)) / count
        chosen = np.searchsorted(cumulative, comb * cumulative[-1])
        # In logit coordinates no proposal falls outside the bounds.
        place = logit(np.clip(cloud.unit[chosen], 1e-12, 1 - 1e-12))
        old, new = old[chosen], new[chosen]
        target = self._log_prior(expit(place)) + old + power * new
        for move in range(_MOVES):
            proposal, correction = (_walk if move % 3 == 1 else _jump)(place, rng)
            points = self.model.at(unit := expit(proposal))
            old_there = self.model.log_likelihood(earlier, points)
            new_there = self.model.log_likelihood(data, points)
            target_there = self._log_prior(unit) + old_there + power * new_there
            accept = target_there + correction + rng.exponential(size=count) > target
            place[accept], target[accept] = proposal[accept], target_there[accept]
            old[accept], new[accept] = old_there[accept], new_there[accept]
        return _Cloud(self.model, cloud.candidates, expit(place)), old, new

    def _log_prior(self, unit: Array) -> Array:
        """Give the density in logit coordinates."""
        return np.asarray(self.model.log_prior(unit) + sum(log(unit * (1 - unit)).T))


def _effective_share(log_weights: Array) -> float:
    weights = normalise(log_weights)
    return float(1 / (len(weights) * (weights @ weights))) if weights.any() else 0.0


def _longest_step(log_joint: Array, log_likelihood: Array, most: float) -> float:
    """The largest power of the likelihood, up to `most`, that leaves enough particles counting."""
    step = most
    while step > most * 1e-12:
        if not 0 < _effective_share(log_joint + step * log_likelihood) < _TEMPER_BELOW:
            break
        step *= 0.8
    return step


def _jump(place: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Fresh draws from a Student distribution fitted to the cloud, with the Hastings correction."""
    count, dimensions = place.shape
    mean = place.mean(axis=0)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(place.T)) + 1e-12 * np.eye(dimensions))
    there = rng.standard_normal(place.shape) / np.sqrt(rng.chisquare(_TAILS, (count, 1)) / _TAILS)
    here = (place - mean) @ np.linalg.inv(root).T

    def log_density(z: Array) -> Array:
        return np.asarray(
            -(_TAILS + dimensions) / 2 * np.log1p(np.einsum("ij,ij->i", z, z) / _TAILS)
        )

    return mean + there @ root.T, log_density(here) - log_density(there)


def _walk(place: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Steps along differences between particles, which suit ridges that _jump fits badly."""
    count, dimensions = place.shape
    difference = place[rng.permutation(count)] - place[rng.permutation(count)]
    size = rng.uniform(0.3, 1.2, (count, 1)) * 2.38 / np.sqrt(2 * dimensions)
    return place + size * difference + 1e-4 * rng.standard_normal(place.shape), np.zeros(count)
