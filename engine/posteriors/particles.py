"""A posterior on particles: sequential Monte Carlo over the model's continuous prior.

New data reweight the particles, in tempered steps where one step would leave too few that count.
When fewer than half count, they are resampled and moved by Metropolis steps. Every random number
comes from the seed and the trial count, so a replay arrives at the very same particles.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from typing_extensions import override

from engine.arrays import Array, log, log_sum_exp, normalise, stream
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior, effective_share
from engine.posteriors.table import LinearFactors, PredictionTable

MAX_CELLS = 100_000_000  # particles times candidate stimuli
MOVE_BELOW = 0.5  # effective share of the particles
_KEPT_CELLS = 1_000_000  # a larger float64 table takes memory, and is mostly never read
_TEMPER_BELOW = 0.3
_MOVES = 6
_TAILS = 7  # degrees of freedom of the Student proposal
_GROUP_SIZE = 30  # particles that stand for one value of psi-marginal's targets


class _ParticleTable(PredictionTable):
    """The particles' places, which outlast many reweightings, and their predictions."""

    def __init__(self, model: Model, candidates: Candidates, unit: Array) -> None:
        super().__init__(model, candidates, model.at(unit), LinearFactors.none(model.outcomes))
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


@dataclass(frozen=True)
class _Likelihoods:
    """Each particle's log likelihood for the earlier trials, and for those being learnt."""

    earlier: Array
    new: Array

    def tempered(self, power: float) -> Array:
        return self.earlier + power * self.new


class ParticlePosterior(Posterior):
    """Weighted particles, with the trials that they need in order to move. Start from `prior`.

    Attributes:
        table: The predictions at the particles' present places.
    """

    def __init__(
        self,
        table: _ParticleTable,
        log_joint: Array,
        seed: int,
        data: tuple[Observations, ...],
        log_likelihood: Array,
    ) -> None:
        super().__init__(table.model, table.points, log_joint)
        self.table = table
        self._seed = seed
        self._data = data
        self._log_likelihood = log_likelihood

    @classmethod
    def prior(
        cls, model: Model, candidates: Candidates, count: int, seed: int
    ) -> "ParticlePosterior":
        """Spread particles evenly over a model's continuous prior.

        Args:
            model: A model with one or more free parameters.
            candidates: The stimuli for which it will predict.
            count: The number of particles.
            seed: Fixes their places and all their later moves.
        """
        from scipy.stats import qmc  # slow to import, and only particles need it

        rng = stream(seed)
        unit = qmc.Halton(len(model.free), seed=rng).random(count)
        shares = [share for share, _ in model.prior_components]
        component = rng.choice(len(shares), count, p=shares)
        for index, (_, parameters) in enumerate(model.prior_components):
            rows = component == index
            for column, parameter in enumerate(parameters):
                unit[rows, column] = parameter.quantile(unit[rows, column])
        table = _ParticleTable(model, candidates, unit)
        return cls(table, np.full(count, -np.log(count)), seed, (), np.zeros(count))

    def reweighted(self, data: Observations, log_joint: Array) -> "ParticlePosterior":
        """Give the same particles after trials that have brought their weights to `log_joint`."""
        possible = log_joint > -np.inf
        gained = np.subtract(log_joint, self.log_joint, out=log_joint.copy(), where=possible)
        return ParticlePosterior(
            self.table, log_joint, self._seed, (*self._data, data), self._log_likelihood + gained
        )

    @override
    def after(self, data: Observations) -> "ParticlePosterior":
        table = self.table
        log_joint = self.log_joint
        logs = _Likelihoods(self._log_likelihood, self.model.log_likelihood(data, table.points))
        if not 0 < effective_share(log_joint + logs.new) < MOVE_BELOW:
            return self.reweighted(data, log_joint + logs.new)
        earlier = Observations.joined(self._data) if self._data else data.select(slice(0))
        count = len(log_joint)
        power = 0.0  # to which the new trials' likelihood has been raised so far
        stage = 0
        while power < 1:
            step = _longest_step(log_joint, logs.new, 1 - power)
            log_joint = log_joint + step * logs.new
            power = 1.0 if step == 1 - power else power + step
            if 0 < effective_share(log_joint) < MOVE_BELOW:
                rng = stream(self._seed, earlier.trials, stage)
                kept = _resample(log_joint, rng)
                logs = _Likelihoods(logs.earlier[kept], logs.new[kept])
                unit, logs = self._moved(table.unit[kept], logs, earlier, data, power, rng)
                table = _ParticleTable(self.model, table.candidates, unit)
                log_joint = np.full(count, log_sum_exp(log_joint) - np.log(count))
            stage += 1
        return ParticlePosterior(table, log_joint, self._seed, (earlier, data), logs.tempered(1))

    def _moved(
        self,
        unit: Array,
        logs: _Likelihoods,
        earlier: Observations,
        new: Observations,
        power: float,
        rng: np.random.Generator,
    ) -> tuple[Array, _Likelihoods]:
        """Take Metropolis steps under prior × earlier likelihood × new likelihood ** power."""
        # In logit coordinates no proposal falls outside the bounds.
        place = logit(np.clip(unit, 1e-12, 1 - 1e-12))
        target = self._log_prior(expit(place)) + logs.tempered(power)
        for move in range(_MOVES):
            propose = _walk if move % 3 == 1 else _jump
            proposal, correction = propose(place, rng)
            unit = expit(proposal)
            points = self.model.at(unit)
            proposed_logs = _Likelihoods(
                self.model.log_likelihood(earlier, points), self.model.log_likelihood(new, points)
            )
            proposed_target = self._log_prior(unit) + proposed_logs.tempered(power)
            accept = proposed_target + correction + rng.exponential(size=len(place)) > target
            place[accept] = proposal[accept]
            target[accept] = proposed_target[accept]
            logs.earlier[accept] = proposed_logs.earlier[accept]
            logs.new[accept] = proposed_logs.new[accept]
        return expit(place), logs

    def _log_prior(self, unit: Array) -> Array:
        """Give the density in logit coordinates."""
        return np.asarray(self.model.log_prior(unit) + sum(log(unit * (1 - unit)).T))


def _resample(log_weights: Array, rng: np.random.Generator) -> Array:
    """Give the indices of the particles that systematic resampling keeps."""
    cumulative = normalise(log_weights).cumsum()
    comb = (rng.random() + np.arange(len(cumulative))) / len(cumulative)
    return np.asarray(np.searchsorted(cumulative, comb * cumulative[-1]))


def _longest_step(log_joint: Array, log_likelihood: Array, most: float) -> float:
    """Find the largest power of the likelihood, up to `most`, that leaves enough particles."""
    step = most
    while step > most * 1e-12:
        if not 0 < effective_share(log_joint + step * log_likelihood) < _TEMPER_BELOW:
            break
        step *= 0.8
    return step


def _jump(place: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw afresh from a Student distribution fitted to the particles; give Hastings's term too."""
    count, dimensions = place.shape
    mean = place.mean(axis=0)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(place.T)) + 1e-12 * np.eye(dimensions))
    proposed = rng.standard_normal(place.shape) / np.sqrt(
        rng.chisquare(_TAILS, (count, 1)) / _TAILS
    )
    present = (place - mean) @ np.linalg.inv(root).T

    def log_density(z: Array) -> Array:
        return np.asarray(
            -(_TAILS + dimensions) / 2 * np.log1p(np.einsum("ij,ij->i", z, z) / _TAILS)
        )

    return mean + proposed @ root.T, log_density(present) - log_density(proposed)


def _walk(place: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Step along differences between particles, which suit ridges that _jump fits badly."""
    count, dimensions = place.shape
    difference = place[rng.permutation(count)] - place[rng.permutation(count)]
    size = rng.uniform(0.3, 1.2, (count, 1)) * 2.38 / np.sqrt(2 * dimensions)
    return place + size * difference + 1e-4 * rng.standard_normal(place.shape), np.zeros(count)
