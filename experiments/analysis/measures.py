"""Measures that need no model. They fill the same tables as a model's parameters do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine import Observations
from engine.arrays import Array, stream
from engine.inference.censoring import Estimate, OpenSide, median_and_interval, open_side
from experiments.analysis.rows import Caution, Quantity, SubjectEstimate
from experiments.analysis.splitting import Sample
from experiments.reports.prose import phrases

_JEFFREYS = 0.5  # added to each count, which makes a rate's posterior a beta distribution
_DRAWS = 20_000


@dataclass(frozen=True)
class Measure:
    """A way to sum up a sample's trials.

    Attributes:
        response: The name of the column that says whether a trial's response was 1.
        signals: The names of other columns of 0 and 1 that it needs.
        quantities: What it gives.
        estimate: Gives those for some trials, by name; none if they cannot be had.
        reversed_below: Under this value of its first quantity, the keys may have been reversed.
        needs: What to say if a sample gives no estimate.
        method: Its paragraph of the Methods text.
    """

    response: str
    signals: Sequence[str]
    quantities: Sequence[Quantity]
    estimate: Callable[[Observations], dict[str, Estimate]]
    reversed_below: float
    needs: str
    method: str

    def estimates(self, sample: Sample, counted: bool) -> list[SubjectEstimate]:
        """Give one sample's rows of the table `estimates`."""
        trials = sample.data.trials
        return [
            SubjectEstimate(sample.subject, sample.cell, "", name, *estimate, trials, counted)
            for name, estimate in (self.estimate(sample.data) if trials else {}).items()
        ]

    def cautions(self, estimates: Sequence[SubjectEstimate]) -> list[Caution]:
        """Name each estimate that is surely below chance, in a cell where most are above it."""
        cells: dict[tuple[str, ...], list[SubjectEstimate]] = {}
        for row in estimates:
            if row.counted and row.name == self.quantities[0].name:
                cells.setdefault(tuple(row.cell.values()), []).append(row)
        warning = phrases("cautions").reversed(self.quantities[0], self.reversed_below)
        chance = self.reversed_below
        cautions = []
        for rows in cells.values():
            lead = np.median([row.estimate for row in rows]) - chance
            # With the keys reversed, a typical subject would be as far below chance.
            cautions += [
                Caution(row.subject, row.cell, warning, biases=True)
                for row in rows
                if lead > 0 and row.high < chance and row.estimate < chance - lead / 2
            ]
        return cautions


def _accuracy(data: Observations) -> dict[str, Estimate]:
    wrong, right = data.counts.sum(axis=0)
    low, high = special.betaincinv(right + _JEFFREYS, wrong + _JEFFREYS, [0.025, 0.975])
    # A perfect score must have 1 within its interval (Brown et al. 2001).
    ends = (low if right else 0.0, high if wrong else 1.0)
    # Near ceiling a posterior median would grow with the number of trials, and make false effects.
    observed = right / (right + wrong)
    return {"accuracy": Estimate(observed, *ends, observed)}


def _d_prime(data: Observations) -> dict[str, Estimate]:
    signal = data.stimuli["signal"] == 1
    # Of shape (signal present or absent, said no or yes).
    counts = np.array([data.counts[signal].sum(axis=0), data.counts[~signal].sum(axis=0)])
    if not counts.any(axis=1).all():
        return {}
    rng = stream(0)
    rates = rng.beta(counts[:, 1] + _JEFFREYS, counts[:, 0] + _JEFFREYS, (_DRAWS, 2))
    observed = special.ndtri(counts[:, 1] / counts.sum(axis=1))

    def estimate(weights: Array) -> Estimate:
        # A rate of 0 or 1 has an infinite z, so the data bound the sum from one side only.
        terms = weights * observed
        side: OpenSide = open_side(below=-np.inf in terms, above=np.inf in terms)
        median, low, high = median_and_interval(special.ndtri(rates) @ weights).tolist()
        return Estimate(median, low, high, np.nan if side == "both" else terms.sum(), side)

    return {"d_prime": estimate(np.array([1, -1])), "criterion": estimate(np.array([-0.5, -0.5]))}


MEASURES: Mapping[str, Measure] = {
    "accuracy": Measure(
        response="correct",
        signals=(),
        quantities=[Quantity("accuracy", "proportion correct", is_proportion=True)],
        estimate=_accuracy,
        reversed_below=0.5,
        needs="there are no usable trials",
        method="Each proportion correct is the observed one, with a 95% credible interval under "
        "the Jeffreys prior (Brown et al., 2001).",
    ),
    "d_prime": Measure(
        response="response",
        signals=("signal",),
        quantities=[Quantity("d_prime", "d′"), Quantity("criterion", "criterion")],
        estimate=_d_prime,
        reversed_below=0,
        needs="d′ needs trials with the signal and trials without it",
        method="Sensitivity was d′ = z(H) − z(F), and the criterion was c = −(z(H) + z(F)) / 2, "
        "where H and F are the rates of hits and false alarms (Macmillan & Creelman, 2005). Each "
        "estimate is the median of its posterior under Jeffreys priors on the two rates, with a "
        "95% credible interval. A rate of 0 or 1 made an estimate censored.",
    ),
}
