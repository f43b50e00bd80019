"""One model's posterior as a track keeps it: weights that the kernel changes in place."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from typing_extensions import override

from engine.arrays import Array, aligned_zeros, entropy, log
from engine.models.observations import Observations
from engine.posteriors.grid import GridPosterior
from engine.posteriors.loading import kernel
from engine.posteriors.particles import MOVE_BELOW, ParticlePosterior
from engine.posteriors.posterior import Posterior
from engine.posteriors.table import Table

Prior = GridPosterior | ParticlePosterior
Shown = Mapping[str, float]  # a stimulus, in the terms of `Candidates.columns`

# Weights are linear, and their total is kept between these. That leaves most of float64 below it.
_GREATEST_TOTAL, _LEAST_TOTAL = 1e300, 1e220
_ROUGH_CUT = 1e-8  # above this, skipping points costs more accuracy than a compressed table does
_CANCELLING = 1e-4  # nats; a smaller difference of two entropies is too rough to settle a tie
_ENTROPY_ROWS = 64  # more contenders than this are valued without a row of entropies each
_HUGE_CELLS = 5_000_000  # past this, a compressed table is the only screen, which spares memory


class RunningPosterior:
    """Follows a grid from trial to trial.

    Attributes:
        log_evidence: Cooke Eq. 2; -inf once the data have ruled the model out.
    """

    def __init__(self, prior: Prior) -> None:
        self.model, self.log_evidence = prior.model, 0.0
        self._restart(prior)

    def _restart(self, start: Prior) -> None:
        self._start, self._table = start, start.table
        self._snapshot: Posterior | None = start
        self._unsigned = self._table.factors.scale.min() >= 0
        self._screened = False  # if so, the whole table exists, and trials can read from it
        vars(self).pop("_weights", None)

    @property
    def posterior(self) -> Posterior:
        """As it is now. Later trials do not change the result."""
        if self._snapshot is None:
            self._snapshot = Posterior(self.model, self._table.points, self._log_joint())
            if total := self._weights.total:  # which spares it an exponential of every point
                shape = self._snapshot.log_joint.shape
                vars(self._snapshot)["weights"] = self._weights.values.reshape(shape) / total
        return self._snapshot

    def row(self, stimulus: Shown, candidate: int | None) -> Array | None:
        """Give a stimulus's row of the table, for `allows` and `learn`."""
        if self._screened and candidate is not None:
            return self._table.exact[candidate]  # type: ignore[no-any-return]
        return self._table.row(stimulus)

    def allows(self, stimulus: Shown, row: Array | None, response: int) -> bool:
        """Say whether the response has a probability above zero."""
        weights, factors = self._weights, self._table.factors
        if row is None:
            return bool((weights.values * self._table.at(stimulus)[response]).any())
        return bool(kernel().allows(weights.values, factors.offset, factors.scale, row, response))

    def learn(self, stimulus: Shown, row: Array | None, response: int) -> None:
        """Take in a trial (Cooke's step 7)."""
        if row is None:
            likelihood = log(self._table.at(stimulus)[response])
            self._weights = _Weights(self._table, self._weights.log_joint() + likelihood)
        else:
            self._weights.update(row, response)
        self.log_evidence, self._snapshot = self._weights.log_evidence, None

    def screen_predictions(self, cut: float, exacting: bool, out: Array) -> float:
        """Put rough predictions in `out`, (outcomes, stimuli), and give their greatest error.

        Args:
            cut: The share of the weight below which a point is skipped.
            exacting: Whether parameters are at stake, for which no compressed table will do.
            out: Of shape (outcomes, stimuli).
        """
        weights, table, later = self._weights, self._table, out[1:].ravel()
        compressed, extra = None if exacting else table.compressed, 0.0
        screen = None if compressed and table.exact.size > _HUGE_CELLS else table.screen
        if compressed and (screen is None or cut > _ROUGH_CUT):
            error = compressed.mean(weights.scaled, weights.total, later)
        else:
            error = kernel().screen_mean(screen, weights.scaled, weights.total, cut, later)
            if self._unsigned:  # a half for each skipped point is off by a half at most
                error = extra = error / 2
        kernel().add_offsets(weights.mass, table.factors.offset, extra, out)
        self._screened = table.keeps_exact
        return float(error)

    def screen_entropy(self, targets: tuple[str, ...], cut: float, out: Array) -> float:
        """Put the response's rough entropy given the targets in `out`; give its greatest error."""
        weights, table = self._weights, self._table
        if all(name in targets for name in table.points):
            flat = weights.values.ravel()
            skipped = kernel().screen_mean(table.entropies, flat, weights.total, cut, out)
        else:
            screen, members = table.screen, table.groups(targets).members
            skipped = kernel().screen_entropy(screen, self._sums(targets), members, cut, out)
        return float(skipped) * math.log(self.model.outcomes)

    def predict(self, rows: Array, out: Array) -> None:
        """Put P(outcome | stimulus) for some candidates in `out`, (outcomes, rows), in float64."""
        weights, table = self._weights, self._table
        exact, rows = table.exact_rows(rows)
        kernel().predict(exact, weights.scaled, weights.mass, table.factors.offset, rows, out)

    def information(self, targets: tuple[str, ...], rows: Array) -> Array:
        """Give what some candidates should tell about the targets, in nats, in float64."""
        weights, table = self._weights, self._table
        if len(rows) <= _ENTROPY_ROWS and all(name in targets for name in table.points):
            self.predict(rows, predictions := np.empty((self.model.outcomes, len(rows))))
            remaining = [table.entropy_row(row) @ weights.values.ravel() for row in rows.tolist()]
            gains = entropy(predictions.clip(0, 1)) - np.array(remaining) / weights.total
            if gains.max() > _CANCELLING:
                return np.asarray(gains)
        members, (exact, rows) = table.groups(targets).members, table.exact_rows(rows)
        return np.asarray(kernel().target_information(exact, self._sums(targets), members, rows))

    @cached_property
    def _weights(self) -> "_Weights":
        return _Weights(self._table, self._start.log_joint)

    def _log_joint(self) -> Array:
        return self._weights.log_joint().reshape(self._start.log_joint.shape)

    def _sums(self, targets: tuple[str, ...]) -> Array:
        weights, factors = self._weights, self._table.factors
        groups = self._table.groups(targets).linear
        return kernel().sum_linear(  # type: ignore[no-any-return]
            weights.values, weights.total, factors.offset, factors.scale, groups
        )


class RunningParticles(RunningPosterior):
    """Follows particles as it would a grid, until a trial leaves too few and they must move."""

    _start: ParticlePosterior

    @override
    def _restart(self, start: Prior) -> None:
        super()._restart(start)
        self._trials: list[tuple[Shown, int]] = []  # since the particles last moved

    @override
    def learn(self, stimulus: Shown, row: Array | None, response: int) -> None:
        if kernel().effective_share(self._weights.values[0], row, response) >= MOVE_BELOW:
            super().learn(stimulus, row, response)
            self._trials.append((stimulus, response))
            return
        before = self._start.reweighted(self._observations(self._trials), self._log_joint())
        self._restart(moved := before.after(self._observations([(stimulus, response)])))
        self.log_evidence = moved.log_evidence

    def _observations(self, trials: list[tuple[Shown, int]]) -> Observations:
        names = self._table.candidates.columns
        stimuli = {name: np.array([shown[name] for shown, _ in trials]) for name in names}
        responses = np.array([response for _, response in trials])
        return Observations.from_trials(stimuli, responses, self.model.outcomes)


def follow(prior: Prior) -> RunningPosterior:
    """Start to follow a grid's or particles' prior."""
    return (RunningParticles if isinstance(prior, ParticlePosterior) else RunningPosterior)(prior)


class _Weights:
    """The arrays that `kernel.update` describes, and the scale that makes them a log joint."""

    def __init__(self, table: Table, log_joint: Array) -> None:
        self._factors = table.factors
        alive = log_joint.reshape(table.shape) > -np.inf
        peak = float(log_joint.max()) if alive.any() else 0.0
        self.values = aligned_zeros(table.shape)
        self.values[:] = alive
        self._owed = np.where(alive, log_joint.reshape(table.shape) - peak, 0.0)
        self.mass, self.scaled = np.empty(table.shape[0]), aligned_zeros(table.shape[1:])
        self._log_unit, self._trials = peak, 0
        self._rescale(alive.size)

    @property
    def log_evidence(self) -> float:
        return self._log_unit + math.log(self.total) if self.total else -math.inf

    def log_joint(self) -> Array:
        return np.asarray(log(self.values) + self._owed + self._log_unit)

    def update(self, row: Array, response: int) -> None:
        offset, scale = self._factors.offset, self._factors.scale
        self._trials += 1
        self.total: float = kernel().update(
            self.values,
            self._owed,
            self.scaled,
            self.mass,
            offset,
            scale,
            row,
            response,
            self._trials,
        )
        if 0 < self.total < _LEAST_TOTAL:
            self._rescale(self.total)

    def _rescale(self, total: float) -> None:
        log_factor = math.log(_GREATEST_TOTAL) - math.log(total)
        self._log_unit -= log_factor
        self.total = kernel().rescale(
            self.values, self._owed, self.scaled, self.mass, self._factors.scale, log_factor
        )
