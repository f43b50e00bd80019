"""What a track is for: to identify the true model, or to measure parameters precisely enough.

An aim is assessed after several numbers of trials, which the shapes here call `lengths`.
"""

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
class ModelObservers:
    """The simulated observers who follow one true model.

    Attributes:
        model: The true model.
        model_index: Its index among the track's models.
        table: What they did, with the evidence and any estimates at each of the lengths.
    """

    model: Model
    model_index: int
    table: ObserverTable


class Aim(ABC):
    """Says when a simulated observer has done enough trials, and whether the result is right.

    Attributes:
        needs_estimates: Whether it is about the parameters, and not the models.
        errors_in_words: What a report calls the results that are wrong.
    """

    needs_estimates: ClassVar[bool]
    errors_in_words: ClassVar[str]

    @abstractmethod
    def margins(self, observers: ModelObservers) -> Array:
        """Give the log of the factor by which the aim is passed, of shape (observers, lengths).

        A margin is negative until the aim is reached.
        """

    @abstractmethod
    def wrong(self, observers: ModelObservers) -> Array:
        """Say whether the result would be wrong, as booleans of shape (observers, lengths)."""

    @abstractmethod
    def describe(self) -> str:
        """Give the words that complete "The aim is …"."""


@dataclass(frozen=True)
class IdentifyModel(Aim):
    """The true model is to lead every other by a Bayes factor."""

    bayes_factor: float
    needs_estimates = False
    errors_in_words = "wrong verdicts"

    @override
    def margins(self, observers: ModelObservers) -> Array:
        log_bayes_factors = lead(observers.table.log_evidence, observers.model_index)
        return np.asarray(log_bayes_factors - np.log(self.bayes_factor))

    @override
    def wrong(self, observers: ModelObservers) -> Array:
        log_evidence = observers.table.log_evidence
        ordered = np.sort(log_evidence, axis=-1)
        decided = ordered[..., -1] - ordered[..., -2] > np.log(self.bayes_factor)
        return np.asarray(decided & (log_evidence.argmax(axis=-1) != observers.model_index))

    @override
    def describe(self) -> str:
        return f"a Bayes factor above {self.bayes_factor:g} for the true model"


@dataclass(frozen=True)
class Precision(Aim):
    """Each parameter is to have a posterior SD below its limit, under the true model.

    Attributes:
        limits: The largest SD allowed, by the parameter's name.
        relative: The parameters whose limit is a share of the estimate.
        origin: Words that say where the limits come from, if no one stated them.
    """

    limits: Mapping[str, float]
    relative: frozenset[str] = frozenset()
    origin: str = ""
    needs_estimates = True
    errors_in_words = "95% intervals that miss the truth"

    @classmethod
    def stated(cls, sds: Mapping[str, str], design: Design) -> "Precision":
        """Read the SD that is wanted of each parameter, which is a text such as 0.05 or 15%.

        Raises:
            UserError: If the design has no such free parameter, or the SD makes no sense for it.
        """
        limits = {name: _sd_limit(name, text, design) for name, text in sds.items()}
        return cls(limits, frozenset(name for name, text in sds.items() if "%" in text))

    @classmethod
    def reached(
        cls, design: Design, by_model: Sequence[ModelObservers], share: float
    ) -> "Precision":
        """Give the precision in the track's targets at which this share of the observers ended."""
        targets = design.targets or design.with_times.free_parameters
        parameters = [p for p in design.models[0].free if p.name in targets]
        names = [p.name for p in parameters]
        relative = frozenset(p.name for p in parameters if p.logarithmic)
        unscaled = cls(dict.fromkeys(names, 1), relative)
        final_sds = np.concatenate([unscaled._sd_ratios(each)[:, -1] for each in by_model])
        # The median SDs are scaled by one factor, until enough observers are within all of them.
        medians = np.maximum(np.median(final_sds, axis=0), 1e-12)
        limits = medians * np.quantile((final_sds / medians).max(axis=1), share)
        rounded = [float(f"{max(limit, 1e-12):.2g}") for limit in limits]
        origin = f" (where about {share:.0%} of observers end now)"
        return cls(dict(zip(names, rounded, strict=True)), relative, origin)

    @override
    def margins(self, observers: ModelObservers) -> Array:
        return np.asarray(-np.log(self._sd_ratios(observers).max(axis=-1) + 1e-300))

    @override
    def wrong(self, observers: ModelObservers) -> Array:
        is_limited = [parameter.name in self.limits for parameter in observers.model.free]
        _, low, high, _ = np.moveaxis(observers.table.estimates[:, :, is_limited], -1, 0)
        true = observers.table.true_values[:, None, is_limited]
        return np.asarray(((true < low) | (true > high)).any(axis=-1))

    @override
    def describe(self) -> str:
        limits = listed(
            f"{100 * limit:g}% of {name}" if name in self.relative else f"{limit:g} in {name}"
            for name, limit in self.limits.items()
        )
        return f"a posterior SD below {limits}{self.origin}"

    def _sd_ratios(self, observers: ModelObservers) -> Array:
        """Give each SD over its limit, of shape (observers, lengths, parameters with a limit)."""
        ratios = []
        for index, parameter in enumerate(observers.model.free):
            if parameter.name not in self.limits:
                continue
            mean, low, high, sd = np.moveaxis(observers.table.estimates[:, :, index], -1, 0)
            if parameter.name in self.relative and parameter.low > 0:
                # Its logarithm's SD. The SD over the mean stays small however wide a posterior is.
                sd = np.log(high / low) / (2 * Z95)
            elif parameter.name in self.relative:
                sd = sd / (np.abs(mean) + 1e-300)
            ratios.append(sd / self.limits[parameter.name])
        return np.stack(ratios, axis=-1)


def _sd_limit(name: str, text: str, design: Design) -> float:
    if name not in design.free_parameters:
        remedy = choose_from(name, design.free_parameters)
        raise UserError(f"--precision {name}: there is no such free parameter; {remedy}")
    try:
        limit = float(text.removesuffix("%"))
    except ValueError:
        limit = np.nan
    if not 0 < limit < np.inf:
        raise UserError(f"--precision {name}={text}: give an SD, such as 0.05 or 15%")
    if "%" in text:
        return limit / 100
    widths = [p.high - p.low for model in design.models for p in model.free if p.name == name]
    if limit >= max(widths) / 2:
        raise UserError(
            f"--precision {name}={text}: the grid of {name} is so narrow that every SD is below "
            "that; give a smaller one, or add % for a share of the estimate"
        )
    return limit
