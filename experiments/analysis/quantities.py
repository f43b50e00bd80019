"""Each estimated quantity by subject and condition, and how it differs between conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine import Model
from engine.group import differences
from engine.group.differences import Cell, Contrast, Estimates, Mean
from engine.inference.censoring import OpenSide, opened
from engine.inference.thresholds import JND, PSE, Measure
from experiments.analysis.fits import ModelComparison
from experiments.analysis.results import Results
from experiments.analysis.samples import Layout
from experiments.tables.numbers import loose_number

DAY = "day"


class SubjectEstimate(NamedTuple):
    """One subject's estimate in one cell. Its interval is infinite on a censored side."""

    subject: str
    cell: Cell
    value: float
    low: float
    high: float
    trials: int
    censored: OpenSide = ""


@dataclass(frozen=True, eq=False)
class Quantity:
    """A parameter, a threshold or a track's result.

    Attributes:
        model: Whose it is; empty for a track's.
        name: As in tables and `--json`.
        words: As in a sentence.
        unit: May be empty.
        log: Whether it is positive, and is drawn and averaged by ratios.
        layout: Of its cells.
        subjects: The rows of `estimates`.
        cells: Its columns.
        estimates: Of every subject who counts.
        censored: Those of them that the data bound from one side only.
        uninformative: The entries that say nothing about it, and so are not among the estimates.
    """

    model: str
    name: str
    words: str
    unit: str
    log: bool
    layout: Layout
    subjects: list[str]
    cells: list[Cell]
    estimates: Estimates
    censored: list[SubjectEstimate]
    uninformative: list[SubjectEstimate]

    @classmethod
    def of(
        cls,
        names: tuple[str, str, str, str],
        log: bool,
        layout: Layout,
        entries: Sequence[SubjectEstimate],
    ) -> "Quantity":
        """Lay out the entries. `names` are the first four attributes."""
        uninformative = [entry for entry in entries if entry.censored == "both"]
        entries = [entry for entry in entries if entry.censored != "both"]
        subjects = {name: row for row, name in enumerate(dict.fromkeys(e.subject for e in entries))}
        cells = sorted({tuple(e.cell.values()): e.cell for e in entries}.values(), key=layout.place)
        columns = {tuple(cell.values()): column for column, cell in enumerate(cells)}
        table = np.full((4, len(subjects), len(cells)), np.nan)
        for entry in entries:
            table[:, subjects[entry.subject], columns[tuple(entry.cell.values())]] = entry[2:6]
        log = log and not (np.isfinite(table[:3]) & (table[:3] <= 0)).any()
        if log:
            table[1] = table[1].clip(min=0)  # an interval that is open below reaches 0
        censored = [entry for entry in entries if entry.censored]
        estimates = Estimates(*table)
        return cls(*names, log, layout, list(subjects), cells, estimates, censored, uninformative)

    @property
    def count(self) -> int:
        """How many estimates it has."""
        return int(np.isfinite(self.estimates.value).sum())

    @property
    def scaled(self) -> Estimates:
        """The estimates on the scale on which they are averaged."""
        return self.estimates.logarithms() if self.log else self.estimates

    @property
    def unscaled(self) -> Estimates:
        """The estimates in their own units, with the same ends open as in `scaled`."""
        return replace(
            self.estimates, low=np.where(np.isinf(self.scaled.low), -np.inf, self.estimates.low)
        )

    def average(self, column: int) -> tuple[float, float, float]:
        """Give a cell's mean over subjects, geometric if it is logarithmic, with its interval."""
        scores = self.scaled.scores(np.arange(len(self.cells)) == column)
        mean = differences.mean(scores[np.isfinite(scores.value)])
        value, low, high = (np.exp if self.log else np.array)([mean.value, mean.low, mean.high])
        return float(value), float(low), float(high)


@dataclass(frozen=True)
class Difference:
    """A quantity's difference, second less first.

    Attributes:
        quantity: What differs.
        contrast: Between what.
        mean: With its interval and test, on the quantity's own scale: for a logarithmic quantity,
            it is the logarithm of a ratio.
        adjusted_p: By Holm's method, among the quantity's differences on that factor.
        of: For an interaction, the difference that differs.
    """

    quantity: Quantity
    contrast: Contrast
    mean: Mean
    adjusted_p: float
    of: Contrast | None = None

    @property
    def size(self) -> tuple[float, float, float]:
        """The difference with its interval; for a logarithmic quantity, the ratio."""
        ends = np.array([self.mean.value, self.mean.low, self.mean.high])
        value, low, high = np.exp(ends) if self.quantity.log else ends
        return float(value), float(low), float(high)

    def at_limits(self) -> "Difference":
        """Give the same with each censored estimate at its limit, and p not adjusted."""
        mean = differences.difference(self.quantity.scaled.at_limits(), self.contrast)
        assert mean
        return replace(self, mean=mean, adjusted_p=mean.p)


def parameters(results: Results, model: Model) -> list[Quantity]:
    """Give each of a model's free parameters, the rates last."""
    config, layout, roles = results.config, results.layout, results.roles(model)
    medians = [result.fits[model.name].medians(model) for result in results.counted]
    found = []
    for parameter in sorted(model.free, key=lambda p: p.name in roles.rates):
        name, entries = parameter.name, []
        for result, median in zip(results.counted, medians, strict=True):
            verdict = result.fits[model.name]
            side = result.open_side(model.name, roles, name)
            # A censored maximum lies on a bound or a plateau, and so is no estimate.
            value = median[name] if side else verdict.parameters[name]
            low, high = verdict.intervals[name]
            ends = opened(min(low, value), max(high, value), side)
            subject, cell = layout.subject_of(result.sample), layout.cell(result.sample)
            entries.append(
                SubjectEstimate(subject, cell, value, *ends, result.sample.data.trials, side)
            )
        names = model.name, name, config.words(name), config.unit(name)
        found.append(Quantity.of(names, parameter.logarithmic, layout, entries))
    return found


def measures(results: Results) -> Iterator[Quantity]:
    """Yield each threshold, PSE and JND of the leading model, against each other dimension."""
    config, readout, model = results.config, results.readout, results.model.name
    if readout is None:
        return
    for held in [name for name, levels in readout.held.items() if levels[1:]] or [""]:
        texts, found = config.labels.get(held), dict[str, list[SubjectEstimate]]()
        wanted = readout.settings_along(held) if held else None
        for result in results.counted:
            for m in result.measures[model]:
                if wanted is None or m.held in wanted:
                    cell = dict(results.layout.cell(result.sample))
                    if held:
                        cell[held] = texts[int(m.held[held])] if texts else f"{m.held[held]:g}"
                    found.setdefault(m.name, []).append(_measure_entry(results, result, m, cell))
        levels = {**results.layout.levels, **({held: texts} if held and texts else {})}
        for name, entries in found.items():
            if max(e.high for e in entries) - min(e.low for e in entries) < 1e-4 * abs(
                entries[0].value
            ):
                continue  # the model fixes it, as one with no bias does the PSE
            along = readout.axis.name
            words = name if name.isupper() else f"{config.words(along)} {name}"
            log = readout.axis.logarithmic or (
                name == JND and bool(held and config.stimuli[held].log)
            )
            yield Quantity.of(
                (model, name, words, config.unit(along)),
                log,
                replace(results.layout, levels=levels),
                entries,
            )


def _measure_entry(
    results: Results, result: ModelComparison, measure: Measure, cell: Cell
) -> SubjectEstimate:
    assert results.readout
    side = measure.censored
    if result.at_floor:
        bounded = results.readout.forced or measure.name == JND  # a guesser has no PSE
        side = side if bounded and results.sensitivity else "both"
    elif measure.name == JND:
        curve = (m for m in result.measures[results.model.name] if m.held == measure.held)
        if result.all_alike or any(m.name == PSE and math.isinf(m.value) for m in curve):
            side = "both"  # the stimuli never came near the rise
    value = measure.median if side else measure.value
    subject, trials = results.layout.subject_of(result.sample), result.sample.data.trials
    return SubjectEstimate(subject, cell, value, measure.low, measure.high, trials, side)


def differences_of(quantity: Quantity) -> list[Difference]:
    """Compare the levels of each factor, at each level of the others."""
    found = []
    for factor in quantity.layout.factors:
        means = [
            (contrast, mean)
            for contrast in differences.contrasts(quantity.cells, [factor])
            if (mean := differences.difference(quantity.scaled, contrast))
        ]
        adjusted = differences.holm([mean.p for _, mean in means])
        for (contrast, mean), p in zip(means, adjusted, strict=True):
            found.append(Difference(quantity, contrast, mean, p))
    return found


def interactions_of(quantity: Quantity) -> list[Difference]:
    """Say how a difference between two levels changes between the two of another factor."""
    return [
        Difference(quantity, contrast, mean, mean.p, of=simple)
        for simple, contrast in differences.interactions(quantity.cells, quantity.layout.factors)
        if (mean := differences.difference(quantity.scaled, contrast))
    ]


def learning_rate(quantity: Quantity) -> Quantity | None:
    """Give each subject's change a day, in the logarithm if the quantity is logarithmic."""
    layout, entries = quantity.layout, list[SubjectEstimate]()
    day = next((name for name in layout.factors if name.casefold() == DAY), None)
    for cell, members in differences.lines(quantity.cells, day) if day else ():
        days = [loose_number(quantity.cells[member][day or ""]) for member in members]
        if len(members) > 1 and None not in days:
            slopes = differences.slopes(quantity.scaled, members, np.array(days))
            rows = zip(quantity.subjects, *vars(slopes).values(), strict=True)
            entries += [
                SubjectEstimate(subject, cell, *row)
                for subject, *row in rows
                if np.isfinite(row[0])
            ]
    if not entries:
        return None
    layout = replace(layout, factors=[name for name in layout.factors if name != day])
    unit = "natural-log units a day" if quantity.log else f"{quantity.unit} a day".strip()
    words = f"the daily change in {quantity.words}"
    return Quantity.of((quantity.model, quantity.name, words, unit), False, layout, entries)
