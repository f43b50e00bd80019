"""The analyses of Trenti et al. for a lab's own subjects."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import cast

import numpy as np

from engine.inference.answer_check import score_shows_seeing
from engine.inference.means import t_test
from engine.opl.efficiency import CurveEstimate
from engine.opl.fitting import ObserverFit
from engine.opl.scores import BLOCKS
from experiments.cores import in_order
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, listed, p_value, share, with_interval
from experiments.storage.record import Record, Subjects
from experiments.tasks.opl import figures
from experiments.tasks.opl.measures import LEAST_BLOCKS, Learning, measure_learning

_MOST_LISTED = 4  # sessions that get a finding of their own at the top
_CLEAR_AIC_DIFFERENCE = 4
_SCORES_CAPTION = "Accuracy of the speed judgements, and efficiency, with 95% intervals."
METHOD = (
    "A session's finding compares its first and last learning trial by a paired t-test. Successive "
    "learning trials were compared by paired t-tests, and sessions by Welch's t-tests, with a "
    "Bonferroni correction over each subject's tests. Each model observer's d′ and parameter were "
    "fitted to all the learning trials by maximum likelihood, with 95% profile-likelihood "
    f"intervals; its curves came from {BLOCKS:,} simulated blocks, with the target's speed "
    "integrated out. Efficiency is the squared ratio of the speed contrast that the ideal observer "
    "needs to the one shown. Its intervals carry the binomial error of the subject's proportions."
)


def analyze_learning(
    subjects: Subjects, left_out: Mapping[str, str], report: Report, cores: int | None
) -> Fields:
    """Add each subject's thresholds, learning curves, efficiencies and tests to the report.

    Args:
        subjects: Each subject's records, which hold only the rows that count.
        left_out: The subjects who are to stay out of group results, each with the reason.
        report: The report so far.
        cores: How many to use, as `in_order` takes it.

    Returns:
        The learning sessions' results for `--json`.
    """
    records = [record for subject in subjects for record in subjects[subject]]
    preliminary = [record for record in records if not record.header.settings]
    learning = [record for record in records if record.header.settings]
    learning.sort(key=lambda record: (record.header.subject, record.header.session))
    tasks = [partial(measure_learning, record) for record in learning]
    results = in_order("Model observers", tasks, cores)
    if not results:
        report.findings.append("No learning block has been finished yet.")
        _add_thresholds(report, preliminary)
        return {"sessions": []}
    included = [result for result in results if result.subject not in left_out]
    sessions = list(dict.fromkeys(result.session for result in results))
    report.heading("Learning")
    if len(included) <= _MOST_LISTED:
        report.findings += map(_session_finding, included)
    trial_rows = [row for result in results for row in _trial_rows(result)]
    report.table("learning", _SCORES_CAPTION, trial_rows)
    caption = (
        "Accuracy of the direction judgements (chance is 25%), and the proportion of dot steps "
        "with a false correspondence, in which another dot was a more likely origin than the true "
        "one."
    )
    report.table("sessions", caption, [_session_row(result) for result in results])
    _add_thresholds(report, preliminary)
    report.heading("Each subject")
    for subject in dict.fromkeys(result.subject for result in results):
        subject_results = [result for result in results if result.subject == subject]
        reason = left_out.get(subject)
        with report.folded(f"{subject}: {reason}" if reason else subject):
            if subject not in left_out:
                for result in subject_results:
                    report.text(_session_finding(result))
            _add_subject(report, subject, subject_results, sessions)
    report.methods.append(METHOD)
    return {"sessions": [_as_json(result) for result in results]}


def _add_thresholds(report: Report, records: Sequence[Record]) -> None:
    rows = []
    for record in records:
        for track in cast(dict[str, Fields], record.header.result or {}).values():
            if "threshold" in track:
                low, high = track["threshold_95"]
                row = {
                    "subject": f"sub-{record.header.subject}",
                    "session": record.header.session,
                    "trials": track["trials"],
                    "threshold (rad)": track["threshold"],
                    "95% low": low,
                    "95% high": high,
                }
                rows.append(row)
    if rows:
        report.heading("Preliminary sessions")
        report.table("thresholds", "The direction noise at which the subject is 75% correct.", rows)


def _add_subject(
    report: Report, subject: str, results: Sequence[Learning], sessions: Sequence[str]
) -> None:
    for result in results:
        if not result.fits:
            report.caution(
                f"No observer is fitted to {result.session}: a fit needs {LEAST_BLOCKS} blocks, "
                "and a score that is above chance but not perfect."
            )
    fitted = [result for result in results if result.fits]
    caption = _SCORES_CAPTION
    if fitted:
        caption += " A line is the ideal observer, fitted to that session."
    report.figure(f"learning-{subject}", caption, figures.subject_panels(results, sessions))
    tests = _test_rows(results)
    caption = f"t-tests, Bonferroni-corrected for {len(tests)}."
    report.table(f"tests-{subject}", caption, tests, p_columns=("p", "corrected p"))
    caption = (
        "The subject's scores, and each model observer with its d′ and any parameter fitted to all "
        "the trials."
    )
    draw = [figures.fit_panel(result) for result in fitted]
    report.figure(f"observers-{subject}", caption, draw, [result.session for result in fitted])
    caption = (
        "The fitted observers with 95% intervals, and their scores on the same dots that the "
        "subject saw."
    )
    rows = [row for result in results for row in _observer_rows(result)]
    report.table(f"observers-{subject}", caption, rows)


def _change_in_words(gain: float, is_clear: bool) -> str:
    if not is_clear:
        return "no clear learning"
    return "learning" if gain > 0 else "a decline"


def _session_finding(result: Learning) -> str:
    first = result.correct[:, 0]
    last = result.correct[:, -1]
    p = t_test(first, last, paired=True)
    change = _change_in_words(last.mean() - first.mean(), is_clear=p < 0.05)
    p_in_words = "" if np.isnan(p) else f" ({p_value(p)})"
    finding = (
        f"{result.subject}, {result.session} ({counted(result.blocks, 'block')}): {change}. Speed "
        f"judgements were {first.mean():.0%} correct on the first trial and {last.mean():.0%} on "
        f"the last{p_in_words}; the direction was identified in "
        f"{result.directions_right / result.blocks:.0%} of blocks."
    )
    above_chance = score_shows_seeing(int(result.correct.sum()), result.correct.size, 0.5)
    if result.fits and above_chance:  # any observer fits a guesser
        finding += f" {_best_fit_finding(result.fits)}"
    return finding


def _best_fit_finding(fits: Mapping[str, ObserverFit]) -> str:
    best_name, *others = sorted(fits, key=lambda name: fits[name].aic)
    best = fits[best_name]
    sentence = f"The {best_name} observer fits the curve best"
    if best.value is not None and best.interval:
        sentence += f", with {best.parameter} {with_interval(best.value, *best.interval)}"
    if close := [name for name in others if fits[name].aic < best.aic + _CLEAR_AIC_DIFFERENCE]:
        sentence += f", but not clearly better than {listed(close)}"
    return f"{sentence}."


def _trial_rows(result: Learning) -> list[Row]:
    measures = {"correct": result.proportion_correct}
    if result.efficiency:
        measures["efficiency"] = result.efficiency
    if result.learning_efficiency:
        measures["learning efficiency (%)"] = result.learning_efficiency
    rows: list[Row] = []
    for trial in range(result.condition.trials):
        row = result.names | {"trial": trial + 1}
        for name, estimate in measures.items():
            row[name] = float(estimate.value[trial])
            row[f"{name} low"] = float(estimate.low[trial])
            row[f"{name} high"] = float(estimate.high[trial])
        rows.append(row)
    return rows


def _session_row(result: Learning) -> Row:
    return result.names | {
        "blocks": result.blocks,
        "direction SD (rad)": result.condition.direction_sd,
        "direction right (95%)": share(result.directions_right, result.blocks),
        "correspondence noise": result.correspondence,
    }


def _test_rows(results: Sequence[Learning]) -> list[Row]:
    """Compare one subject's successive trials within each session, and then the sessions."""
    p_values = {}
    for result in results:
        for trial in result.trials[:-1]:
            name = f"{result.session}: trial {trial} against {trial + 1}"
            earlier = result.correct[:, trial - 1]
            p_values[name] = t_test(earlier, result.correct[:, trial], paired=True)
    for one, other in combinations(results, 2):
        for index in range(min(one.condition.trials, other.condition.trials)):
            name = f"trial {index + 1}: {one.session} against {other.session}"
            p_values[name] = t_test(one.correct[:, index], other.correct[:, index], paired=False)
    return [
        {"comparison": name, "p": p, "corrected p": float(np.minimum(1, p * len(p_values)))}
        for name, p in p_values.items()
    ]


def _observer_rows(result: Learning) -> list[Row]:
    least_aic = min((fit.aic for fit in result.fits.values()), default=0)
    rows: list[Row] = []
    for name, curve in result.same_dots.items():
        row: Fields = {"session": result.session, "observer": name}
        if fit := result.fits.get(name):
            row["parameter"] = fit.parameter
            row["value"] = fit.value
            row["95% low"], row["95% high"] = fit.interval or (None, None)
            row["d′"] = fit.d_prime
            row["d′ low"], row["d′ high"] = fit.d_prime_interval
            row["ΔAIC"] = fit.aic - least_aic
        for trial, score in enumerate(curve.tolist(), start=1):
            row[f"same dots, trial {trial}"] = score
        rows.append(row)
    return rows


def _as_json(result: Learning) -> Fields:
    def values(estimate: CurveEstimate | None) -> list[float] | None:
        return estimate.value.tolist() if estimate else None

    return result.names | {
        "blocks": result.blocks,
        "proportion_correct": result.correct.mean(axis=0).tolist(),
        "direction_correct": result.directions_right / result.blocks,
        "efficiency": values(result.efficiency),
        "learning_efficiency": values(result.learning_efficiency),
        "correspondence_noise": result.correspondence,
        "observers": _observer_rows(result),
    }
