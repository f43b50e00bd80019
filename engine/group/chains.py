"""The Markov chains of the hierarchical model: Metropolis within Gibbs.

A user's model has no gradient, which rules out Hamiltonian samplers, and ensemble samplers fail at
hundreds of dimensions. Here all subjects and chains move at once. Moves that hold the random
effects fixed alternate with moves that hold the parameters fixed (Yu & Meng 2011), so the chains
mix whether subjects are alike or not. An *individual* is one subject in one condition.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads scipy.sparse, which is slow, on first use

from engine.arrays import Array
from engine.models.model import Model
from engine.models.observations import Observations

_CHAINS = (4, 16)  # least and most; small data sets get more, since those cost little
_CELLS = 20_000  # chains times stimuli, within those limits
_WIDEST = 0.3  # the SD of subjects who fill the bounds evenly
_ACCEPTED = 0.3  # the share of moves that the warm-up aims at
_OWNER = "whose trial"  # no name in a config has a space


@dataclass(frozen=True)
class SubjectTrials:
    """One subject's trials in one condition.

    Attributes:
        subject: The subject's number, counted from 0 with no gaps.
        condition: The condition's number, counted in the same way.
        data: The trials.
        draws: Posterior draws given these alone, (draws, free). They only guide the sampler.
        variance_ratio: How many times as much the counts vary as binomial ones.
    """

    subject: int
    condition: int
    data: Observations
    draws: Array
    variance_ratio: float = 1.0


class _Blocks:
    """A partition of the individuals, or of anything else, into blocks that move independently."""

    def __init__(self, index: Array) -> None:
        self.index = index
        self.sizes = np.bincount(index)
        self._order = index.argsort(kind="stable")
        self._starts = self.sizes.cumsum() - self.sizes

    def sums(self, values: Array) -> Array:
        """Sum values, (chains, individuals, ...), over each block: (chains, blocks, ...)."""
        return np.add.reduceat(values[:, self._order], self._starts, axis=1)


class _JointLikelihood:
    """The likelihood of everyone's trials at once. Overdispersed trials count for less."""

    def __init__(self, model: Model, individuals: Sequence[SubjectTrials], chains: int) -> None:
        self._model = model
        weighted = [replace(m.data, counts=m.data.counts / m.variance_ratio) for m in individuals]
        data = Observations.stacked(weighted)
        owner = np.repeat(np.arange(len(individuals)), [len(one.data) for one in individuals])
        # As the last dimension, the owner keeps each one's rows together when they are arranged.
        data = model.likelihood.arranged(replace(data, stimuli={**data.stimuli, _OWNER: owner}))
        self._parts = []
        for part in data.in_chunks(8 * chains):
            owner = part.stimuli[_OWNER]
            owners, first_terms = np.unique(owner[part.terms.rows], return_index=True)
            self._parts.append((part, owner, owners, first_terms))

    def __call__(self, unit: Array) -> Array:
        """Give each one's log likelihood, from parameters of shape (chains, individuals, free)."""
        chains, individuals, free = unit.shape
        values = self._model.at(np.clip(unit, 0, 1).reshape(-1, free))
        total = np.zeros((chains, individuals))
        for part, owner, owners, first_terms in self._parts:
            points = {
                k: v.reshape(chains, individuals).take(owner, axis=1) for k, v in values.items()
            }
            distribution = self._model.distribution(part.stimuli, points)
            logs = self._model.likelihood.finite_log_densities(distribution, part)
            total[:, owners] += np.add.reduceat(logs * part.terms.counts, first_terms, axis=1)
        return total


class _Level:
    """Normal random effects, one for each block, and their SD. The first axis is the chain.

    Args:
        blocks: Who shares an effect.
        effects: Their first values, (chains, blocks, free).
        precisions: Of each block's parameters, given its own trials: (blocks, free, free).
        used: Which parameters have effects at this level, (free,).
    """

    def __init__(self, blocks: _Blocks, effects: Array, precisions: Array, used: Array) -> None:
        self.blocks = blocks
        self.effects = effects * used
        self.used = used
        self.roots = _roots(precisions, used)
        self.pooled_root = _roots(precisions.sum(axis=0), used)
        self.errors = (self.roots**2).sum(axis=-1) + ~used  # variances, (blocks, free)
        self._typical_error = np.median(self.errors, axis=0) / 10
        self.sd = np.clip(self.effects.std(axis=1, keepdims=True), 1e-3, 0.9)

    def log_density(self, effects: Array) -> Array:
        """Give each block's log density, (chains, blocks), but for what depends on the SD alone."""
        return np.asarray(-((effects / self.sd) ** 2).sum(axis=-1) / 2)

    def log_sd_prior(self, sd: Array) -> Array:
        """Give the log prior of an SD, up to a constant."""
        return np.asarray(-(np.log(sd**2 + self._typical_error) + (sd / _WIDEST) ** 2) / 2)

    def redraw_sd(self, rng: np.random.Generator) -> None:
        """Propose from the posterior under a prior of 1 / s, and correct for the true prior."""
        squares = (self.effects**2).sum(axis=1, keepdims=True) + 1e-300
        sd = np.sqrt(squares / rng.chisquare(self.effects.shape[1], squares.shape))
        gain = self.log_sd_prior(sd) - self.log_sd_prior(self.sd) + np.log(sd / self.sd)
        self.sd = np.where(_accepted(gain, rng) & self.used, sd, self.sd)


class Chains:
    """The sampler's state. The first axis of each array is the chain."""

    def __init__(
        self,
        model: Model,
        individuals: Sequence[SubjectTrials],
        shared: Collection[str],
        rng: np.random.Generator,
    ) -> None:
        self._model = model
        self._rng = rng
        count = int(np.clip(_CELLS / sum(len(one.data) for one in individuals), *_CHAINS))
        self._likelihood = _JointLikelihood(model, individuals, count)
        subject, condition = np.array([(m.subject, m.condition) for m in individuals]).T
        self._conditions = _Blocks(condition)
        subjects = _Blocks(subject)
        self._subject_groups, self._condition_groups = _linked(subject, condition)
        self._groups = _Blocks(self._subject_groups.index[subject])
        self._varies = np.array([p.name not in shared for p in model.free]) & (
            subjects.sizes.max() > 1
        )
        everything = np.ones(len(model.free), bool)
        precisions = np.array([_precision(m.draws) for m in individuals])
        start = np.stack([rng.choice(m.draws, count) for m in individuals], axis=1)
        apart, together = (
            b.sums(start) / b.sizes[:, None] for b in (self._conditions, self._groups)
        )
        self._means = np.where(self._varies, apart, together[:, self._condition_groups.index])
        rest = start - self._means[:, condition]
        by_subject = subjects.sums(rest) / subjects.sizes[:, None]
        self._levels = [
            _Level(subjects, by_subject, subjects.sums(precisions[None])[0], everything)
        ]
        if self._varies.any():
            cells = _Blocks(np.arange(len(individuals)))
            self._levels.append(
                _Level(cells, rest - by_subject[:, subject], precisions, self._varies)
            )
        self._mean_roots = [
            _roots(blocks.sums(precisions[None])[0], used)
            for blocks, used in ((self._groups, everything), (self._conditions, self._varies))
        ]
        self._log_likelihoods = self._likelihood(self._parameters())
        self._steps: dict[tuple[str, int], float] = {}
        self._adapt = 0.0

    def snapshot(self) -> tuple[Array, Array, Array]:
        """Give the means, the spreads and the individuals' parameters."""
        spreads = np.sqrt(sum(level.used * level.sd[:, 0] ** 2 for level in self._levels))
        return self._means.copy(), spreads, np.clip(self._parameters(), 0, 1)

    def advance(self, adapt: float) -> None:
        """Make every kind of move once. Step sizes are tuned at the rate `adapt`."""
        self._adapt = adapt
        for depth, level in enumerate(self._levels):
            self._move_effects(depth, level)
            self._move_sd(depth, level)
            self._move_means(depth)
        self._recentre()

    def _parameters(self) -> Array:
        effects = sum(level.effects[:, level.blocks.index] for level in self._levels)
        return np.asarray(self._means[:, self._conditions.index] + effects)

    def _log_mean_prior(self, means: Array) -> Array:
        """Give the log prior of means, (chains, conditions, free). A shared one counts once."""
        logs = [p.log_density(means[..., column]) for column, p in enumerate(self._model.free)]
        copies = self._condition_groups.sizes[self._condition_groups.index, None]
        inside = (means >= 0) & (means <= 1)
        logs_inside = np.stack(logs, axis=-1) / np.where(self._varies, 1, copies)
        return np.asarray(np.maximum(np.where(inside, logs_inside, -np.inf), -1e100))

    def _proposal(self, kind: tuple[str, int], roots: Array) -> Array:
        """Normal steps, (chains, blocks, free), from the roots of each block's covariance."""
        noise = self._rng.standard_normal((len(self._means), *roots.shape[:2]))
        return np.asarray(
            self._steps.setdefault(kind, 1.0) * np.einsum("bij,cbj->cbi", roots, noise)
        )

    def _tried(
        self, kind: tuple[str, int], blocks: _Blocks, change: Array, prior_gain: Array
    ) -> Array:
        """Weigh a change to the parameters, and say which blocks take it: (…, 1)."""
        log_likelihoods = self._likelihood(self._parameters() + change)
        taken = _accepted(
            blocks.sums(log_likelihoods - self._log_likelihoods) + prior_gain, self._rng
        )
        self._log_likelihoods = np.where(
            taken[:, blocks.index], log_likelihoods, self._log_likelihoods
        )
        self._steps[kind] *= np.exp(3 * self._adapt * (taken.mean() - _ACCEPTED))
        return np.asarray(taken[..., None])

    def _move_effects(self, depth: int, level: _Level) -> None:
        kind = ("effects", depth)
        old = level.effects
        step = self._proposal(kind, level.roots) * level.sd / np.sqrt(level.sd**2 + level.errors)
        gain = level.log_density(old + step) - level.log_density(old)
        taken = self._tried(kind, level.blocks, step[:, level.blocks.index], gain)
        level.effects = old + taken * step

    def _move_sd(self, depth: int, level: _Level) -> None:
        kind = ("sd", depth)
        everyone = _Blocks(np.zeros_like(level.blocks.index))
        sd = level.sd + self._proposal(kind, level.pooled_root[None])  # a negative one mirrors
        step = level.effects * (sd / level.sd - 1)
        gain = (level.log_sd_prior(sd) - level.log_sd_prior(level.sd)).sum(axis=-1)
        taken = self._tried(kind, everyone, step[:, level.blocks.index], gain)
        level.effects = level.effects + taken * step
        level.sd = np.where(taken, np.abs(sd), level.sd)

    def _move_means(self, depth: int) -> None:
        """Move the means of whole groups at depth 0, and of single conditions at depth 1."""
        kind = ("means", depth)
        blocks = self._conditions if depth else self._groups
        over = _Blocks(np.arange(self._means.shape[1])) if depth else self._condition_groups
        step = self._proposal(kind, self._mean_roots[depth])[:, over.index]
        gain = self._log_mean_prior(self._means + step) - self._log_mean_prior(self._means)
        taken = self._tried(
            kind, blocks, step[:, self._conditions.index], over.sums(gain.sum(axis=-1))
        )
        self._means += taken[:, over.index] * step

    def _recentre(self) -> None:
        """Take Gibbs steps that leave every parameter as it is, and so cost no likelihood."""
        rng = self._rng
        subjects = self._levels[0]
        self._shift_means(subjects, self._subject_groups, self._condition_groups)
        for cells in self._levels[1:]:
            self._shift_means(cells, self._conditions, _Blocks(np.arange(self._means.shape[1])))
            blocks = subjects.blocks
            precision = blocks.sizes[:, None] / cells.sd**2 + 1 / subjects.sd**2
            pull = blocks.sums(cells.effects) / cells.sd**2 - subjects.effects / subjects.sd**2
            step = cells.used * rng.normal(pull / precision, precision**-0.5)
            subjects.effects = subjects.effects + step
            cells.effects = cells.effects - step[:, blocks.index]
        for level in self._levels:
            level.redraw_sd(rng)

    def _shift_means(self, level: _Level, effects: _Blocks, means: _Blocks) -> None:
        """Move some means, and the effects from them the other way."""
        sizes = effects.sizes[:, None]
        step = self._rng.normal(effects.sums(level.effects) / sizes, level.sd / np.sqrt(sizes))
        gain = self._log_mean_prior(self._means + step[:, means.index]) - self._log_mean_prior(
            self._means
        )
        step *= level.used & _accepted(means.sums(gain), self._rng)
        self._means += step[:, means.index]
        level.effects = level.effects - step[:, effects.index]


def _accepted(log_ratio: Array, rng: np.random.Generator) -> Array:
    return np.asarray(log_ratio + rng.exponential(size=log_ratio.shape) > 0)


def _precision(draws: Array) -> Array:
    """Roughly, that of the likelihood behind some draws: theirs, less a flat prior's 12."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(draws.T)))
    return np.asarray(axes * np.maximum(1 / np.maximum(variances, 1e-12) - 12, 1) @ axes.T)


def _roots(precisions: Array, used: Array) -> Array:
    """Roots of the covariances of the used parameters, (…, free, free), with zeros for the rest."""
    both = np.outer(used, used)
    return np.asarray(both * np.linalg.cholesky(np.linalg.inv(precisions * both + np.diag(~used))))


def _linked(subject: Array, condition: Array) -> tuple[_Blocks, _Blocks]:
    """Group the subjects, and the conditions, that are joined by having trials in common."""
    subjects = subject.max() + 1
    nodes = subjects + condition.max() + 1
    links = scipy.sparse.coo_array((subject + 1, (subject, subjects + condition)), (nodes, nodes))
    group = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return _Blocks(group[:subjects]), _Blocks(group[subjects:])
