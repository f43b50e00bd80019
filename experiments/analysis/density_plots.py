"""Figures of measured responses against the densities that were fitted to them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from engine import Model
from engine.arrays import Array, wrap
from engine.group.contrasts import Cell
from engine.inference.predictive import mean_and_sd
from engine.inference.proportions import wilson
from engine.measures import spread
from engine.models.measured import ChoiceAndTime
from experiments.analysis.analysis import Analysis
from experiments.analysis.curve_plots import drawn_fits, model_column, with_hue
from experiments.analysis.density_trials import DensityTrials
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.panels import Choice, Columns, Panels
from experiments.errors import UserError
from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.densities import plot_against_model
from experiments.reports.figures.layout import Draw
from experiments.reports.prose import phrases

_X = "place on x"
_POINTS = 400  # of a density's line
_MOST_BINS = 60
_OFF_THE_AXIS = 0.01  # the share of the responses that may lie beyond each end


@dataclass(frozen=True)
class DensityFigures:
    """The figures of some fits of densities. Make them with `of`.

    Attributes:
        trials: All that could be drawn.
        rows: Those of them that are.
        choice: Of the columns, with the one that sets the colours filled in.
        columns: Their levels and words.
        models: Those that are drawn.
        guessers: Whether any subject is not drawn, for having only guessed.
    """

    trials: DensityTrials
    rows: Array
    choice: Choice
    columns: Columns
    models: Sequence[Model]
    guessers: bool

    @classmethod
    def of(
        cls, analysis: Analysis, choice: Choice, results: Sequence[SampleFit] | None = None
    ) -> "DensityFigures":
        """Choose what to draw. The arguments and errors are those of `curve_panels`."""
        fits, results = drawn_fits(analysis, results)
        if fits.design.likelihood.discrete:
            raise UserError("these models are of choices, and have no density; draw curves instead")
        results = [result for result in results if _allows(fits.model, [result])] or results
        is_by_subject = "subject" in (choice.hue, choice.col, *(choice.where or ()))
        drawn = results if is_by_subject else _without_guessers(results)
        guessers = len(drawn) < len(results)
        results = drawn
        trials = DensityTrials.of(fits, results)
        if choice.x not in (None, trials.along):
            raise UserError(
                f"the curves run along {trials.along}; to change that, set analysis.along"
            )
        of_model = model_column(fits)
        levels = trials.levels | {of_model: [model.name for model in fits.design.models]}
        choice = replace(choice, x=None).checked(levels)
        kept = np.ones(len(trials.table), bool)
        for name in trials.table:
            kept &= trials.table[name].isin([k for k in levels[name] if choice.keeps({name: k})])
        if not kept.any():
            raise UserError(f"there are no trials where {choice.where}")
        choice = with_hue(
            fits, choice, _varying(trials, np.flatnonzero(kept)), levels, len(results)
        )
        models = [model for model in fits.design.models if choice.keeps({of_model: model.name})]
        if of_model not in (choice.hue, choice.col, *(choice.where or ())):
            models = [fits.model]
        models = [m for m in models if _allows(m, results)] or [fits.design.model(results[0].best)]
        columns = Columns(analysis.naming, levels)
        return cls(trials, np.flatnonzero(kept), choice, columns, models, guessers)

    def both(self) -> Panels:
        """Lay out the summaries, and then the distributions."""
        first = self.summaries()
        second = self.distributions()
        caption = f"{first.caption} {second.caption}".strip()
        return Panels(first.draw + second.draw, first.titles + second.titles, caption)

    def summaries(self) -> Panels:
        """Lay out the mean and the SD, or the choices and the mean time, against the stimulus."""
        trials = self.trials
        panels = Panels([], [], "")
        if trials.along is None:
            return panels
        config = trials.fits.config
        y_axes: list[tuple[str, tuple[float | None, float | None] | None]]
        if self._is_timed:
            share = self.columns.naming.response_axis(config.response_is_correctness())
            y_axes = [(share, PROBABILITY), ("Mean response time (s)", None)]
        else:
            sd = "Circular SD" if trials.period else "SD"
            y_axes = [(f"Mean {self._words}", None), (f"{sd} of {self._words}", (0, None))]
        shown = np.unique(trials.fits.design.candidates.columns[trials.along])
        # A mean that is in proportion to the stimulus should look straight.
        log_x = config.stimuli[trials.along].log or _by_equal_ratios(shown)
        log_x &= self._is_timed or bool(trials.period or trials.target)
        for title, rows, models in self._panels(_varying(trials, self.rows)):
            points, lines = self._frames(rows, models, self._observed, self._predicted)
            for place, (y_label, y_limits) in enumerate(y_axes):
                frames = (frame[frame["summary"] == place] for frame in (points, lines))
                options = {"log_x": log_x, "y_label": y_label, "y_limits": y_limits}
                panels.draw.append(self._draw(config.axis(trials.along), *frames, **options))
                panels.titles.append(title)
        say = phrases("captions")
        return panels._replace(caption=f"{say.summaries(self._is_timed)} {self._caption}")

    def distributions(self, by_level: bool = True) -> Panels:
        """Lay out histograms against the densities, at each level of the stimulus or over all."""
        trials = self.trials
        names = _varying(trials, self.rows)
        if by_level and trials.along not in (None, trials.target):
            names = [*names, str(trials.along)]
        x_label = self.columns.naming.axis(self._words, "")
        if self._is_timed:
            x_label = "Response time (s)"
        panels = Panels([], [], "")
        beyond = False
        for title, rows, models in self._panels(names):
            edges = self._edges(rows)
            beyond |= np.histogram(self._places(rows), edges)[0].sum() < len(rows)
            frames = self._frames(
                rows, models, partial(self._histogram, edges), partial(self._density, edges)
            )
            panels.draw.append(self._draw(x_label, *frames, y_label="Density", y_limits=(0, None)))
            panels.titles.append(title)
        is_correctness = trials.fits.config.response_is_correctness()
        caption = phrases("captions").distributions(self._is_timed, is_correctness, beyond)
        return panels._replace(caption=f"{caption} {self._caption}")

    @property
    def _is_timed(self) -> bool:
        return isinstance(self.trials.fits.design.likelihood, ChoiceAndTime)

    @property
    def _words(self) -> str:
        config = self.trials.fits.config
        if target := self.trials.target:
            return f"error ({config.unit(target)})" if config.unit(target) else "error"
        return config.words("response")

    @property
    def _caption(self) -> str:
        trials = self.trials
        subjects = trials.table["subject"].iloc[self.rows].nunique()
        return phrases("captions").densities(
            models=[model.name for model in self.models],
            pooled=subjects > 1 and "subject" not in (self.choice.hue, self.choice.col),
            guessers=self.guessers,
            target=trials.target and trials.fits.config.words(trials.target),
        )

    def _panels(self, names: Sequence[str]) -> Iterator[tuple[str, Array, Sequence[Model]]]:
        """Yield each panel's title, trials and models."""
        of_model = model_column(self.trials.fits)
        parts: list[tuple[Cell, Array]] = [({}, self.rows)]
        for name in dict.fromkeys(self.choice.with_panels(names)):
            if name == of_model:
                parts = [({**c, name: m.name}, rows) for c, rows in parts for m in self.models]
            else:
                split = self.trials.split
                parts = [({**c, **k}, own) for c, rows in parts for k, own in split(rows, name)]
        for cell, rows in parts:
            ((title, _),) = self.columns.panels([cell], list(cell))
            yield title, rows, [m for m in self.models if cell.get(of_model, m.name) == m.name]

    def _frames(
        self,
        rows: Array,
        models: Sequence[Model],
        observed: Callable[[Array], pd.DataFrame],
        predicted: Callable[[Model, Array], pd.DataFrame],
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Make the points and the lines of each series in a panel."""
        hue = self.choice.hue
        of_model = model_column(self.trials.fits)

        def named(frame: pd.DataFrame, cell: Cell) -> pd.DataFrame:
            return frame.join(self.columns.frame([cell] * len(frame), [hue] if hue in cell else []))

        points = []
        lines = []
        for cell, own in self.trials.split(rows, hue):
            points.append(named(observed(own), cell))
            lines += [named(predicted(m, own), {**cell, of_model: m.name}) for m in models]
        return pd.concat(points, ignore_index=True), pd.concat(lines, ignore_index=True)

    def _draw(self, x_label: str, *frames: pd.DataFrame, **options: object) -> Draw:
        hue = self.choice.hue
        labels = self.columns.labels(hue) | {_X: x_label}
        draw: Draw = plot_against_model
        return partial(draw, *frames, _X, hue and self.columns.key(hue), labels=labels, **options)

    # Summaries

    def _at_levels(self, rows: Array) -> Iterator[tuple[float | str, Array]]:
        """Yield each level's place along the x axis, with its trials."""
        along = str(self.trials.along)
        if along in self.trials.fits.config.labels:
            yield from ((cell[along], own) for cell, own in self.trials.split(rows, along))
            return
        for own in self.trials.along_x(rows):
            yield self.trials.data.stimuli[along][own].mean(), own

    def _observed(self, rows: Array) -> pd.DataFrame:
        found = []
        for x, own in self._at_levels(rows):
            responses = self.trials.responses(own)
            both = _with_intervals(responses[:, -1], self.trials.period)
            if self._is_timed:
                ones = responses[:, 0].sum()
                both = np.array([[ones / len(own), *wilson(ones, np.array(len(own)))], both[0]])
            found += [(x, place, *each) for place, each in enumerate(both)]
        return pd.DataFrame(found, columns=[_X, "summary", "estimate", "low", "high"])

    def _predicted(self, model: Model, rows: Array) -> pd.DataFrame:
        found = []
        for x, own in self._at_levels(rows):
            each = [prediction.responses() for prediction in self.trials.predictions(model, own)]
            responses, weights = map(np.concatenate, zip(*each, strict=True))
            both = mean_and_sd(responses[:, -1], weights, self.trials.period)
            if self.trials.period and both[1] > self.trials.period / 2:
                both = np.full(2, np.nan)  # pure guesses have no mean direction, and no finite SD
            if self._is_timed:
                both = np.average(responses, axis=0, weights=weights)
            found += [(x, place, value) for place, value in enumerate(both)]
        return pd.DataFrame(found, columns=[_X, "summary", "estimate"])

    # Distributions

    def _places(self, rows: Array) -> Array:
        """Give trials' places along the x axis. The times of responses of 0 go to the left."""
        responses = self.trials.responses(rows)
        if self._is_timed:
            return np.asarray((2 * responses[:, 0] - 1) * responses[:, 1])
        period = self.trials.period
        return wrap(responses[:, 0], period) if period else responses[:, 0]

    def _edges(self, rows: Array) -> Array:
        """Cut a panel's axis into bins as Freedman and Diaconis do, but no more than can be seen.

        Settings have the same axis in every panel. A few wild responses do not set its ends.
        """
        places = self._places(rows if self._is_timed else self.rows)
        low, high = np.quantile(places, [_OFF_THE_AXIS, 1 - _OFF_THE_AXIS], method="nearest")
        margin = 0.1 * (high - low) or 1.0
        low -= margin
        high += margin
        if self._is_timed:
            low = min(low, 0)
            high = max(high, 0)
        elif period := self.trials.period:
            high = min(period / 2, np.abs(places).max() + margin)
            low = -high
        values = self.trials.responses(rows)[:, 1] if self._is_timed else self._places(rows)
        series = len(list(self.trials.split(rows, self.choice.hue)))
        width = 2 * np.ptp(np.quantile(values, [0.25, 0.75])) / np.cbrt(len(rows) / series)
        count = int(np.clip((high - low) / (width or np.inf), _MOST_BINS / 5, _MOST_BINS))
        if not self._is_timed:
            return np.linspace(low, high, count + 1)
        width = (high - low) / count  # no bin may hold both responses
        return np.asarray(width * np.arange(np.floor(low / width), np.ceil(high / width) + 1))

    def _histogram(self, edges: Array, rows: Array) -> pd.DataFrame:
        heights = np.histogram(self._places(rows), edges)[0] / len(rows) / np.diff(edges)
        return pd.DataFrame({_X: (edges[1:] + edges[:-1]) / 2, "estimate": heights})

    def _density(self, edges: Array, model: Model, rows: Array) -> pd.DataFrame:
        x = np.linspace(edges[0], edges[-1], _POINTS)
        responses = np.column_stack([x > 0, np.abs(x)]) if self._is_timed else x[:, None]
        total = sum(each.densities(responses) for each in self.trials.predictions(model, rows))
        return pd.DataFrame({_X: x, "estimate": total / len(rows)})


def _with_intervals(values: Array, period: float | None) -> Array:
    """Give the mean and the SD, each with its 95% interval, (2, 3); NaN for what is unknown."""
    unknown = (np.nan,) * 3
    if len(values) == 1:
        return np.array([(wrap(values[0], period) if period else values[0], *unknown[1:]), unknown])
    both = spread.circular(values, period) if period else spread.linear(values)
    return np.array([unknown if each.censored == "both" else each[:3] for each in both])


def _without_guessers(results: Sequence[SampleFit]) -> Sequence[SampleFit]:
    """Leave out whoever guessed throughout, whose trials a track may have heaped at one level."""
    aiming = {result.sample.subject for result in results if not result.at_floor}
    return [result for result in results if result.sample.subject in aiming] or results


def _allows(model: Model, results: Sequence[SampleFit]) -> bool:
    """A model that rules a response out has no posterior to draw."""
    return all(result.fits[model.name].log_evidence > -np.inf for result in results)


def _by_equal_ratios(levels: Array) -> bool:
    """Whether listed levels are spaced as 0.1, 0.2 and 0.4 are."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    return bool(np.allclose(levels, np.geomspace(levels[0], levels[-1], len(levels)), 0.02, 0))


def _varying(trials: DensityTrials, rows: Array) -> list[str]:
    """List the columns that set series or panels apart, the factors last."""
    names = [name for name in trials.levels if name not in ("subject", trials.along)]
    return [name for name in names if trials.table[name].iloc[rows].nunique() > 1]
