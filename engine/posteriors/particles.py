"""A posterior on particles: sequential Monte Carlo over the model's continuous prior.

New data reweight the particles, in tempered steps where one step would leave too few that count.
When fewer than half count, they are resampled and moved by Metropolis steps. Every random number
comes from the seed and the trial count, so a replay arrives at the very same particles.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from engine.arrays import (
    Array,
    at_least,
    chunks,
    entropy,
    log,
    log_sum_exp,
    normalise,
    stream,
    take,
)
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior

MAX_CELLS = 100_000_000  # particles times candidate stimuli
_MOVE_BELOW = 0.5  # effective share of the particles
_TEMPER_BELOW = 0.3
_MOVES = 6
_TAILS = 7  # degrees of freedom of the Student proposal
_GROUP_SIZE = 30  # particles that stand for one value of psi-marginal's targets


@dataclass(frozen=True, eq=False)
class _Cloud:
    """The particles' places, which outlast many reweightings, and their prediction tables."""

    model: Model
    candidates: Candidates
    unit: Array  # (particles, free parameters)

    @cached_property
    def points(self) -> dict[str, Array]:
        return self.model.at(self.unit)

    @cached_property
    def table(self) -> Array:
        table = np.empty((self.model.outcomes, len(self.candidates), len(self.unit)), np.float32)
        for rows in chunks(len(self.candidates), 4 * len(self.unit)):
            slab = self.model.table(take(self.candidates.columns, rows), self.points)
            table[:, rows] = slab + 1e-12  # keeps subnormal products out
        return table

    @cached_property
    def entropies(self) -> Array:
        return entropy(self.table)


class ParticlePosterior(Posterior):
    rounding = 0.0  # sampling error dwarfs it, so no choice needs a second look

    def __init__(
        self,
        cloud: _Cloud,
        log_joint: Array,
        seed: int,
        data: tuple[Observations, ...],
        log_likelihood: Array,
    ) -> None:
        self.model, self.points, self.log_joint = cloud.model, cloud.points, log_joint
        self._cloud, self._seed = cloud, seed
        self._data, self._log_likelihood = data, log_likelihood

    @classmethod
    def prior(
        cls, model: Model, candidates: Candidates, count: int, seed: int
    ) -> "ParticlePosterior":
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

    def after_trial(
        self, stimulus: Mapping[str, float], response: int, times: int = 1
    ) -> "ParticlePosterior":
        columns = {name: np.array([value]) for name, value in stimulus.items()}
        return self.after(Observations(columns, times * np.eye(self.model.outcomes)[[response]]))

    def after(self, data: Observations) -> "ParticlePosterior":
        cloud, log_joint, old = self._cloud, self.log_joint, self._log_likelihood
        new = self.model.log_likelihood(data, cloud.points)
        reweighted = ParticlePosterior(
            cloud, log_joint + new, self._seed, (*self._data, data), old + new
        )
        if len(new) * (reweighted.weights @ reweighted.weights) <= 1 / _MOVE_BELOW:
            return reweighted
        earlier = Observations.joined(self._data)
        reached, stage = 0.0, 0
        while reached < 1:
            step = _longest_step(log_joint, new, 1 - reached)
            log_joint = log_joint + step * new
            reached = 1.0 if step == 1 - reached else reached + step
            if 0 < _effective_share(log_joint) < _MOVE_BELOW:
                rng = stream(self._seed, earlier.trials, stage)
                cloud, old, new = self._moved(
                    cloud, log_joint, old, new, earlier, data, reached, rng
                )
                log_joint = np.full(len(old), log_sum_exp(log_joint) - np.log(len(old)))
            stage += 1
        return ParticlePosterior(cloud, log_joint, self._seed, (earlier, data), old + new)

    def predict(self, rows: Array | None = None) -> Array:
        return self._prediction if rows is None else self._prediction[:, rows]

    def information(self, targets: tuple[str, ...], rows: Array | None = None) -> Array:
        columns = [i for i, parameter in enumerate(self.model.free) if parameter.name in targets]
        if len(columns) == len(self.model.free):
            remaining = self._cloud.entropies @ self._table_weights
        else:
            remaining = self._marginal_entropy(columns)
        gain = np.asarray(entropy(self._prediction) - remaining)
        return gain if rows is None else gain[rows]

    @cached_property
    def _table_weights(self) -> Array:
        return (self.weights + 1e-20).astype(np.float32)

    @cached_property
    def _prediction(self) -> Array:
        rest = (self._cloud.table[1:] @ self._table_weights).astype(float)
        return np.vstack([at_least(1 - rest.sum(axis=0), 0), rest])

    def _marginal_entropy(self, columns: list[int]) -> Array:
        """Particles that are close in the targets stand for one value of them."""
        unit = self._cloud.unit
        bins = max(2, round((len(unit) / _GROUP_SIZE) ** (1 / max(1, len(columns)))))
        group = np.zeros(len(unit), int)
        for column in columns:
            group = group * bins + unit[:, column].argsort().argsort() * bins // len(unit)
        membership = (group[:, None] == np.unique(group)) * self._table_weights[:, None]
        mass = membership.sum(axis=0)
        return np.asarray(entropy(self._cloud.table @ (membership / mass)) @ mass)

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
        target = self._log_prior(place) + old + power * new
        for move in range(_MOVES):
            proposal, correction = (_walk if move % 3 == 1 else _jump)(place, rng)
            points = self.model.at(expit(proposal))
            old_there = self.model.log_likelihood(earlier, points)
            new_there = self.model.log_likelihood(data, points)
            target_there = self._log_prior(proposal) + old_there + power * new_there
            accept = target_there + correction + rng.exponential(size=count) > target
            place[accept], target[accept] = proposal[accept], target_there[accept]
            old[accept], new[accept] = old_there[accept], new_there[accept]
        return _Cloud(self.model, cloud.candidates, expit(place)), old, new

    def _log_prior(self, place: Array) -> Array:
        unit = expit(place)
        return np.asarray(self.model.log_prior(unit) + log(unit * (1 - unit)).sum(axis=1))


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
        return np.asarray(-(_TAILS + dimensions) / 2 * np.log1p((z**2).sum(axis=1) / _TAILS))

    return mean + there @ root.T, log_density(here) - log_density(there)


def _walk(place: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Steps along differences between particles, which suit ridges that _jump fits badly."""
    count, dimensions = place.shape
    difference = place[rng.permutation(count)] - place[rng.permutation(count)]
    size = rng.uniform(0.3, 1.2, (count, 1)) * 2.38 / np.sqrt(2 * dimensions)
    return place + size * difference + 1e-4 * rng.standard_normal(place.shape), np.zeros(count)
