"""Trials that are fitted together, and how a study's trials are laid out in such samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from engine import Observations
from engine.group.differences import Cell

Label = dict[str, str]


@dataclass(frozen=True)
class Sample:
    """The trials that are fitted together.

    Attributes:
        label: What sets them apart, such as {"subject": "sub-007"}; empty for all trials.
        data: The trials.
        left_out: How many rows were not used, by reason.
        by_rule: The trials that each rule chose, one a row in the order shown; only from records.
        key_share: Of the key that was pressed most; only from records.
    """

    label: Label
    data: Observations
    left_out: Mapping[str, int] = field(default_factory=dict)
    by_rule: Mapping[str, Observations] = field(default_factory=dict)
    key_share: float = 0.0

    @property
    def name(self) -> str:
        """The label in words."""
        return name_of(self.label)


@dataclass(frozen=True)
class Twin:
    """A number that goes with each level of a factor, and so can be a figure's axis."""

    name: str
    values: Mapping[str, float]


@dataclass(frozen=True)
class Layout:
    """A study's samples, and the columns that set them apart.

    Attributes:
        samples: Each subject's are together.
        subject: The column that names the subjects, if any.
        by: Columns whose levels are fitted apart, but not compared.
        factors: Columns whose levels are compared.
        levels: Of each of those, in order.
        twins: By factor.
    """

    samples: Sequence[Sample]
    subject: str | None
    by: Sequence[str]
    factors: Sequence[str]
    levels: Mapping[str, Sequence[str]]
    twins: Mapping[str, Twin] = field(default_factory=dict)

    def owner(self, sample: Sample) -> Label:
        """Give the part of a label that stands for one observer."""
        return {k: level for k, level in sample.label.items() if k in (self.subject, *self.by)}

    def subject_of(self, sample: Sample) -> str:
        """Give the subject's ID; it is empty if there is no such column."""
        return sample.label.get(self.subject or "", "")

    def cell(self, sample: Sample) -> Cell:
        """Give the label without the subject."""
        return {name: sample.label.get(name, "") for name in (*self.by, *self.factors)}

    def place(self, cell: Cell) -> list[float]:
        """Give a key that sorts cells. A column with no levels listed must hold numbers."""
        return [
            self.levels[name].index(level) if name in self.levels else float(level)
            for name, level in cell.items()
        ]


def name_of(label: Cell) -> str:
    """Put a label in words."""
    parts = (v if v.startswith("sub-") else f"{key} {v}" for key, v in label.items() if v)
    return ", ".join(parts) or "All trials"
