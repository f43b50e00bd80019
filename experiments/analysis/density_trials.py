"""The trials behind the figures of a density, with the columns by which they can be drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine import Model, Observations
from engine.arrays import Array
from engine.inference.predictive import Prediction, find_target
from engine.models.measured import Continuous
from experiments.analysis.fits import Fits, level_text
from experiments.analysis.observer_fit import SampleFit

_MOST_LEVELS = 12  # a dimension with more is cut into bins
_BINS = 6
_MOST_POINTS = 25  # along a figure's x axis
_LEAST_TRIALS = 15  # in a bin, if there are enough
_STIMULI = 200  # that stand in for all those of a series
_LEAST_STIMULI = 8  # of one fit


@dataclass(frozen=True)
class DensityTrials:
    """Some fits' trials, end to end. Make them with `of`.

    Attributes:
        fits: The study's.
        results: The fits that are drawn.
        data: Their trials.
        owners: Each trial's place among `results`.
        table: Each trial's level of the subject, of each factor and of each dimension, as text.
        levels: Those columns' levels, in order.
        target: The dimension from which responses are measured as errors, if any.
        along: The dimension against which summaries are drawn, if one varies.
    """

    fits: Fits
    results: Sequence[SampleFit]
    data: Observations
    owners: Array
    table: pd.DataFrame
    levels: dict[str, list[str]]
    target: str | None
    along: str | None

    @classmethod
    def of(cls, fits: Fits, results: Sequence[SampleFit]) -> "DensityTrials":
        """Gather the trials of one or more fits."""
        config = fits.config
        data = Observations.stacked([result.sample.data for result in results])
        owners = np.repeat(np.arange(len(results)), [len(r.sample.data) for r in results])
        cells = pd.DataFrame([{"subject": r.sample.subject, **r.sample.cell} for r in results])
        table = cells.iloc[owners].reset_index(drop=True)
        levels = {"subject": list(dict.fromkeys(cells["subject"]))}
        sizes = {name: len(np.unique(data.stimuli[name])) for name in fits.design.used_dimensions}
        varying = [name for name, size in sizes.items() if size > 1]
        numeric = [name for name in varying if name not in config.labels]
        target = find_target(fits.model, _unit(fits.model, results[0]), data, numeric)
        others = sorted(
            (name for name in varying if name != target),
            key=lambda name: (name not in numeric, -sizes[name]),
        )
        along = fits.settings.along if fits.settings.along in varying else [*others, target][0]
        for name in varying:
            is_drawn = name == along or (name != target and sizes[name] <= _MOST_LEVELS)
            if is_drawn and name not in table:
                table[name], levels[name] = _levelled(fits, name, data.stimuli[name])
        levels |= {name: list(fits.layout.levels[name]) for name in cells if name != "subject"}
        return cls(fits, results, data, owners, table, levels, target, along)

    @property
    def period(self) -> float | None:
        """One turn, if the responses lie on a circle."""
        likelihood = self.fits.design.likelihood
        return likelihood.period if isinstance(likelihood, Continuous) else None

    def responses(self, rows: Array) -> Array:
        """Give some trials' responses, (rows, columns); with a target, their errors."""
        assert self.data.responses is not None
        responses = self.data.responses[rows].reshape(len(rows), -1)
        return responses - self.data.stimuli[self.target][rows, None] if self.target else responses

    def predictions(self, model: Model, rows: Array) -> list[Prediction]:
        """Predict some trials, each from its own fit."""
        owners = np.unique(self.owners[rows])
        most = max(_LEAST_STIMULI, _STIMULI // len(owners))
        return [
            Prediction.of(
                model,
                _unit(model, self.results[owner]),
                self.data.select(rows[self.owners[rows] == owner]),
                self.target,
                most,
            )
            for owner in owners
        ]

    def along_x(self, rows: Array) -> list[Array]:
        """Cut some trials into the points of a curve: its levels, or bins if those are thin."""
        values = self.data.stimuli[str(self.along)][rows]
        distinct, index, trials = np.unique(values, return_inverse=True, return_counts=True)
        count = np.clip(len(rows) // _LEAST_TRIALS, 2, _MOST_POINTS)
        if len(distinct) > max(_MOST_LEVELS, count):
            index = _bins(trials, min(count, _MOST_LEVELS))[index]
        return [rows[index == each] for each in np.unique(index)]

    def split(self, rows: Array, name: str | None) -> Iterator[tuple[dict[str, str], Array]]:
        """Yield each level of a column that some trials have, with those trials."""
        if name is None or name not in self.table:
            yield {}, rows
            return
        found = self.table[name].iloc[rows].groupby(self.table[name].to_numpy()[rows]).indices
        yield from (({name: k}, rows[found[k]]) for k in self.levels[name] if k in found)


def _unit(model: Model, result: SampleFit) -> Array:
    return np.asarray(np.median(result.fits[model.name].draws, axis=0))


def _bins(trials: Array, count: int) -> Array:
    """Give each level's bin, from its number of trials, so that the bins are about equally full."""
    return np.asarray((count * (trials.cumsum() - trials / 2) / trials.sum()).astype(int))


def _levelled(fits: Fits, name: str, values: Array) -> tuple[Array, list[str]]:
    """Name each trial's level, or its bin if there are many, and list those names in order."""
    distinct, index, trials = np.unique(values, return_inverse=True, return_counts=True)
    texts = [level_text(fits.config, name, value) for value in distinct.tolist()]
    if len(distinct) > _MOST_LEVELS and name not in fits.config.labels:
        count = np.clip(len(values) // _LEAST_TRIALS, 2, _BINS)
        bins = _bins(trials, count)
        ends = {each: distinct[bins == each][[0, -1]] for each in np.unique(bins)}
        names = {
            k: " to ".join(dict.fromkeys(f"{v:.3g}" for v in both)) for k, both in ends.items()
        }
        texts = [names[each] for each in bins]
    return np.array(texts, object)[index], list(dict.fromkeys(texts))
