"""Measures that need no model: the columns that each takes, and what it gives for one sample."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.arrays import Array, Columns
from engine.inference.censoring import Estimate, OpenSide, open_side
from engine.measures import spread, times
from engine.measures.detection import CRITERION, D_PRIME, Rates, proportion
from engine.measures.metacognition import fit_meta_d, rating_counts
from experiments.analysis.rows import Quantity
from experiments.config.schema.analysis import AnalysisConfig
from experiments.tables.tidy import COUNT, TIME

Found = dict[str, Estimate]  # by the quantity's name
UNTIMED = "untimed"  # marks trials with no time, in a table whose times are not measured
SETTING = "setting on the scale"  # where a response was worked out from one
DIRECTION = "direction of the response"  # 1 where it rises with the setting, and −1 where it falls
_D_PRIME = Quantity("d_prime", "d′", is_signed=True)
_AT_AN_END = 0.25  # the share of the settings at which their mean is only a bound
_ANGLE_UNITS = {180: "deg", 360: "deg", 3.14: "rad", 6.28: "rad"}


@dataclass(frozen=True)
class MeasurePlan:
    """Which measures to work out, and all that the study or the call says about them.

    Attributes:
        names: Keys of `MEASURES`.
        settings: With any period, target or unit of time that the study implies filled in.
        by_default: Whether no one asked for them. One that the trials cannot give is then dropped.
        dimensions: The stimulus dimensions whose levels are kept apart.
        chosen: Those that are pooled, because a track chose their levels from the answers.
        taken: Names that the study's parameters have, and that no measure's quantity may.
        unit: Of a continuous response.
        expression: What the config works a continuous response out as.
        speeded: Whether the config says from which phase response times run.
        scale: The confidence ratings that the trials have, ascending.
        ends: The least or greatest setting, if the trials pile up there as at a slider's end.
    """

    names: Sequence[str]
    settings: AnalysisConfig
    by_default: bool = False
    dimensions: Sequence[str] = ()
    chosen: Sequence[str] = ()
    taken: Collection[str] = ()
    unit: str = ""
    expression: str = ""
    speeded: bool = False
    scale: Array = field(default_factory=lambda: np.empty(0))
    ends: Mapping[OpenSide, float] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: AnalysisConfig) -> "MeasurePlan":
        """Make the plan of some settings' measures, with no study."""
        return cls(settings.measures or [], settings)

    @property
    def columns(self) -> list[str]:
        """The columns that the measures cannot do without."""
        return list(dict.fromkeys(k for name in self.names for k in self.columns_of(name)))

    def columns_of(self, measure: str) -> Sequence[str]:
        """List one measure's columns, with the answer first. A rating may hold the choice too."""
        usual = MEASURES[measure].columns
        is_rated = self.settings.yes_from is not None and "signal" in usual
        return ["confidence", "signal"] if is_rated else usual

    @property
    def binary(self) -> list[str]:
        """The columns that hold 0 or 1."""
        return ["correct", *(["signal", "response"] if "signal" in self.columns else [])]

    def quantities(self, measure: str) -> dict[str, Quantity]:
        """Describe what a measure gives, under each one's usual name."""
        period = round(self.settings.period or 0, 2)
        unit = self.unit or _ANGLE_UNITS.get(period, "")
        units = {TIME: self.settings.time_unit or "", "error": unit, "setting": unit}
        found = {}
        for usual in MEASURES[measure].quantities:
            own = replace(usual, unit=units.get(measure, ""))
            if usual.name in ("bias", "mean"):
                own = replace(own, period=self.settings.period)
            if usual.name == "mean" and (words := self.settings.labels.get("response")):
                own = replace(own, words=words)
            if usual.name in self.taken:
                own = replace(own, name=f"observed_{own.name}", words=f"observed {own.words}")
            found[usual.name] = replace(own, words=self.settings.labels.get(own.name, own.words))
        return found


@dataclass(frozen=True)
class Measure:
    """A way to sum up a sample's trials.

    Attributes:
        columns: Those that it needs, with the answer first. A trial that lacks one is left out.
        quantities: What it gives.
        estimate: Gives those that some trials allow, from their columns and their `COUNT`.
        needs: What to say if a sample does not give them all.
        lacking: Says instead what some trials lack, if there are several things that they might.
        reversed_below: Under this value of its first quantity, the keys may have been reversed.
    """

    columns: Sequence[str]
    quantities: Sequence[Quantity]
    estimate: Callable[[Columns, MeasurePlan], Found]
    needs: str
    lacking: Callable[[Columns, MeasurePlan], str] | None = None
    reversed_below: float = -np.inf


def detection_counts(values: Columns) -> Array:
    """Count a sample's trials by signal and response."""
    cells = (2 * values["signal"] + values["response"]).astype(int)
    return np.bincount(cells, values[COUNT], 4).reshape(2, 2)


def confidence_counts(values: Columns, plan: MeasurePlan) -> Array:
    """Count a sample's trials by signal, response and rating."""
    signal, response, confidence = (values[k] for k in ("signal", "response", "confidence"))
    return rating_counts(signal, response, confidence, values[COUNT], plan.scale)


def _accuracy(values: Columns, plan: MeasurePlan) -> Found:
    wrong, right = np.bincount(values["correct"].astype(int), values[COUNT], 2).tolist()
    return {"accuracy": proportion(right, wrong)}


def _response_time(values: Columns, plan: MeasurePlan) -> Found:
    return {TIME: times.median(values[TIME])}


def _d_prime(values: Columns, plan: MeasurePlan) -> Found:
    counts = detection_counts(values)
    if not counts.any(axis=1).all():
        return {}
    rates = Rates(counts, plan.settings.padding)
    return {"d_prime": rates.estimate(D_PRIME), "criterion": rates.estimate(CRITERION)}


def _meta_d_prime(values: Columns, plan: MeasurePlan) -> Found:
    counts = confidence_counts(values, plan)
    if not counts.any(axis=(1, 2)).all():
        return {}
    fit = fit_meta_d(counts, plan.settings.padding)
    found = {"d_prime": fit.d_prime, "meta_d_prime": fit.meta_d_prime, "m_ratio": fit.m_ratio}
    return {name: estimate for name, estimate in found.items() if estimate}


def _meta_d_prime_lacks(values: Columns, plan: MeasurePlan) -> str:
    counts = confidence_counts(values, plan)
    choices = counts.sum(axis=2)
    if not choices.any(axis=1).all():
        return "meta-d′ needs trials with the signal and trials without it"
    if not choices.any(axis=0).all():
        return "meta-d′ needs both responses, and only one was given"
    if choices.trace() in (0, choices.sum()):
        return f"meta-d′ needs some {'wrong' if choices.trace() else 'right'} answers"
    if counts.any(axis=(0, 1)).sum() < 2:
        return "meta-d′ needs two or more ratings, and only one was used"
    if choices[0, 0] * choices[1, 1] == choices[0, 1] * choices[1, 0]:
        return "meta-d′ needs a d′ that is not 0"
    return (
        "meta-d′ needs a response that was sometimes correct and sometimes wrong, and was given "
        "with two or more different ratings"
    )


def _mean_and_sd(mean_name: str, numbers: Array, values: Columns, plan: MeasurePlan) -> Found:
    if len(numbers) < 2:
        return {}
    period = plan.settings.period
    mean, sd = spread.circular(numbers, period) if period else spread.linear(numbers)
    settings = values.get(SETTING, values["response"])
    directions = values.get(DIRECTION, np.ones(len(numbers)))
    further = np.zeros(len(numbers))  # which way each response would have gone on; NaN if unknown
    for side, end in plan.ends.items():
        if (at_end := settings == end).mean() >= _AT_AN_END:
            further[at_end] = directions[at_end] * (1 if side == "above" else -1)
    if side := open_side(below=not (further >= 0).all(), above=not (further <= 0).all()):
        mean = mean._replace(censored=side)
        # The true spread is wider too. If a response is relative to a varying standard, though,
        # the end of the scale adds a spread of its own.
        is_bound = np.ptp(settings) and sd.low > 0 and not np.ptp(numbers[further != 0])
        sd = sd._replace(censored="above" if is_bound else "both")
    return {mean_name: mean, "sd": sd}


def _error(values: Columns, plan: MeasurePlan) -> Found:
    return _mean_and_sd("bias", values["response"] - values["target"], values, plan)


def _setting(values: Columns, plan: MeasurePlan) -> Found:
    return _mean_and_sd("mean", values["response"], values, plan)


MEASURES: Mapping[str, Measure] = {
    "accuracy": Measure(
        columns=["correct"],
        quantities=[
            Quantity("accuracy", "proportion correct", is_proportion=True, is_counted=True)
        ],
        estimate=_accuracy,
        needs="the proportion correct needs trials that are scored as right or wrong",
        reversed_below=0.5,
    ),
    TIME: Measure(
        columns=[TIME],
        quantities=[
            Quantity(TIME, "response time", interval="CI", directions=("longer", "shorter"))
        ],
        estimate=_response_time,
        needs="a response time needs a trial that was timed, and was neither wrong nor trimmed",
    ),
    "d_prime": Measure(
        columns=["response", "signal"],
        quantities=[_D_PRIME, Quantity("criterion", "criterion", is_signed=True)],
        estimate=_d_prime,
        needs="d′ needs trials with the signal and trials without it",
        reversed_below=0,
    ),
    "meta_d_prime": Measure(
        columns=["response", "signal", "confidence"],
        quantities=[
            _D_PRIME,
            Quantity("meta_d_prime", "meta-d′", is_signed=True),
            Quantity("m_ratio", "M-ratio"),
        ],
        estimate=_meta_d_prime,
        needs="meta-d′ needs trials that have a signal, a response and a rating",
        lacking=_meta_d_prime_lacks,
        reversed_below=0,
    ),
    "error": Measure(
        columns=["response", "target"],
        quantities=[
            Quantity("bias", "bias", interval="CI"),
            Quantity("sd", "SD of the errors", log=True, interval="CI"),
        ],
        estimate=_error,
        needs="a bias and an SD need two or more trials",
    ),
    "setting": Measure(
        columns=["response"],
        quantities=[
            Quantity("mean", "mean setting", interval="CI"),
            Quantity("sd", "SD of the settings", log=True, interval="CI"),
        ],
        estimate=_setting,
        needs="a mean and an SD need two or more trials",
    ),
}
