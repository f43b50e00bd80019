"""What a fitted density leaves unexplained on each trial, and the trials' scores."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Array
from engine.inference.optimiser import difference_probes
from engine.models.measured import ChoiceAndTime, Measured
from engine.models.model import Model
from engine.models.observations import Observations

_CELLS_A_ROW = 500  # a row's density may have to be integrated


class Residuals(NamedTuple):
    """Each array has an entry for each response, on its last axis.

    Attributes:
        ranks: The share of its distribution that lies below the response. For a choice with its
            time, it is the time's rank among those of that choice. A true model's are uniform.
        choices: The choice less its probability of being 1; None if there is no choice.
        scores: The slope of the log density along each free parameter, (free, responses).
    """

    ranks: Array
    choices: Array | None
    scores: Array

    @classmethod
    def of_runs(cls, model: Model, unit: Array, runs: Observations) -> "Residuals":
        """Work them out for each term of some runs, at unit coordinates of shape (free,)."""
        likelihood = model.likelihood
        assert isinstance(likelihood, Measured)
        probes, step = difference_probes(model, unit[None])
        ranks = []
        choices = []
        scores = []
        for part in runs.in_chunks(max(8 * len(unit), _CELLS_A_ROW // runs.counts.shape[1])):
            assert part.responses is not None
            rows, places, _ = part.terms
            table = model.distribution(part.stimuli, probes).reshape(-1, len(unit) + 1, len(part))
            ranks.append(likelihood.ranks(table[:, 0], part.responses)[rows, places])
            logs = likelihood.finite_log_densities(table, part)
            scores.append((logs[1:] - logs[:1]) / step.T)
            if isinstance(likelihood, ChoiceAndTime):
                ones = likelihood.probabilities(table[:, 0])[1]
                choices.append(part.responses[rows, places, 0] - ones[rows])
        return cls(np.hstack(ranks), np.hstack(choices) if choices else None, np.hstack(scores))

    @classmethod
    def of_trials(cls, model: Model, unit: Array, trials: Observations) -> "Residuals":
        """Work them out for single trials, in their own order."""
        runs, terms = trials.runs
        ranks, choices, scores = cls.of_runs(model, unit, runs)
        return cls(ranks[terms], None if choices is None else choices[terms], scores[:, terms])
