"""Splits a tidy frame of trials into samples, never across what the models do not know.

The frame is laid out as `Trials.frame` is, whether it came from records or from tables.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from engine import Design, Observations
from engine.arrays import Array
from experiments.analysis.samples import Label, Layout, Sample, Twin
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError
from experiments.storage.versions import VERSION
from experiments.tables.numbers import loose_number

MAX_CELLS = 1000  # of one subject
MAX_SAMPLES = 10_000
_MOST_LEVELS = 20  # a dimension with more is cut into quarters
_MOST_BLOCKS = 3000
_BETWEEN_SUBJECTS = (VERSION, "group")


def split(
    frame: pd.DataFrame,
    design: Design,
    settings: AnalysisConfig,
    subject: str | None = None,
    by: Sequence[str] = (),
    factors: Sequence[str] = (),
    orders: Mapping[str, Sequence[str]] | None = None,
    sessions_apart: bool = False,
    crossed: Sequence[str] = (),
) -> Layout:
    """Lay the trials out by these columns, and by each dimension that no model uses.

    Args:
        frame: The trials.
        design: The models.
        settings: May ask for a dimension to be kept apart, or pooled.
        subject: The column that names the subjects.
        by: Columns whose levels are fitted apart.
        factors: Columns whose levels are compared too. Those with one level are dropped.
        orders: The order of some columns' levels. Others ascend, or come as first met.
        sessions_apart: Whether the column `session` is a factor too, unless the others tell the
            sessions apart already. Naming both would leave no two cells that differ in one thing.
        crossed: Columns that take the place of the factor `condition`, if they tell every one of
            its levels apart. If not, as after a factor is renamed, the conditions stay as they are.
    """
    used = frame["left_out", "reason"].isna().to_numpy()
    labels = frame["group"].astype(str) if "group" in frame else pd.DataFrame(index=frame.index)
    for name in by:
        if (labels[name][used] == "").any():  # with no label, they would be called "All trials"
            labels[name] = labels[name].replace("", "(empty)")
    if crossed and "condition" in factors:
        for name in set(crossed).intersection(design.candidates.columns).difference(factors):
            labels[name] = _levels(frame["stimulus", name], design.candidates.labels.get(name))
        by_crossed = _combinations(labels[used], crossed)
        if by_crossed == _combinations(labels[used], [*crossed, "condition"]):
            modelled = set(design.used_dimensions).difference(settings.apart)
            apart = [k for k in crossed if k not in (*modelled, *settings.together, *by, *factors)]
            place = list(factors).index("condition")
            factors = [*factors[:place], *apart, *factors[place + 1 :]]
    for name in factors:
        labels[name] = _one_spelling(labels[name])
    factors = [name for name in factors if labels[name][used].nunique() > 1]
    for name in design.candidates.columns:
        wanted = name not in design.used_dimensions or name in settings.apart
        if wanted and name not in (*settings.together, subject, *by, *factors):
            labels[name] = _levels(frame["stimulus", name], design.candidates.labels.get(name))
            if not _follows(labels[used], name, [*by, *factors], subject):
                factors.append(name)
    if sessions_apart:
        others = [name for name in (*by, *factors) if name != "day"]
        if _combinations(labels[used], [*others, "session"]) > _combinations(labels[used], others):
            factors.insert(sum(name in _BETWEEN_SUBJECTS for name in factors), "session")
    factors.sort(key=lambda name: name == "day")  # the last one is a figure's x axis
    columns = [*filter(None, [subject]), *by, *factors]
    samples = samples_of(frame, labels[columns])
    levels = {
        name: _ordered([s.label.get(name, "") for s in samples], (orders or {}).get(name, ()))
        for name in (*by, *factors)
    }
    layout = Layout(
        samples, subject, by, factors, levels, _twins(frame[used], labels[used], factors)
    )
    if len({tuple(layout.cell(sample).values()) for sample in samples}) > MAX_CELLS:
        raise UserError(f"{', '.join(columns)} give more than the limit of {MAX_CELLS:,} groups")
    return layout


def samples_of(frame: pd.DataFrame, labels: pd.DataFrame) -> list[Sample]:
    """Make a sample of each combination of labels, in the order in which they first appear."""
    if labels.columns.empty:
        return [_sample({}, frame)]
    groups = frame.groupby([labels[name].to_numpy() for name in labels], sort=False)
    if groups.ngroups > MAX_SAMPLES:
        raise UserError(f"{', '.join(labels)} give more than the limit of {MAX_SAMPLES:,} fits")
    named = [(dict(zip(labels, levels, strict=True)), rows) for levels, rows in groups]
    samples = [
        sample
        for label, rows in named
        for sample in [_sample({name: level for name, level in label.items() if level}, rows)]
        # Instruction rows, and the last row of a file that was cut off, have empty labels.
        if len(sample.data) or (all(label.values()) and {*sample.left_out} - {"not a trial"})
    ]
    if not samples:
        raise UserError("no group has any trials, so there is nothing to fit")
    return samples


def count_left_out(rows: pd.DataFrame) -> dict[str, int]:
    """Count the rows that are left out, by reason."""
    counts = rows["left_out", "reason"].value_counts(sort=False)
    return {reason: int(count) for reason, count in counts.items() if count}


def stimuli_of(rows: pd.DataFrame) -> dict[str, Array]:
    """Give each dimension's column."""
    return {name: levels.to_numpy(float) for name, levels in rows["stimulus"].items()}


def _sample(label: Label, rows: pd.DataFrame) -> Sample:
    used = rows[rows["left_out", "reason"].isna()]
    counts = used["count"].to_numpy(float)
    # Blocks of trials at one stimulus stay apart, since their scatter shows an observer's drift.
    blocks = 0 < len(counts) <= _MOST_BLOCKS and counts.sum(axis=1).min() > 1
    data = (Observations if blocks else Observations.from_counts)(stimuli_of(used), counts)
    if "record" not in rows:
        return Sample(label, data, count_left_out(rows))
    by_rule = {
        rule: Observations(stimuli_of(own), own["count"].to_numpy(float))
        for rule, own in used.groupby(("record", "rule"), sort=False)
    }
    return Sample(
        label, data, {}, by_rule, used["record", "key"].value_counts(normalize=True).max()
    )


def _one_spelling(texts: pd.Series) -> pd.Series:
    """0.5, 0.50 and 0,5 are one level."""
    first: dict[float | str, str] = {}
    numbers = {text: loose_number(text) for text in texts.unique()}
    return texts.map({t: first.setdefault(t if n is None else n, t) for t, n in numbers.items()})


def _levels(values: pd.Series, texts: Sequence[str] | None) -> pd.Series:
    distinct = values.dropna().unique()
    if texts:
        return values.map(dict(enumerate(texts))).fillna("")
    if len({f"{value:g}" for value in distinct}) <= _MOST_LEVELS:
        return values.map({value: f"{value:g}" for value in distinct}).fillna("")
    bands = values.groupby(pd.qcut(values, 4, labels=False, duplicates="drop").to_numpy())
    low, high = (bands.transform(end).map("{:.4g}".format) for end in ("min", "max"))
    return (low + " to " + high).where(values.notna(), "")


def _follows(labels: pd.DataFrame, name: str, others: list[str], subject: str | None) -> bool:
    """Whether a column adds nothing to the others, or is a value of each subject's own."""
    with_it = _combinations(labels, [*others, name])
    if with_it <= _combinations(labels, others):
        return True
    own = [subject, *others] if subject else others
    personal = with_it > max(2, _combinations(labels, own) / 2)
    return personal and _combinations(labels, [*own, name]) == _combinations(labels, own)


def _combinations(labels: pd.DataFrame, names: Sequence[str]) -> int:
    return len(labels[list(names)].drop_duplicates()) if names else 1


def _ordered(levels: Sequence[str], order: Sequence[str]) -> list[str]:
    levels = list(dict.fromkeys([*order, *levels]))
    numbers = {level: loose_number(level.partition(" to ")[0] or "0") for level in levels}
    if order or None in numbers.values():
        return levels
    return sorted(levels, key=lambda level: numbers[level] or 0)


def _twins(frame: pd.DataFrame, labels: pd.DataFrame, factors: Sequence[str]) -> dict[str, Twin]:
    """Find the value or dimension that each condition stands for."""
    if "condition" not in factors or "record" not in frame:
        return {}
    columns = pd.concat([frame[part] for part in ("value", "stimulus") if part in frame], axis=1)
    spans = columns.groupby(labels["condition"].to_numpy()).agg(["min", "max"])
    for name in columns:
        low, high = spans[name, "min"], spans[name, "max"]
        if low.is_unique and np.array_equal(low, high):
            return {"condition": Twin(name, low.to_dict())}
    return {}
