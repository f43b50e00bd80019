"""One model's posterior as a track keeps it: weights that the kernel changes in place.

The kernel is a fast path for choices, whose likelihood is an entry of the table of predictions.
Any other trial is learnt from `Model.log_likelihood` itself.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from typing_extensions import override

from engine.arrays import Array, aligned_zeros, chunks, log
from engine.models.likelihoods import Response
from engine.models.observations import Observations
from engine.posteriors.grid import GridPosterior
from engine.posteriors.loading import kernel
from engine.posteriors.particles import MOVE_BELOW, ParticlePosterior
from engine.posteriors.posterior import Posterior, effective_share
from engine.posteriors.table import PredictionTable

PriorPoints = GridPosterior | ParticlePosterior  # what a running posterior starts from
Shown = Mapping[str, float]  # a stimulus, in the terms of `Candidates.columns`

# Weights are linear, and their total is kept between these. That leaves most of float64 below it.
_GREATEST_TOTAL = 1e300
_LEAST_TOTAL = 1e220
# The shares of the weight below which an estimate skips a point.
_ROUGH_CUT = 1e-6
_FINE_CUT = 1e-9
_HUGE_CELLS = 5_000_000  # past this, a compressed table is used alone, which spares memory


class RunningPosterior:
    """Follows a posterior on a grid from trial to trial.

    Attributes:
        model: The model whose posterior it is.
        log_evidence: Cooke Eq. 2, in nats. It is -inf once the data have ruled the model out.
    """

    def __init__(self, prior: PriorPoints) -> None:
        self.model = prior.model
        self.log_evidence = 0.0
        self._restart(prior)

    def _restart(self, start: PriorPoints) -> None:
        self._start = start
        self._table = start.table
        self._snapshot: Posterior | None = start
        self._table_is_built = False  # until a choice needs all of it, trials work out their rows
        self._use(None)

    def _use(self, weights: "_Weights | None") -> None:
        """Take other weights. With None, they are the prior's, and are made when first needed."""
        self._estimators: dict[bool, Callable[[Array], float]] = {}
        vars(self).pop("_weights", None)
        if weights:
            self._weights = weights

    @property
    def posterior(self) -> Posterior:
        """The posterior as it is now. Later trials do not change the result."""
        if self._snapshot is None:
            self._snapshot = Posterior(self.model, self._table.points, self._log_joint())
            if total := self._weights.total:  # which spares it an exponential of every point
                shape = self._snapshot.log_joint.shape
                vars(self._snapshot)["weights"] = self._weights.values.reshape(shape) / total
        return self._snapshot

    def row(self, stimulus: Shown, candidate: int | None) -> Array | None:
        """Give a stimulus's row of the table, for `allows` and `learn`.

        Args:
            stimulus: What was shown.
            candidate: Its row among the candidates, or None if it is off their grid.

        Returns:
            None if the kernel cannot learn from a trial at this stimulus.
        """
        if not self.model.likelihood.discrete:
            return None
        if self._table_is_built and candidate is not None:
            return self._table.exact[candidate]  # type: ignore[no-any-return]
        return self._table.row(stimulus)

    def allows(self, stimulus: Shown, row: Array | None, response: Response) -> bool:
        """Say whether the response has a probability above zero."""
        if row is None:
            return bool(self._log_joint_after(stimulus, response).max() > -np.inf)
        return bool(self._weights.allows(row, response))

    def learn(self, stimulus: Shown, row: Array | None, response: Response) -> None:
        """Update the posterior with a trial (Cooke's step 7)."""
        if row is None:
            self._use(_Weights(self._table, self._log_joint_after(stimulus, response)))
            self.log_evidence = self._weights.log_evidence()
        else:
            self.log_evidence = self._weights.update(row, response)
        self._snapshot = None

    def estimator(self, fine: bool) -> Callable[[Array], float]:
        """Give a function that estimates P(outcome | stimulus) for every candidate, in float32.

        It fills an array of shape (outcomes, candidates), and gives the most by which an estimate
        is off, apart from rounding. It serves until the next trial.

        Args:
            fine: Whether to spend time on a smaller error, as gains about parameters repay.
        """
        if fine not in self._estimators:
            table = self._table
            self._table_is_built = table.keeps_exact
            posterior = (self._weights.scaled, self._weights.mass, table.factors.offset)
            if table.compressed and (not fine or table.exact.size > _HUGE_CELLS):
                estimate = partial(kernel().estimate_compressed, *table.compressed)
            else:
                all_positive = bool(table.factors.scale.min() >= 0)
                cut = _FINE_CUT if fine else _ROUGH_CUT
                estimate = partial(kernel().estimate, table.rough, cut, all_positive)
            self._estimators[fine] = partial(estimate, *posterior)
        return self._estimators[fine]

    def estimate_entropy(self, targets: tuple[str, ...], out: Array) -> float:
        """Estimate the response's entropy given the targets, for every candidate, in float32.

        Args:
            targets: The parameters that are taken as known.
            out: Receives the estimates in nats, of shape (candidates,).

        Returns:
            The most by which an estimate is off, apart from rounding.
        """
        table = self._table
        most = math.log(self.model.outcomes)  # that an entropy can be
        if not all(name in targets for name in table.points):
            members = table.groups(targets).members
            sums = self._sums(targets)
            skipped = kernel().entropy_given(table.rough, sums, members, _FINE_CUT, out)
            return float(skipped) * most
        weights = self._weights
        entropies = table.entropies
        values = weights.values.ravel()
        total = weights.total
        if entropies.mixtures is not None:
            values = np.empty(len(entropies.table))
            kernel().mix_linear(weights.values, total, entropies.mixtures, values)
            total = 1.0
        skipped = kernel().weighted_mean(entropies.table, values, total, _FINE_CUT, out)
        return float(skipped * most + entropies.errors.dot(weights.mass) / weights.total)

    def predict(self, rows: Array, out: Array) -> None:
        """Put the exact P(outcome | stimulus) of some candidates in `out`, (outcomes, rows)."""
        weights = self._weights
        exact, rows = self._table.exact_rows(rows)
        kernel().predict(exact, weights.scaled, weights.mass, self._table.factors.offset, rows, out)

    def information(self, targets: tuple[str, ...], rows: Array) -> Array:
        """Give the exact information about the targets that some candidates offer, in nats."""
        members = self._table.groups(targets).members
        exact, rows = self._table.exact_rows(rows)
        sums = self._sums(targets)
        parts = chunks(len(rows), len(sums) * len(members))  # each row has its own predictions
        gains = [kernel().target_information(exact, sums, members, rows[part]) for part in parts]
        return np.concatenate(gains)

    @cached_property
    def _weights(self) -> "_Weights":
        return _Weights(self._table, self._start.log_joint)

    def _log_joint(self) -> Array:
        return self._weights.log_joint().reshape(self._start.log_joint.shape)

    def _log_joint_after(self, stimulus: Shown, response: Response) -> Array:
        trial = self._observations([(stimulus, response)])
        return np.asarray(self._log_joint() + self.model.log_likelihood(trial, self._table.points))

    def _observations(self, trials: Sequence[tuple[Shown, Response]]) -> Observations:
        names = self._table.candidates.columns
        stimuli = {name: np.array([shown[name] for shown, _ in trials]) for name in names}
        responses = np.array([response for _, response in trials])
        return self.model.likelihood.observations(stimuli, responses)

    def _sums(self, targets: tuple[str, ...]) -> Array:
        weights = self._weights
        factors = self._table.factors
        groups = self._table.groups(targets).linear
        return kernel().sum_linear(  # type: ignore[no-any-return]
            weights.values, weights.total, factors.offset, factors.scale, groups
        )


class RunningParticles(RunningPosterior):
    """Follows particles as it would a grid, until a trial leaves too few and they must move."""

    _start: ParticlePosterior

    @override
    def _restart(self, start: PriorPoints) -> None:
        super()._restart(start)
        self._trials: list[tuple[Shown, Response]] = []  # since the particles last moved

    @override
    def learn(self, stimulus: Shown, row: Array | None, response: Response) -> None:
        if row is None:
            share = effective_share(self._log_joint_after(stimulus, response))
        else:
            share = kernel().effective_share(self._weights.values[0], row, response)
        if not 0 < share < MOVE_BELOW:
            super().learn(stimulus, row, response)
            self._trials.append((stimulus, response))
            return
        before = self._start
        if self._trials:
            before = before.reweighted(self._observations(self._trials), self._log_joint())
        moved = before.after(self._observations([(stimulus, response)]))
        self._restart(moved)
        self.log_evidence = moved.log_evidence


def running_posterior(prior: PriorPoints) -> RunningPosterior:
    """Start to follow a prior that is on a grid or on particles."""
    if isinstance(prior, ParticlePosterior):
        return RunningParticles(prior)
    return RunningPosterior(prior)


class _Weights:
    """The arrays that `kernel.update` describes, and the scale that makes them a log joint."""

    def __init__(self, table: PredictionTable, log_joint: Array) -> None:
        log_joint = log_joint.reshape(table.shape)
        possible = log_joint > -np.inf
        self._factors = table.factors
        self._trials = 0
        self._log_unit = float(log_joint.max()) if possible.any() else 0.0
        self._log_corrections = np.where(possible, log_joint - self._log_unit, 0.0)
        self.values = aligned_zeros(table.shape)
        self.values[possible] = 1
        self.mass = np.empty(table.shape[0])
        self.scaled = aligned_zeros(table.shape[1:]) if len(self.mass) > 1 else self.values[0]
        self._rescale(possible.size)
        arrays = (self.values, self._log_corrections, self.scaled, self.mass)
        factors = (table.factors.offset, table.factors.scale)
        self._update = partial(kernel().update, *arrays, *factors)
        self.allows = partial(kernel().allows, self.values, *factors)

    def log_evidence(self) -> float:
        return self._log_unit + math.log(self.total) if self.total else -math.inf

    def log_joint(self) -> Array:
        return np.asarray(log(self.values) + self._log_corrections + self._log_unit)

    def update(self, row: Array, response: int) -> float:
        """Learn from a trial, and give the log evidence."""
        self._trials += 1
        self.total: float = self._update(row, response, self._trials)
        while 0 < self.total < _LEAST_TOTAL:
            self._rescale(self.total)
        return self.log_evidence()

    def _rescale(self, total: float) -> None:
        log_factor = math.log(_GREATEST_TOTAL) - math.log(total)
        self._log_unit -= log_factor
        scale = self._factors.scale
        self.total = kernel().rescale(
            self.values, self._log_corrections, self.scaled, self.mass, scale, log_factor
        )
