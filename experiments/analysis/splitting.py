"""Cuts a table of trials into samples, never across what the models do not know."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from engine import Design, Observations
from engine.arrays import Array, take
from engine.group.contrasts import Cell
from engine.models.likelihoods import Likelihood
from engine.models.observations import DEADLINE
from experiments.analysis.layout import EMPTY, Layout
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError
from experiments.storage.versions import VERSION
from experiments.tables.numbers import loose_number
from experiments.tables.tidy import Trials

MAX_CELLS = 1000  # of one subject
MAX_SAMPLES = 10_000
_MOST_LEVELS = 20  # a dimension with more is cut into quarters
_MOST_BLOCKS = 3000
_NAMED_BY_THE_CONFIG = ("group", "session", "condition", "track")
Labels = dict[str, Array]  # each column's text, with an entry for each row


@dataclass(frozen=True)
class Grouping:
    """What the user, or the config, says about the columns of some trials.

    Attributes:
        subject: The column that names the subjects.
        by: Columns whose levels are fitted apart.
        factors: Columns whose levels are compared too. Those with one level are dropped.
        groups: Those of the factors that are declared to be between subjects.
        orders: The order of some columns' levels. Others ascend, or come as first met.
        sessions_apart: Whether the column `session` is a factor too, unless the others tell the
            sessions apart already. Naming both would leave no two cells that differ in one thing.
        crossed: Columns that take the place of the factor `condition`, if they tell every one of
            its levels apart. If not, as after a factor is renamed, the conditions stay as they are.
        scales: "log" or "linear", for the columns whose scale is declared.
    """

    subject: str | None = None
    by: Sequence[str] = ()
    factors: Sequence[str] = ()
    groups: Sequence[str] = ()
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sessions_apart: bool = False
    crossed: Sequence[str] = ()
    scales: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The subject's column, and then those of `by` and `factors`."""
        return [*filter(None, [self.subject]), *self.by, *self.factors]


@dataclass(frozen=True)
class Sample:
    """The trials that are fitted together.

    Attributes:
        subject: Whose they are; empty if no column says.
        cell: Their level of each column that sets samples apart.
        data: The trials, with those at one stimulus in one row, unless they came in blocks.
            Responses that a model gives a density for have a row each, as in `rows`.
        rows: The rows of the table that they came from.
        left_out: How many rows were not used, by reason.
    """

    subject: str
    cell: Cell
    data: Observations
    rows: Trials
    left_out: Mapping[str, int]

    @property
    def single_trials(self) -> Observations | None:
        """The trials, one in each row as the table has them; None if it has counts."""
        if self.data.responses is not None:
            return self.data if len(self.data) else None
        if not len(self.rows) == self.data.trials > 0:
            return None
        return Observations(self.rows.stimuli, self.rows.counts)


def split(
    trials: Trials, design: Design, settings: AnalysisConfig, grouping: Grouping
) -> tuple[Layout, list[Sample]]:
    """Cut trials into samples by some columns, and by each dimension that no model uses.

    Args:
        trials: With a label for each column of the grouping, unless that is a dimension.
        design: The models.
        settings: May ask for a dimension to be kept apart, or pooled.
        grouping: The columns.

    Raises:
        UserError: If there are no trials, or too many samples.
    """
    modelled = set(design.used_dimensions).difference(settings.apart)
    pooled = {*modelled, *settings.together}
    return split_by_dimensions(
        trials, grouping, pooled, design.candidates.labels, design.likelihood
    )


def split_by_dimensions(
    trials: Trials,
    grouping: Grouping,
    pooled: set[str],
    texts: Mapping[str, Sequence[str]],
    likelihood: Likelihood | None = None,
) -> tuple[Layout, list[Sample]]:
    """Do the work of `split`, given the columns to pool over and the texts of any dimensions."""
    labels = dict(trials.labels)
    dimensions = [name for name in trials.stimuli if name not in (*pooled, *grouping.columns)]
    for name in {*dimensions, *grouping.crossed}.intersection(trials.stimuli):
        if name not in grouping.columns:
            labels[name] = _levels(trials.stimuli[name], texts.get(name))
    return split_by_labels(trials, labels, grouping, pooled, dimensions, likelihood)


def split_by_labels(
    trials: Trials,
    labels: Labels,
    grouping: Grouping,
    pooled: set[str],
    dimensions: Sequence[str],
    likelihood: Likelihood | None = None,
) -> tuple[Layout, list[Sample]]:
    """Cut trials into samples. The arguments are those of `arrange`, with labels for every row.

    Raises:
        UserError: If there are no trials, or too many samples.
    """
    labels = dict(labels)
    used = trials.used
    for name in grouping.by:
        if (labels[name][used] == "").any():  # with no label, they would be called "all trials"
            labels[name] = np.where(labels[name] == "", EMPTY, labels[name])
    for name in {*grouping.factors, *grouping.crossed}:
        labels[name] = _one_spelling(labels[name])
    layout = arrange(take(labels, used), grouping, pooled, dimensions)
    samples = samples_of(trials, labels, layout, likelihood)
    if len({tuple(sample.cell.values()) for sample in samples}) > MAX_CELLS:
        columns = ", ".join([*layout.by, *layout.factors])
        raise UserError(f"{columns} give more than the limit of {MAX_CELLS:,} groups")
    return with_levels(layout, [sample.cell for sample in samples], grouping), samples


def arrange(
    labels: Labels, grouping: Grouping, pooled: set[str], dimensions: Sequence[str] = ()
) -> Layout:
    """Choose the factors: the columns that vary, and that say something which the rest do not.

    Args:
        labels: Of the trials that are used, or of any other results.
        grouping: The columns.
        pooled: Columns that are not to set samples apart.
        dimensions: Stimulus dimensions that are to, unless other columns imply them.

    Returns:
        The layout, with no levels yet.
    """
    by = grouping.by
    crossed = grouping.crossed
    factors = list(grouping.factors)
    has_both = bool(crossed) and "condition" in factors
    if has_both and _combinations(labels, crossed) == _combinations(
        labels, [*crossed, "condition"]
    ):
        place = factors.index("condition")
        factors[place : place + 1] = [k for k in crossed if k not in (*pooled, *by, *factors)]
    groups = grouping.groups
    factors = [name for name in factors if _combinations(labels, [name]) > 1]
    for name in dimensions:
        if name not in factors and not _follows(labels, name, [*by, *factors], grouping.subject):
            factors.append(name)
    if grouping.sessions_apart:
        others = [name for name in (*by, *factors) if name not in ("day", VERSION)]
        if _combinations(labels, [*others, "session"]) > _combinations(labels, others):
            between = sum(name in (VERSION, "group", *groups) for name in factors)
            factors.insert(between, "session")
    factors.sort(key=lambda name: name == "day")  # the last one is a figure's x axis
    groups = [name for name in groups if name in factors]
    return Layout(grouping.subject, by, factors, groups, scales=grouping.scales)


def with_levels(layout: Layout, cells: Sequence[Cell], grouping: Grouping) -> Layout:
    """Give a layout the levels that some cells have. Numbers ascend, and words are as declared."""
    levels = {}
    for name in (*layout.by, *layout.factors):
        met = dict.fromkeys(cell[name] for cell in cells)
        declared = [level for level in grouping.orders.get(name, ()) if level in met]
        levels[name] = list(dict.fromkeys([*declared, *met]))
        starts = {level: level.partition(" to ")[0].replace(EMPTY, "") for level in met}
        numbers = {level: loose_number(start or "0") for level, start in starts.items()}
        if None not in numbers.values() and not (declared and name in _NAMED_BY_THE_CONFIG):
            levels[name].sort(key=lambda level: numbers[level] or 0)
    return replace(layout, levels=levels)


def samples_of(
    trials: Trials, labels: Labels, layout: Layout, likelihood: Likelihood | None = None
) -> list[Sample]:
    """Make a sample of each subject's trials in each cell, in the order in which they appear."""
    columns = [*filter(None, [layout.subject]), *layout.by, *layout.factors]
    numbers = _numbered(labels, columns, len(trials))
    if numbers.max() >= MAX_SAMPLES:
        raise UserError(f"{', '.join(columns)} give more than the limit of {MAX_SAMPLES:,} fits")
    samples = []
    for rows in np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1]):
        cell = {name: labels[name][rows[0]] for name in columns}
        left_out = Counter(filter(None, trials.left_out[rows]))
        own = trials.select(rows[trials.left_out[rows] == ""])
        # Instruction rows, and the last row of a file that was cut off, have empty labels.
        if len(own) or (all(cell.values()) and left_out.keys() - {"not a trial"}):
            subject = cell.pop(layout.subject) if layout.subject else ""
            samples.append(Sample(subject, cell, _observations(own, likelihood), own, left_out))
    if not samples:
        raise UserError("no group has any trials, so there is nothing to fit")
    return samples


def _observations(trials: Trials, likelihood: Likelihood | None) -> Observations:
    if likelihood and not trials.stimuli:  # a model's distribution has a row for each stimulus
        trials = replace(trials, stimuli={"no stimulus": np.zeros(len(trials))})
    if likelihood and not likelihood.discrete:
        stimuli = dict(trials.stimuli)
        if DEADLINE in trials.measured:
            stimuli[DEADLINE] = trials.measured[DEADLINE]
        return likelihood.observations(stimuli, trials.responses(likelihood.columns))
    if not trials.stimuli:
        return Observations({}, trials.counts.sum(axis=0, keepdims=True))
    # Blocks of trials at one stimulus stay apart, since their scatter shows overdispersion.
    if 0 < len(trials) <= _MOST_BLOCKS and trials.counts.sum(axis=1).min() > 1:
        return Observations(trials.stimuli, trials.counts)
    return Observations.from_counts(trials.stimuli, trials.counts)


def _one_spelling(texts: Array) -> Array:
    """0.5, 0.50 and 0,5 are one level, as are 0.3 and the sum of 0.1 and 0.2."""
    codes, distinct = pd.factorize(texts)
    first: dict[str, str] = {}
    numbers = {text: loose_number(text) for text in distinct}
    spelt = [
        first.setdefault(text if n is None else f"{n + 0:.15g}", text)
        for text, n in numbers.items()
    ]
    return np.asarray(np.array(spelt, object)[codes])


def banded(texts: Array, whole_too: bool) -> Array:
    """Write a column's numbers as a dimension's are: briefly, or in quarters if they are many.

    Args:
        texts: The column. One that has words is left as it is.
        whole_too: Whether that goes for whole numbers, which may be names, as those of images are.
    """
    codes, distinct = pd.factorize(texts)
    numbers = np.array([loose_number(text) for text in distinct], float)
    has_words = (np.isnan(numbers) & (distinct != "")).any()
    if has_words or not (whole_too or (numbers % 1 > 0).any()):
        return texts
    return _levels(numbers[codes], None)


def _levels(levels: Array, texts: Sequence[str] | None) -> Array:
    """Label each row by its level of a dimension."""
    values = pd.Series(levels)
    distinct = values.dropna().unique()
    if texts:
        labels = values.map(dict(enumerate(texts)))
    elif len({f"{value:g}" for value in distinct}) <= _MOST_LEVELS:
        labels = values.map({value: f"{value:g}" for value in distinct})
    else:
        bands = values.groupby(pd.qcut(values, 4, labels=False, duplicates="drop").to_numpy())
        low, high = (bands.transform(end).map("{:.4g}".format) for end in ("min", "max"))
        labels = (low + " to " + high).where(values.notna())
    return np.asarray(labels.fillna("").to_numpy(object))


def _follows(labels: Labels, name: str, others: list[str], subject: str | None) -> bool:
    """Whether a column adds nothing to the others, or is a value of each subject's own."""
    with_it = _combinations(labels, [*others, name])
    if with_it <= _combinations(labels, others):
        return True
    own = [subject, *others] if subject else others
    personal = with_it > max(2, _combinations(labels, own) / 2)
    return personal and _combinations(labels, [*own, name]) == _combinations(labels, own)


def _numbered(labels: Labels, names: Sequence[str], rows: int) -> Array:
    """Number each row's combination of some columns, from 0, in the order first met."""
    numbers = np.zeros(rows, int)
    for name in names:
        codes, distinct = pd.factorize(labels[name])
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _combinations(labels: Labels, names: Sequence[str]) -> int:
    if not names:
        return 1
    return int(_numbered(labels, names, len(labels[names[0]])).max(initial=0)) + 1
