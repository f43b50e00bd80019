"""The Markov chains of the hierarchical model: Metropolis within Gibbs.

A user's model has no gradient, which rules out Hamiltonian samplers, and ensemble samplers fail at
hundreds of dimensions. Here all subjects and chains move at once. Moves that hold the departures
fixed alternate with moves that hold the parameters fixed (Yu & Meng 2011), so the chains mix
whether subjects are alike or not.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads scipy.sparse, which is slow, on first use

from engine.arrays import Array, chunks
from engine.models.model import Model
from engine.models.observations import Observations

_CHAINS = (4, 16)  # least and most; small data sets get more, since those cost little
_CELLS = 20_000  # chains times stimuli, within those limits
_WIDEST = 0.3  # the SD of subjects who fill the bounds evenly
_ACCEPTED = 0.3  # the share of moves that the warm-up aims at


@dataclass(frozen=True)
class Member:
    """One subject's trials in one condition.

    Attributes:
        subject: Numbered from 0, with no gaps.
        condition: Likewise.
        data: The trials.
        draws: From the posterior given these alone, (draws, free). They only guide the sampler.
        widening: For the observer's drift.
    """

    subject: int
    condition: int
    data: Observations
    draws: Array
    widening: float = 1.0


class _Blocks:
    """A partition of the members, or of anything else, into blocks that move independently."""

    def __init__(self, index: Array) -> None:
        self.index, self.sizes = index, np.bincount(index)
        self._order = index.argsort(kind="stable")
        self._starts = self.sizes.cumsum() - self.sizes

    def sums(self, values: Array) -> Array:
        """From (chains, members, ...) to (chains, blocks, ...)."""
        return np.add.reduceat(values[:, self._order], self._starts, axis=1)


class _JointLikelihood:
    """The likelihood of every member's trials at once. Overdispersed trials count for less."""

    def __init__(self, model: Model, members: Sequence[Member], chains: int) -> None:
        self._model = model
        weighted = [replace(m.data, counts=m.data.counts / m.widening**2) for m in members]
        data = Observations.stacked(weighted)
        owner = np.repeat(np.arange(len(members)), [len(member.data) for member in members])
        self._parts = []
        for rows in chunks(len(data), 8 * chains):
            part = data.select(rows)
            owners, first_terms = np.unique(owner[rows][part.terms.rows], return_index=True)
            self._parts.append((part, owner[rows], owners, first_terms))

    def __call__(self, unit: Array) -> Array:
        """Give log likelihoods, (chains, members), at parameters, (chains, members, free)."""
        chains, members, free = unit.shape
        values = self._model.at(np.clip(unit, 0, 1).reshape(-1, free))
        total = np.zeros((chains, members))
        for part, owner, owners, first_terms in self._parts:
            points = {k: v.reshape(chains, members).take(owner, axis=1) for k, v in values.items()}
            distribution = self._model.distribution(part.stimuli, points)
            logs = self._model.likelihood.finite_log_densities(distribution, part)
            total[:, owners] += np.add.reduceat(logs * part.terms.counts, first_terms, axis=1)
        return total


class _Level:
    """Normal departures, one for each block of members, and their SD. The first axis is the chain.

    Args:
        blocks: Who shares a departure.
        departures: Their first values, (chains, blocks, free).
        precisions: Of each block's parameters, given its own trials: (blocks, free, free).
        used: Which parameters depart at this level, (free,).
    """

    def __init__(self, blocks: _Blocks, departures: Array, precisions: Array, used: Array) -> None:
        self.blocks, self.departures, self.used = blocks, departures * used, used
        self.roots = _roots(precisions, used)
        self.pooled_root = _roots(precisions.sum(axis=0), used)
        self.errors = (self.roots**2).sum(axis=-1) + ~used  # variances, (blocks, free)
        self._typical_error = np.median(self.errors, axis=0) / 10
        self.sd = np.clip(self.departures.std(axis=1, keepdims=True), 1e-3, 0.9)

    def log_density(self, departures: Array) -> Array:
        """Of each block's departures, up to what depends on the SD alone: (chains, blocks)."""
        return np.asarray(-((departures / self.sd) ** 2).sum(axis=-1) / 2)

    def log_sd_prior(self, sd: Array) -> Array:
        """Up to a constant, in the shape of `sd`."""
        return np.asarray(-(np.log(sd**2 + self._typical_error) + (sd / _WIDEST) ** 2) / 2)

    def redraw_sd(self, rng: np.random.Generator) -> None:
        """Propose from the posterior under a prior of 1 / s, and correct for the true prior."""
        squares = (self.departures**2).sum(axis=1, keepdims=True) + 1e-300
        sd = np.sqrt(squares / rng.chisquare(self.departures.shape[1], squares.shape))
        gain = self.log_sd_prior(sd) - self.log_sd_prior(self.sd) + np.log(sd / self.sd)
        self.sd = np.where(_accepted(gain, rng) & self.used, sd, self.sd)


class Chains:
    """The sampler's state. The first axis of each array is the chain."""

    def __init__(
        self,
        model: Model,
        members: Sequence[Member],
        shared: Collection[str],
        rng: np.random.Generator,
    ) -> None:
        self._model = model
        self._rng = rng
        count = int(np.clip(_CELLS / sum(len(member.data) for member in members), *_CHAINS))
        self._likelihood = _JointLikelihood(model, members, count)
        subject, condition = np.array([(m.subject, m.condition) for m in members]).T
        self._conditions, subjects = _Blocks(condition), _Blocks(subject)
        self._subject_groups, self._condition_groups = _linked(subject, condition)
        self._groups = _Blocks(self._subject_groups.index[subject])
        self._varies = np.array([p.name not in shared for p in model.free]) & (
            subjects.sizes.max() > 1
        )
        draws, everything = [m.draws for m in members], np.ones(len(model.free), bool)
        precisions = np.array([_precision(own) for own in draws])
        start = np.stack([rng.choice(own, count) for own in draws], axis=1)
        apart, together = (
            b.sums(start) / b.sizes[:, None] for b in (self._conditions, self._groups)
        )
        self._means = np.where(self._varies, apart, together[:, self._condition_groups.index])
        rest = start - self._means[:, condition]
        own = subjects.sums(rest) / subjects.sizes[:, None]
        self._levels = [_Level(subjects, own, subjects.sums(precisions[None])[0], everything)]
        if self._varies.any():
            cells = _Blocks(np.arange(len(members)))
            self._levels.append(_Level(cells, rest - own[:, subject], precisions, self._varies))
        self._mean_roots = [
            _roots(blocks.sums(precisions[None])[0], used)
            for blocks, used in ((self._groups, everything), (self._conditions, self._varies))
        ]
        self._heights = self._likelihood(self._parameters())
        self._steps: dict[tuple[str, int], float] = {}
        self._adapt = 0.0

    def snapshot(self) -> tuple[Array, Array, Array]:
        """Give the means, the spreads and the members' parameters."""
        spreads = np.sqrt(sum(level.used * level.sd[:, 0] ** 2 for level in self._levels))
        return self._means.copy(), spreads, np.clip(self._parameters(), 0, 1)

    def advance(self, adapt: float) -> None:
        """Make every kind of move once. Step sizes are tuned at the rate `adapt`."""
        self._adapt = adapt
        for depth, level in enumerate(self._levels):
            self._move_departures(depth, level)
            self._move_sd(depth, level)
            self._move_means(depth)
        self._recentre()

    def _parameters(self) -> Array:
        departures = sum(level.departures[:, level.blocks.index] for level in self._levels)
        return np.asarray(self._means[:, self._conditions.index] + departures)

    def _log_mean_prior(self, means: Array) -> Array:
        """(chains, conditions, free). A shared mean counts once among its conditions."""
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
        """Weigh a change to the members' parameters, and say which blocks take it: (…, 1)."""
        heights = self._likelihood(self._parameters() + change)
        taken = _accepted(blocks.sums(heights - self._heights) + prior_gain, self._rng)
        self._heights = np.where(taken[:, blocks.index], heights, self._heights)
        self._steps[kind] *= np.exp(3 * self._adapt * (taken.mean() - _ACCEPTED))
        return np.asarray(taken[..., None])

    def _move_departures(self, depth: int, level: _Level) -> None:
        kind, old = ("departures", depth), level.departures
        step = self._proposal(kind, level.roots) * level.sd / np.sqrt(level.sd**2 + level.errors)
        gain = level.log_density(old + step) - level.log_density(old)
        taken = self._tried(kind, level.blocks, step[:, level.blocks.index], gain)
        level.departures = old + taken * step

    def _move_sd(self, depth: int, level: _Level) -> None:
        kind, everyone = ("sd", depth), _Blocks(np.zeros_like(level.blocks.index))
        sd = level.sd + self._proposal(kind, level.pooled_root[None])  # a negative one mirrors
        step = level.departures * (sd / level.sd - 1)
        gain = (level.log_sd_prior(sd) - level.log_sd_prior(level.sd)).sum(axis=-1)
        taken = self._tried(kind, everyone, step[:, level.blocks.index], gain)
        level.departures = level.departures + taken * step
        level.sd = np.where(taken, np.abs(sd), level.sd)

    def _move_means(self, depth: int) -> None:
        """Of whole groups at depth 0, and of single conditions at depth 1."""
        kind, each = ("means", depth), _Blocks(np.arange(self._means.shape[1]))
        blocks, over = (self._conditions, each) if depth else (self._groups, self._condition_groups)
        step = self._proposal(kind, self._mean_roots[depth])[:, over.index]
        gain = self._log_mean_prior(self._means + step) - self._log_mean_prior(self._means)
        taken = self._tried(
            kind, blocks, step[:, self._conditions.index], over.sums(gain.sum(axis=-1))
        )
        self._means += taken[:, over.index] * step

    def _recentre(self) -> None:
        """Gibbs steps that leave the members' parameters as they are, and so cost no likelihood."""
        rng, subjects = self._rng, self._levels[0]
        self._shift_means(subjects, self._subject_groups, self._condition_groups)
        for cells in self._levels[1:]:
            self._shift_means(cells, self._conditions, _Blocks(np.arange(self._means.shape[1])))
            blocks = subjects.blocks
            precision = blocks.sizes[:, None] / cells.sd**2 + 1 / subjects.sd**2
            pull = (
                blocks.sums(cells.departures) / cells.sd**2 - subjects.departures / subjects.sd**2
            )
            step = cells.used * rng.normal(pull / precision, precision**-0.5)
            subjects.departures = subjects.departures + step
            cells.departures = cells.departures - step[:, blocks.index]
        for level in self._levels:
            level.redraw_sd(rng)

    def _shift_means(self, level: _Level, departures: _Blocks, means: _Blocks) -> None:
        """Move some means, and the departures from them the other way."""
        sizes = departures.sizes[:, None]
        step = self._rng.normal(
            departures.sums(level.departures) / sizes, level.sd / np.sqrt(sizes)
        )
        gain = self._log_mean_prior(self._means + step[:, means.index]) - self._log_mean_prior(
            self._means
        )
        step *= level.used & _accepted(means.sums(gain), self._rng)
        self._means += step[:, means.index]
        level.departures = level.departures - step[:, departures.index]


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
    subjects, nodes = subject.max() + 1, subject.max() + condition.max() + 2
    links = scipy.sparse.coo_array((subject + 1, (subject, subjects + condition)), (nodes, nodes))
    group = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return _Blocks(group[:subjects]), _Blocks(group[subjects:])
