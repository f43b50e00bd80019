"""Figures of responses against fitted models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import Model, Observations
from engine.arrays import Array
from engine.group.differences import lines
from engine.inference.proportions import wilson
from experiments.analysis.fits import ModelComparison
from experiments.analysis.naming import cell_words, response_axis
from experiments.analysis.results import Results
from experiments.reports.panels import PROBABILITY, Panel, Series, as_one_line

_BINS = 10
_LEAST_TRIALS = 12  # in a bin, if there are enough
_MOST_PANELS = 9
_MOST_LAYERS = 7


@dataclass(frozen=True)
class Layer:
    """What is drawn in one colour: some trials, and the model's curve for each observer of them."""

    label: str
    colour: int | None
    trials: Sequence[Observations] = ()
    model: Model | None = None
    estimates: Sequence[Mapping[str, float]] = ()

    def predicted(self, stimuli: Mapping[str, Array]) -> Array:
        """Give the highest response's probability, (observers, stimuli)."""
        assert self.model
        points = {
            p.name: np.array([[own[p.name]] for own in self.estimates]) for p in self.model.free
        }
        return np.atleast_2d(self.model.predict(stimuli, points)[-1])


def rival_panels(results: Results, result: ModelComparison, most: int = 6) -> list[Panel]:
    """Draw one sample against every model, or its held-out trials against the other fits."""
    estimates = {name: each.parameters for name, each in result.fits.items()}
    data = result.sample.data
    if result.held_out:
        estimates = result.held_out.parameters
        data = result.sample.by_rule[result.held_out.predicted]
    layers = [
        Layer(name, colour, (), results.design.model(name), [own])
        for colour, (name, own) in enumerate(estimates.items())
    ]
    return _panels(results, [*layers, Layer("data", None, [data])], "", most)


def condition_panels(
    results: Results, shown: Sequence[ModelComparison], model: Model
) -> list[Panel]:
    """Draw each condition in a colour, with its observers' trials together."""
    layout, members = results.layout, dict[tuple[str, ...], list[ModelComparison]]()
    for result in sorted(shown, key=lambda result: layout.place(layout.cell(result.sample))):
        members.setdefault(tuple(layout.cell(result.sample).values()), []).append(result)
    groups, panels = list(members.values()), list[Panel]()
    cells = [layout.cell(own[0].sample) for own in groups]
    last = next(reversed(list(cells[0])), "")
    for others, places in lines(cells, last):
        places = [
            places[i]
            for i in np.unique(np.linspace(0, len(places) - 1, _MOST_LAYERS).round().astype(int))
        ]
        layers = [
            Layer(
                cell_words(results.config, {last: level}) if last else "",
                layout.levels[last].index(level)
                if len(layout.levels.get(last, ())) in range(1, _MOST_LAYERS + 1)
                else colour,
                [result.sample.data for result in groups[place]],
                model,
                [r.fits[model.name].parameters for r in groups[place] if r.fits],
            )
            for colour, place in enumerate(places)
            for level in [cells[place].get(last, "")]
        ]
        if len(panels) < _MOST_PANELS:
            panels += _panels(results, layers, cell_words(results.config, others))
    return panels


def binned(x: Array, counts: Array, label: str = "data", colour: int | None = None) -> Series:
    """Plot the share of the highest response, in bins with like numbers of trials.

    Args:
        x: Each stimulus's place on the axis, (stimuli,).
        counts: Of each response, (stimuli, outcomes).
        label: For the legend.
        colour: A place in the palette; None is black.
    """
    levels, index = np.unique(x, return_inverse=True)
    trials = counts.sum(axis=1)
    at_level = np.bincount(index, trials)
    if len(levels) > _BINS + 2 or at_level.min() < at_level.mean() / 4:
        bins = np.clip(trials.sum() // _LEAST_TRIALS, min(3, len(levels)), _BINS)
        index = (bins * (at_level.cumsum() - at_level / 2) / at_level.sum()).astype(int)[index]
    total, ones, places = (np.bincount(index, v) for v in (trials, counts[:, -1], x * trials))
    total, ones, places = (values[total > 0] for values in (total, ones, places))
    return Series(places / total, ones / total, label, "points", colour, wilson(ones, total))


def _panels(results: Results, layers: Sequence[Layer], title: str, most: int = 6) -> list[Panel]:
    """Give a panel for each setting of the other dimensions, or for the `most` commonest of many.

    If those hold few of the trials, one panel has the observed share against the predicted one.
    """
    config, readout = results.config, results.readout
    every = Observations.joined([data for layer in layers for data in layer.trials])
    if readout is None:
        return [_calibration(layers, title)]
    along, held = readout.axis.name, list(readout.held)

    def settings_of(data: Observations) -> Array:
        return np.column_stack([np.zeros(len(data)), *(data.stimuli[name] for name in held)]).round(
            6
        )

    settings, index = np.unique(settings_of(every), axis=0, return_inverse=True)
    trials = np.bincount(index.ravel(), every.counts.sum(axis=1))
    commonest = np.sort(
        np.argsort(-trials)[: _MOST_PANELS if len(trials) <= _MOST_PANELS else most]
    )
    if trials[commonest].sum() < every.trials * most / 18:
        return [_calibration(layers, title)]
    commonest = commonest[trials[commonest] >= trials.max() / 20]
    pooled = [Observations.joined(layer.trials) if layer.trials else None for layer in layers]
    panels, log_x = [], readout.axis.logarithmic
    for number in commonest:
        shown = every.stimuli[along][index.ravel() == number]
        x = (np.geomspace if log_x else np.linspace)(shown.min(), shown.max(), 60)
        at = dict(zip(held, settings[number, 1:], strict=True))
        series = []
        for layer, data in zip(layers, pooled, strict=True):
            if layer.estimates:
                curves = layer.predicted({along: x} | {k: np.array([v]) for k, v in at.items()})
                series += [Series(*as_one_line(x, curves), "", "faint", layer.colour)] * (
                    len(curves) > 1
                )
                series.append(Series(x, curves.mean(axis=0), layer.label, "line", layer.colour))
            if data and (rows := (settings_of(data) == settings[number]).all(axis=1)).any():
                label = "" if layer.estimates else layer.label
                series.append(
                    binned(data.stimuli[along][rows], data.counts[rows], label, layer.colour)
                )
        levels = {
            k: config.labels[k][int(v)] if k in config.labels else f"{v:.3g}" for k, v in at.items()
        }
        heading = "; ".join(filter(None, [title, cell_words(config, levels)]))
        axes = config.axis(along), response_axis(config, readout.forced)
        panels.append(Panel(heading, *axes, series, PROBABILITY, log_x=log_x))
    return panels


def _calibration(layers: Sequence[Layer], title: str) -> Panel:
    series = [Series([0, 1], [0, 1], style="dashed")]
    for layer in (layer for layer in layers if layer.estimates):
        pairs = list(zip(layer.trials or layers[-1].trials, layer.estimates, strict=False))
        predicted = [
            replace(layer, estimates=[own]).predicted(data.stimuli)[0] for data, own in pairs
        ]
        counts = np.concatenate([data.counts for data, _ in pairs])
        series.append(binned(np.concatenate(predicted), counts, layer.label, layer.colour))
    return Panel(title, "Predicted proportion", "Observed proportion", series, PROBABILITY)
