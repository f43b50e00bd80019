"""The model comparison, in words and tables. Both `fit` and `analyze` report it."""

from collections.abc import Sequence

import numpy as np

from engine.inference.group import random_effects
from experiments.analysis.samples import Compared, cautions
from experiments.config.design import DesignConfig
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, factor, listed, probability

_FINDINGS_SHOWN = 12
METHOD = (
    "Each model was fitted by bounded maximum likelihood from 100 starts; 95% intervals come from "
    "the profile likelihood. Evidence was integrated over the continuous priors by sequential "
    "Monte Carlo (by importance sampling beyond 3,000 distinct stimuli), and also summed over the "
    "parameter grid where there was one. Absolute fit was tested by a parametric bootstrap of the "
    "deviance, with 2,000 simulated data sets."
)


def finding(config: DesignConfig, result: Compared) -> str:
    """Say which model the data favour, or give the estimates if there is only one model."""
    name = result.sample.name
    if not result.verdicts:
        return f"{name}: no fit exists, because {result.reason}."
    best, verdict = result.best, result.verdicts[result.best]
    opening = f"{name} ({counted(result.sample.data.trials, 'trial')})"
    if len(result.verdicts) == 1:
        estimates = [
            f"{config.label(key)} is {verdict.fit.parameters[key]:.3g} ({low:.3g} to {high:.3g})"
            for key, (low, high) in verdict.intervals.items()
        ]
        sentence = f"{opening}: under the {best} model, {listed(estimates or ['nothing is free'])}."
    else:
        lead = result.log_bayes_factor(best)
        strength = "strongly favour" if lead > np.log(20) else "favour"
        if lead <= np.log(3):
            strength = "do not tell the models apart; they lean to"
        sentence = (
            f"{opening}: the data {strength} the {best} model (probability "
            f"{probability(verdict.probability)}, Bayes "
            f"factor {factor(lead)} over the next)."
        )
    if doubts := cautions(verdict):
        sentence += f" Take care: {'; '.join(doubts)}."
    return sentence


def add_findings(report: Report, config: DesignConfig, results: Sequence[Compared]) -> None:
    """Add the first samples' findings to the top of the report."""
    report.findings += [finding(config, result) for result in results[:_FINDINGS_SHOWN]]
    if len(results) > _FINDINGS_SHOWN:
        report.findings.append(f"The tables have the other {len(results) - _FINDINGS_SHOWN}.")


def add_tables(report: Report, config: DesignConfig, results: Sequence[Compared]) -> None:
    """Add the tables of model comparison, parameters and cautions."""
    scores: list[Row] = []
    estimates: list[Row] = []
    for result in results:
        label = {key: f"{value}" for key, value in result.sample.label.items()}
        least_aic = min((verdict.fit.aic for verdict in result.verdicts.values()), default=0)
        if result.reason:
            report.caution(f"No fit for {result.sample.name}: {result.reason}.")
        for name, verdict in result.verdicts.items():
            scores.append(
                label
                | {
                    "model": name,
                    "probability": verdict.probability,
                    "log evidence": verdict.log_evidence,
                    "log10 Bayes factor": result.log_bayes_factor(name) / np.log(10),
                    "grid probability": verdict.grid_probability,
                    "grid log evidence": verdict.grid_log_evidence,
                    "log likelihood": verdict.fit.log_likelihood,
                    "AIC": verdict.fit.aic,
                    "ΔAIC": verdict.fit.aic - least_aic,
                    "absolute fit p": verdict.absolute_fit,
                }
            )
            estimates += [
                label
                | {"model": name, "parameter": config.label(key)}
                | {"estimate": verdict.fit.parameters[key], "95% low": low, "95% high": high}
                | {"posterior mean": verdict.means[key]}
                for key, (low, high) in verdict.intervals.items()
            ]
    report.table(
        "model-comparison",
        "Probability and evidence are over the continuous priors, with the grid's beside them: a "
        "coarse grid overstates certainty. Each Bayes factor is against the strongest other model. "
        "A small absolute-fit p means that the model does not describe the data.",
        scores,
    )
    report.table("parameters", "Maximum-likelihood estimates, with their intervals.", estimates)
    doubts = [
        {**result.sample.label, "model": name, "caution": doubt}
        for result in results
        for name, verdict in result.verdicts.items()
        for doubt in cautions(verdict)
    ]
    report.table("cautions", "Estimates that should not be taken at face value.", doubts)


def add_group(
    report: Report, models: Sequence[str], log_evidence: Sequence[Sequence[float]]
) -> Fields:
    """Add random-effects model selection, in which subjects may follow different models.

    Args:
        report: Gains a finding and a table.
        models: Their names.
        log_evidence: In nats, (subjects, models).

    Returns:
        The table's rows by model; nothing with fewer than two subjects or two models.
    """
    if len(log_evidence) < 2 or len(models) < 2:
        return {}
    effects = random_effects(np.array(log_evidence))
    rows = {
        name: {
            "expected share": float(effects.frequency[index]),
            "exceedance probability": float(effects.exceedance[index]),
            "protected exceedance probability": float(effects.protected[index]),
        }
        for index, name in enumerate(models)
    }
    best = int(effects.protected.argmax())
    verb = "is" if effects.protected[best] > 0.9 else "may be"
    report.findings.insert(
        0,
        f"Across all {len(log_evidence)}, the {models[best]} model {verb} the most common "
        f"(protected exceedance probability {probability(effects.protected[best])}).",
    )
    report.table(
        "random-effects",
        "Random-effects model selection. The exceedance probability is that a model is the most "
        "common; the protected one allows that all may be equally common.",
        [{"model": name} | row for name, row in rows.items()],
    )
    return rows
