"""From tidy trials to every subject's measures, in each cell."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from engine.arrays import Array, Columns, take, wrap
from engine.group.contrasts import Cell
from engine.inference.settings import piled_up
from engine.measures.spread import circular_mean
from experiments.analysis.flaws import chosen
from experiments.analysis.layout import EMPTY, Layout
from experiments.analysis.measures import MEASURES, SETTING, MeasurePlan
from experiments.analysis.rating_scales import choices_and_ratings, require_ratings_of_confidence
from experiments.analysis.rows import Exclusion, Quantity, SubjectEstimate
from experiments.analysis.splitting import Grouping, Sample, banded, split_by_labels
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.tidy import COUNT, TIME, Trials
from experiments.tables.trials import GROUPING_COLUMNS

_LACKS = {
    "correct": "that had no right answer",
    "confidence": "with no rating",
    TIME: "with no response time",
}
_MOSTLY_RIGHT = 0.9  # above this proportion correct, an effect is looked for in the times first


@dataclass(frozen=True)
class Used:
    """The columns of the trials that one measure used in one sample, and whether it counts."""

    subject: str
    cell: Cell
    values: Columns
    counted: bool


@dataclass
class MeasureResults:
    """Some trials' measures.

    Attributes:
        plan: With only the measures that were worked out, in the order of the findings.
        layout: The columns that set the samples apart.
        samples: The trials of each subject and cell.
        blanks: For each factor of which the trials with no signal have a level to themselves, as
            they do of contrast, that level. The other levels share those trials.
        pooled: The columns that had several levels, and were pooled by a rule or a setting.
        quantities: What was estimated.
        estimates: Everyone's.
        exclusions: Whom the settings leave out, and each sample that does not give a measure.
        used: By measure, what each sample's estimates rest on.
        left_out: By measure, how many trials it did not use, by reason.
        unmet: What the samples lack that do not give a measure.
    """

    plan: MeasurePlan
    layout: Layout
    samples: Sequence[Sample] = ()
    blanks: Mapping[str, str] = field(default_factory=dict)
    pooled: Sequence[str] = ()
    quantities: list[Quantity] = field(default_factory=list)
    estimates: list[SubjectEstimate] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    used: dict[str, list[Used]] = field(default_factory=dict)
    left_out: dict[str, Counter[str]] = field(default_factory=dict)
    unmet: list[str] = field(default_factory=list)

    @property
    def shares_blanks(self) -> bool:
        """Whether several levels of a factor rest on the same trials with no signal."""
        return any(len(self.layout.levels[name]) > 2 for name in self.blanks)

    def rows(self, measure: str, usual_name: str) -> list[SubjectEstimate]:
        """List the estimates that count, of one of a measure's quantities."""
        name = self.plan.quantities(measure)[usual_name].name
        return [row for row in self.estimates if row.name == name and row.counted]


def measure(
    trials: Trials,
    grouping: Grouping,
    plan: MeasurePlan,
    left_out: Sequence[Exclusion] = (),
) -> MeasureResults:
    """Work out measures.

    Args:
        trials: With the plan's columns among `measured`, and a label for each column of the
            grouping and each of the plan's dimensions.
        grouping: The columns that set samples apart, beside those dimensions.
        plan: What to work out.
        left_out: Those whom a check of their answers left out, beside any that the settings name.

    Raises:
        UserError: If there are no trials, too many samples, or ratings that are not as declared.
    """
    trials = replace(trials, stimuli={}, measured=trials.measured | {COUNT: trials.counts.sum(1)})
    if plan.settings.yes_from is not None and "signal" in plan.columns:
        parted = choices_and_ratings(trials.measured["confidence"], plan.settings)
        trials = replace(trials, measured=trials.measured | parted)
    elif "meta_d_prime" in plan.names:
        require_ratings_of_confidence(take(trials.measured, trials.used), plan.settings)
    plan = _completed(plan, take(trials.measured, trials.used))
    labels, blanks = _labels(trials, grouping, plan)
    pooled = {*plan.settings.together}
    # A factor that says only whether the signal was there has nothing left to compare.
    of_signal = {name for name in blanks if len(set(labels[name][trials.used])) == 2}
    if any("signal" not in MEASURES[name].columns for name in plan.names):
        of_signal = set()
    grouping = replace(grouping, factors=[k for k in grouping.factors if k not in of_signal])
    dimensions = [name for name in plan.dimensions if name not in of_signal]
    layout, samples = split_by_labels(trials, labels, grouping, pooled | of_signal, dimensions)
    blanks = {name: level for name, level in blanks.items() if name in layout.levels}
    several = [k for k in (*plan.chosen, *pooled) if len(set(labels.get(k, ()))) > 1]
    several = [name for name in dict.fromkeys(several) if name not in layout.levels]
    measured = MeasureResults(plan, layout, samples, blanks, sorted(several))
    standing = []
    for sample in samples:
        person = layout.person(sample.cell)
        if excluded := chosen([sample.subject, *person.values()], plan.settings.exclude):
            row = Exclusion(sample.subject, person, plan.settings.exclude[excluded])
            measured.exclusions += [row] * (row not in measured.exclusions)
        standing.append(not excluded and not any(is_among(sample, row) for row in left_out))
    for name in plan.names:
        _add(measured, name, standing)
    return measured


def is_among(sample: Sample, exclusion: Exclusion) -> bool:
    """Say whether a sample has any of the trials that were left out for their answers."""
    if exclusion.subject != sample.subject or exclusion.reason.startswith("no fit exists"):
        return False
    labels = sample.rows.labels
    rows = np.ones(len(sample.rows), bool)
    for name in exclusion.cell.keys() & labels.keys():
        matches = labels[name] == exclusion.cell[name]
        if name == "session" and "day" in labels:  # a record's name, such as train3
            matches |= labels[name] + labels["day"] == exclusion.cell[name]
        rows &= matches
    return bool(rows.any())


def _completed(plan: MeasurePlan, values: Columns) -> MeasurePlan:
    """Settle what depends on the trials: the ratings, and the default measures and their order."""
    if "confidence" in values:
        ratings = np.arange(len(plan.settings.ratings), dtype=float)
        rated = values["confidence"]
        is_listed = len(ratings) and plan.settings.yes_from is None
        plan = replace(plan, scale=ratings if is_listed else np.unique(rated[~np.isnan(rated)]))
    if {"error", "setting"}.intersection(plan.names) and not plan.settings.period:
        piles = piled_up(values.get(SETTING, values["response"]))
        ends = {side: end for side, (end, _) in piles.items()}
        plan = replace(plan, ends=ends if len({*ends.values()}) == len(ends) else {})
    if not plan.by_default:
        return plan
    given = {name: column[~np.isnan(column)] for name, column in values.items()}
    names = [n for n in plan.names if all(len(given.get(k, ())) for k in MEASURES[n].columns)]
    if TIME in names and len(names) > 1 and not np.ptp(given[TIME]):
        names.remove(TIME)  # a script may record one time for every trial
    if plan.speeded or ("accuracy" in names and given["correct"].mean() > _MOSTLY_RIGHT):
        names.sort(key=lambda name: name != TIME)
    return replace(plan, names=names)


def _labels(
    trials: Trials, grouping: Grouping, plan: MeasurePlan
) -> tuple[dict[str, Array], dict[str, str]]:
    """Give each row's level of each column, and the levels that only blank trials have."""
    labels = dict(trials.labels)
    blanks = {}
    signal = trials.measured.get("signal", np.full(len(trials), np.nan))
    absent, present = (trials.used & (signal == value) for value in (0, 1))
    for name in dict.fromkeys(
        [*grouping.by, *grouping.factors, *grouping.crossed, *plan.dimensions]
    ):
        texts = labels[name].copy()
        rest = trials.used
        if blank := _blank_level(texts[absent], texts[present]):
            blanks[name] = texts[absent] = blank
            rest = rest & ~absent
        if name in (*plan.dimensions, *plan.settings.apart):
            texts[rest] = banded(texts[rest], whole_too=name in plan.dimensions)
        if name not in GROUPING_COLUMNS and (texts[rest] != "").any():
            texts[rest & (texts == "")] = EMPTY
        labels[name] = texts
    return labels, blanks


def _blank_level(absent: Array, present: Array) -> str:
    """Find the one level that the trials with no signal have, if none with the signal has it."""
    # 0, 0.0 and an empty cell are all one way to say that there was no contrast.
    levels, others = (
        {text if (number := loose_number(text)) is None else number: text for text in each}
        for each in (pd.unique(absent), pd.unique(present))
    )
    named = [text for text in levels.values() if not is_missing(text)]
    if not (levels and others) or levels.keys() & others.keys() or len(named) > 1:
        return ""
    return str(named[0] if named else max(levels.values()) or EMPTY)


def _add(measured: MeasureResults, name: str, standing: Sequence[bool]) -> None:
    """Work out one measure for every sample."""
    plan = measured.plan
    kind = MEASURES[name]
    quantities = plan.quantities(name)
    if name == "d_prime" and "meta_d_prime" in plan.names:
        del quantities["d_prime"]  # the one that the M-ratio rests on is given
    rows: dict[str, list[SubjectEstimate]] = {usual: [] for usual in quantities}
    measured.used[name] = list(_used(measured, name, standing))
    for used in measured.used[name]:
        trials = int(used.values[COUNT].sum())
        found = kind.estimate(used.values, plan) if trials else {}
        for usual, quantity in quantities.items():
            if usual in found:
                row = (used.subject, used.cell, "", quantity.name, *found[usual])
                rows[usual].append(SubjectEstimate(*row, trials, used.counted))
        if len(found) < len(kind.quantities) and used.counted:
            only = "only for that measure" if plan.names[1:] else ""
            only = "d′ still counts" if found else only
            needs = kind.lacking(used.values, plan) if kind.lacking and trials else kind.needs
            measured.unmet += [needs] * (needs not in measured.unmet)
            reason = f"{needs}; {only}" if only else needs
            measured.exclusions.append(Exclusion(used.subject, used.cell, reason))
    blanks = tuple(measured.blanks.items()) if "signal" in kind.columns else ()
    for usual, quantity in quantities.items():
        quantity = replace(quantity, lacks=blanks)
        if quantity.log and any(r.estimate <= 0 and r.censored != "both" for r in rows[usual]):
            quantity = replace(quantity, log=False)
        if (
            usual == "criterion" and blanks and measured.shares_blanks
        ):  # with one rate of false alarms, it only mirrors d′
            quantity = replace(quantity, role="nuisance")
        if usual in ("bias", "mean") and plan.settings.period:
            is_signed = any((used.values["response"] < 0).any() for used in measured.used[name])
            from_zero = usual == "mean" and not is_signed
            rows[usual] = _unwrapped(rows[usual], plan.settings.period, from_zero)
        measured.quantities.append(quantity)
        measured.estimates += rows[usual]


def _used(measured: MeasureResults, name: str, standing: Sequence[bool]) -> Iterator[Used]:
    """Yield each sample's trials that suit a measure, with any blank trials that it shares."""
    left_out = measured.left_out[name] = Counter()
    blanks = measured.blanks if "signal" in MEASURES[name].columns else {}
    shared: dict[tuple[str, ...], Columns] = {}
    others = []
    for sample, counted in zip(measured.samples, standing, strict=True):
        values = sample.rows.measured
        kept = np.ones(len(sample.rows), bool)
        for reason, unsuited in _unsuited(name, values, measured.plan):
            if count := int(values[COUNT][kept & unsuited].sum()):
                left_out[reason] += count
            kept &= ~unsuited
        key = (sample.subject, *(level for k, level in sample.cell.items() if k not in blanks))
        if any(sample.cell[k] == level for k, level in blanks.items()):
            shared[key] = take(values, kept)
        else:
            others.append((key, Used(sample.subject, sample.cell, take(values, kept), counted)))
    for key, used in others:
        if key in shared:
            both = {k: np.concatenate([own, shared[key][k]]) for k, own in used.values.items()}
            used = replace(used, values=both)
        yield used


def _unsuited(name: str, values: Columns, plan: MeasurePlan) -> Iterator[tuple[str, Array]]:
    """Yield each reason for a measure to leave a trial out, with the rows that it holds for."""
    for column in plan.columns_of(name):
        yield _LACKS.get(column, f"with no {column}"), np.isnan(values[column])
    if name == TIME:
        yield "with a time that was not above 0", values[TIME] <= 0
        if "correct" in values:
            yield "that were not correct", values["correct"] == 0
        if plan.settings.time_limits:
            unit = plan.settings.time_unit or ""
            low, high = plan.settings.time_limits
            yield f"faster than {low:g} {unit}".strip(), values[TIME] < low
            yield f"slower than {high:g} {unit}".strip(), values[TIME] > high


def _unwrapped(
    rows: Sequence[SubjectEstimate], period: float, from_zero: bool
) -> list[SubjectEstimate]:
    """Move a cell's circular means to lie together, since 179° and −179° average 180°.

    Their mean is within half a period of 0; or if the angles run `from_zero`, it is above 0 unless
    they lie around 0.
    """
    cells: dict[tuple[str, ...], list[SubjectEstimate]] = {}
    for row in rows:
        cells.setdefault(tuple(row.cell.values()), []).append(row)
    centres = {}
    for cell, own in cells.items():
        telling = [row for row in own if row.counted and row.censored != "both"] or own
        means, highs = np.array([(row.estimate, row.high) for row in telling]).T
        centre = circular_mean(means, period)
        together = centre + wrap(means - centre, period)
        turns = wrap(together.mean(), period) - together.mean()
        is_below_zero = (together + turns + highs - means).max() < 0
        centres[cell] = float(centre + turns + period * (from_zero and is_below_zero))
    moved = []
    for row in rows:
        by = period * round((centres[tuple(row.cell.values())] - row.estimate) / period)
        mean, low, high = (end + by for end in (row.estimate, row.low, row.high))
        moved.append(row._replace(estimate=mean, low=low, high=high, maximum_likelihood=mean))
    return moved
