"""The rows of the tables of results, whose columns docs/reference/result-tables.md defines."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engine.group.contrasts import Cell
from engine.inference.censoring import OpenSide

Scale = Literal["ratio", "difference", ""]


@dataclass(frozen=True)
class Quantity:
    """Something that is estimated for each subject: a parameter, a threshold or a measure.

    Attributes:
        name: As in the tables.
        words: As in a sentence.
        unit: May be empty.
        log: Whether it is averaged and tested as a logarithm, so that its differences are ratios.
        role: A "main" quantity is the study's question, and a "secondary" one is in the findings
            more briefly. A "nuisance" is only in the tables. A "duplicate" says again what a
            parameter does, so a report leaves it out.
        shared: Whether it has one value in all of a subject's cells.
        definition: A sentence that says what it is, where its name cannot.
        is_proportion: Whether it lies between 0 and 1, as the interval of its mean then does.
        interval: What one subject's 95% interval is called.
        directions: The words for a greater and a lesser value.
        lacks: Factors, each with a level at which it cannot exist, as d′ does not at no contrast.
        period: That of an angle.
        is_counted: Whether it is the observed share of its `trials`.
        is_signed: Whether a bound on it says nothing unless it shows on which side of 0 it lies.
        brief: Its words on an axis, if those of a sentence are too long for one.
    """

    name: str
    words: str
    unit: str = ""
    log: bool = False
    role: Literal["main", "secondary", "nuisance", "duplicate"] = "main"
    shared: bool = False
    definition: str = ""
    is_proportion: bool = False
    interval: Literal["credible interval", "CI"] = "credible interval"
    directions: tuple[str, str] = ("higher", "lower")
    lacks: tuple[tuple[str, str], ...] = ()
    period: float | None = None
    is_counted: bool = False
    is_signed: bool = False
    brief: str = ""

    @property
    def worded(self) -> bool:
        """Whether the findings speak of it."""
        return self.role in ("main", "secondary")

    @property
    def scale(self) -> Scale:
        """How two of its values are compared."""
        return "ratio" if self.log else "difference"


class SubjectEstimate(NamedTuple):
    """A row of `estimates`."""

    subject: str
    cell: Cell
    model: str
    name: str
    estimate: float
    low: float
    high: float
    maximum_likelihood: float
    censored: OpenSide
    trials: int
    counted: bool
    unshrunk: float = math.nan

    @property
    def averaged(self) -> float:
        """The value that the group's means and tests take."""
        return self.estimate if math.isnan(self.unshrunk) else self.unshrunk


class PopulationMean(NamedTuple):
    """A row of `population`."""

    cell: Cell
    name: str
    estimate: float
    low: float
    high: float
    sd: float
    subjects: int
    censored: OpenSide


class EffectTest(NamedTuple):
    """A row of `effects`."""

    name: str
    cell: Cell
    effect: str
    F: float
    df1: float
    df2: float
    p: float
    p_at_limits: float
    scale: Scale
    estimate: float
    low: float
    high: float


class Difference(NamedTuple):
    """A row of `differences`."""

    name: str
    factor: str
    first: str
    second: str
    cell: Cell
    scale: Scale
    estimate: float
    low: float
    high: float
    t: float
    df: float
    p: float
    p_at_limits: float
    adjusted_p: float
    subjects: int
    paired: bool


class Trend(NamedTuple):
    """A row of `trends`."""

    name: str
    factor: str
    per: str
    cell: Cell
    scale: Scale
    estimate: float
    low: float
    high: float
    t: float
    df: float
    p: float
    p_at_limits: float
    subjects: int
    departure_p: float


class ModelStanding(NamedTuple):
    """A row of `models`."""

    subject: str
    cell: Cell
    model: str
    probability: float
    log_evidence: float
    log_likelihood: float
    aic: float
    delta_aic: float
    goodness_of_fit_p: float
    eta: float
    trials: int


class Check(NamedTuple):
    """A row of `checks`."""

    subject: str
    cell: Cell
    check: Literal["change", "side"]
    name: str
    chi_square: float
    df: int
    z: float
    p: float
    adjusted_p: float


class Exclusion(NamedTuple):
    """A row of `exclusions`. If a whole subject is left out, its cell has no level of a factor."""

    subject: str
    cell: Cell
    reason: str


class Caution(NamedTuple):
    """A row of `warnings`. Many may share a `warning`, and each has its own `detail`."""

    subject: str
    cell: Cell
    warning: str
    detail: str = ""
    biases: bool = False
