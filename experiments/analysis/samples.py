"""One subject's or group's trials, and how the rival models fare on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine import Design, DesignError, Observations
from engine.inference.comparison import Verdict, compare
from experiments.reports.report import Fields
from experiments.terminal import progress


@dataclass(frozen=True)
class Sample:
    """The trials that are fitted together.

    Attributes:
        label: What sets them apart, such as {"subject": "sub-007"}; empty for all trials.
        data: The trials.
        left_out: How many rows were not used, by reason.
    """

    label: dict[str, str]
    data: Observations
    left_out: Mapping[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The label in words."""
        parts = (v if v.startswith("sub-") else f"{key} {v}" for key, v in self.label.items())
        return ", ".join(parts) or "All trials"


@dataclass(frozen=True)
class Compared:
    """The model comparison on one sample.

    Attributes:
        sample: The trials.
        design: The models, with the priors that were used.
        verdicts: By model name; empty if no fit exists.
        reason: Why no fit exists.
    """

    sample: Sample
    design: Design
    verdicts: dict[str, Verdict]
    reason: str = ""

    @property
    def best(self) -> str:
        """The name of the most probable model."""
        return max(self.verdicts, key=lambda name: self.verdicts[name].probability)

    def log_bayes_factor(self, model: str) -> float:
        """Weigh a model against its strongest rival, in nats; NaN if it has none."""
        others = [v.log_evidence for name, v in self.verdicts.items() if name != model]
        return self.verdicts[model].log_evidence - max(others, default=np.nan)

    def as_json(self) -> Fields:
        """Give one entry of `groups` in the `--json` of `fit` and `analyze`."""
        models = {
            name: {
                "probability": verdict.probability,
                "log_evidence": verdict.log_evidence,
                "grid_probability": verdict.grid_probability,
                "grid_log_evidence": verdict.grid_log_evidence,
                "log_likelihood": verdict.fit.log_likelihood,
                "aic": verdict.fit.aic,
                "parameters": verdict.fit.parameters,
                "intervals": verdict.intervals,
                "posterior_means": verdict.means,
                "absolute_fit_p": verdict.absolute_fit,
                "cautions": cautions(verdict),
            }
            for name, verdict in self.verdicts.items()
        }
        return {
            "group": self.sample.label,
            "trials": self.sample.data.trials,
            "left_out": dict(self.sample.left_out),
            "models": models,
        } | ({"error": self.reason} if self.reason else {})


def compare_all(pairs: Sequence[tuple[Sample, Design]], seed: int = 0) -> list[Compared]:
    """Compare each design's models on its sample. One that has no fit does not stop the rest."""
    results: list[Compared] = []
    with progress("Fits") as advance:
        for sample, design in pairs:
            advance(len(results), len(pairs))
            try:
                results.append(Compared(sample, design, compare(design, sample.data, seed)))
            except DesignError as error:
                results.append(Compared(sample, design, {}, str(error)))
        advance(len(pairs), len(pairs))
    return results


def cautions(verdict: Verdict) -> list[str]:
    """List what stands in the way of taking a fit at face value."""
    fit, undetermined = verdict.fit, verdict.undetermined
    found = [f"the data cannot determine {name}" for name in undetermined]
    found += [
        f"the estimate of {name} sits on its bound, {fit.parameters[name]:g}"
        for name in fit.on_bound
        if name not in undetermined
    ]
    found += [
        f"the posterior of {name} piles on its grid's edge, {end:g}"
        for name, end in verdict.piled_edges
    ]
    if verdict.absolute_fit < 0.01:
        found.append(f"it fits the data badly (p = {verdict.absolute_fit:.2g} by simulation)")
    return found
