"""What a study is for: a verdict between its models, or estimates of a stated precision."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from engine import Design, Model
from engine.arrays import Array
from engine.inference.proportions import Z95, lead
from experiments.errors import UserError, choose_from
from experiments.reports.wording import listed
from experiments.simulation.job import ObserverTable


@dataclass(frozen=True)
class Cohort:
    """The observers of one true model.

    Attributes:
        truth: That model.
        place: Its place among the track's models.
        table: What they did. Its evidence and estimates are at the trials where the aim is judged.
    """

    truth: Model
    place: int
    table: ObserverTable


class Aim(ABC):
    """Judges simulated observers.

    Attributes:
        measuring: Whether it needs estimates.
        errors: What a report calls the results that are wrong.
    """

    measuring: ClassVar[bool]
    errors: ClassVar[str]

    @abstractmethod
    def margins(self, cohort: Cohort) -> Array:
        """Give the logarithm of the factor by which the aim is passed, (observers, moments)."""

    @abstractmethod
    def wrong(self, cohort: Cohort) -> Array:
        """Say whether the result would be wrong, (observers, moments)."""

    @abstractmethod
    def describe(self) -> str:
        """Give the words that complete "The aim is …"."""


@dataclass(frozen=True)
class FindTheModel(Aim):
    """The true model is to lead every rival by a Bayes factor."""

    bayes_factor: float
    measuring = False
    errors = "wrong verdicts"

    @override
    def margins(self, cohort: Cohort) -> Array:
        return np.asarray(lead(cohort.table.log_evidence, cohort.place) - np.log(self.bayes_factor))

    @override
    def wrong(self, cohort: Cohort) -> Array:
        ordered = np.sort(cohort.table.log_evidence, axis=-1)
        decided = ordered[..., -1] - ordered[..., -2] > np.log(self.bayes_factor)
        return np.asarray(decided & (cohort.table.log_evidence.argmax(axis=-1) != cohort.place))

    @override
    def describe(self) -> str:
        return f"a Bayes factor above {self.bayes_factor:g} for the true model"


@dataclass(frozen=True)
class Precision(Aim):
    """Each parameter is to have a posterior SD below its limit, under the true model.

    Attributes:
        limits: By parameter.
        relative: Those whose limit is a share of the estimate.
        origin: Where the limits come from, if no one stated them.
    """

    limits: Mapping[str, float]
    relative: frozenset[str] = frozenset()
    origin: str = ""
    measuring = True
    errors = "95% intervals that miss the truth"

    @classmethod
    def stated(cls, texts: Sequence[tuple[str, str]], design: Design) -> "Precision":
        """Read pairs of a parameter and its SD, which may be a percentage."""
        limits = {}
        for name, text in texts:
            if name not in design.free_parameters:
                remedy = choose_from(name, design.free_parameters)
                raise UserError(f"--precision {name}: there is no such free parameter; {remedy}")
            try:
                limits[name] = float(text.removesuffix("%")) / (100 if "%" in text else 1)
            except ValueError:
                limits[name] = 0
            if not 0 < limits[name] < np.inf:
                raise UserError(f"--precision {name}={text}: give an SD, such as 0.05 or 15%")
            widths = (
                p.high - p.low for model in design.models for p in model.free if p.name == name
            )
            if "%" not in text and limits[name] >= max(widths) / 2:
                raise UserError(
                    f"--precision {name}={text}: any SD within the grid of {name} is below that; "
                    "give a smaller one, or add % for a share of the estimate"
                )
        return cls(limits, frozenset(name for name, text in texts if "%" in text))

    @classmethod
    def reached(cls, design: Design, cohorts: Sequence[Cohort], share: float) -> "Precision":
        """Give the precision in the track's targets at which this share of observers ended."""
        free = [p for p in design.models[0].free if p.name in (design.targets or [p.name])]
        relative = frozenset(p.name for p in free if p.logarithmic)
        unit = cls(dict.fromkeys((p.name for p in free), 1), relative)
        final = np.concatenate([unit._spreads(cohort)[:, -1] for cohort in cohorts])
        typical = np.maximum(np.median(final, axis=0), 1e-12)
        limits = typical * np.quantile((final / typical).max(axis=1), share)
        rounded = (float(f"{max(limit, 1e-12):.2g}") for limit in limits)
        return cls(
            dict(zip(unit.limits, rounded, strict=True)),
            relative,
            f" (where about {share:.0%} of observers end now)",
        )

    @override
    def margins(self, cohort: Cohort) -> Array:
        return np.asarray(-np.log(self._spreads(cohort).max(axis=-1) + 1e-300))

    @override
    def wrong(self, cohort: Cohort) -> Array:
        places = list(self._places(cohort).values())
        low, high = cohort.table.estimates[..., places, 1], cohort.table.estimates[..., places, 2]
        true = cohort.table.true_values[:, None, places]
        return np.asarray(((true < low) | (true > high)).any(axis=-1))

    @override
    def describe(self) -> str:
        limits = listed(
            f"{100 * limit:g}% of {name}" if name in self.relative else f"{limit:g} in {name}"
            for name, limit in self.limits.items()
        )
        return f"a posterior SD below {limits}{self.origin}"

    def _places(self, cohort: Cohort) -> dict[str, int]:
        return {p.name: place for place, p in enumerate(cohort.truth.free) if p.name in self.limits}

    def _spreads(self, cohort: Cohort) -> Array:
        """Give each SD over its limit, (observers, moments, parameters)."""
        spreads = []
        for name, place in self._places(cohort).items():
            mean, low, high, sd = np.moveaxis(cohort.table.estimates[:, :, place], -1, 0)
            if name in self.relative and cohort.truth.free[place].low > 0:
                # Its logarithm's SD. The SD over the mean stays small however wide a posterior is.
                sd = np.log(high / low) / (2 * Z95)
            elif name in self.relative:
                sd = sd / (np.abs(mean) + 1e-300)
            spreads.append(sd / self.limits[name])
        return np.stack(spreads, axis=-1)
