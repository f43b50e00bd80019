"""The analyses of Trenti et al. for a lab's own subjects."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import cast

import numpy as np

from engine.arrays import Array
from engine.inference.answer_check import score_shows_seeing
from engine.inference.means import margin_of_error, t_test
from engine.inference.proportions import wilson
from engine.opl.efficiency import CurveEstimate
from experiments.cores import in_order
from experiments.reports.panels import Panel, Series, Style, as_one_line, mean_and_sem
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, listed, share, with_interval
from experiments.storage.record import Record, Subjects
from experiments.tasks.opl.measures import LEAST_BLOCKS, Learning, measure_learning

_AXES = ("Learning trial", "Proportion correct")
_MOST_LISTED = 4  # sessions that get a finding of their own at the top
METHOD = (
    "Proportions have Wilson intervals, and the gain across subjects a paired Student one. A "
    "subject was left out for reversed keys, for one key, or if guessing explained the score on "
    "easy trials 20 times as well as attending did; a poor score alone left no one out. "
    "Successive learning trials were compared by paired "
    "t-tests, and sessions by Welch's, with a Bonferroni correction over each subject's "
    "tests. Each model observer's d′ and parameter were fitted to all the learning trials by "
    "maximum likelihood, with 95% profile-likelihood intervals; its curves came from 4,000 "
    "simulated blocks. Efficiency is the squared ratio of the speed contrast that "
    "the ideal observer needs to the one shown. Its intervals carry the binomial error of the "
    "subject's proportions."
)


def analyze_learning(
    subjects: Subjects, left_out: Mapping[str, str], report: Report, cores: int | None
) -> Fields:
    """Add each subject's thresholds, learning curves, efficiencies and tests to the report.

    Returns:
        The learning sessions' results for `--json`.
    """
    records = [record for having in subjects.values() for record in having]
    learning = sorted(
        (record for record in records if record.header.settings),
        key=lambda record: (record.header.subject, record.header.session),
    )
    preliminary = [record for record in records if not record.header.settings]
    results = in_order("Model observers", [partial(measure_learning, r) for r in learning], cores)
    if not results:
        report.findings.append("No learning block has been finished yet.")
        _add_thresholds(report, preliminary)
        return {"sessions": []}
    sound = [result for result in results if result.subject not in left_out]
    sessions = list(dict.fromkeys(result.session for result in results))
    by_subject = {r.subject: [o for o in results if o.subject == r.subject] for r in results}
    report.heading("Learning")
    _add_group(report, sessions, sound)
    report.findings += map(_finding, sound if len(sound) <= _MOST_LISTED else ())
    report.table(
        "learning", "Speed answers and efficiencies, with 95% intervals.", _by_trial(results)
    )
    caption = (
        "Direction answers (chance is 25%), and the share of steps on which another dot was a "
        "likelier origin than the true one."
    )
    report.table("sessions", caption, [_overall(result) for result in results])
    _add_thresholds(report, preliminary)
    report.heading("Each subject")
    for subject, own in by_subject.items():
        with report.folded(": ".join(filter(None, [subject, left_out.get(subject)]))):
            for result in own if subject not in left_out else ():
                report.text(_finding(result))
            _add_subject(report, subject, own, sessions)
    report.methods.append(METHOD)
    return {"sessions": [_as_json(result) for result in results]}


def _add_thresholds(report: Report, records: Sequence[Record]) -> None:
    rows = [
        {"subject": f"sub-{record.header.subject}", "session": record.header.session}
        | {"trials": found["trials"], "threshold (rad)": found["threshold"]}
        | dict(zip(("95% low", "95% high"), found["threshold_95"], strict=True))
        for record in records
        for found in cast(dict[str, Fields], record.header.result or {}).values()
        if "threshold" in found
    ]
    if rows:
        report.heading("Preliminary sessions")
        report.table("thresholds", "The direction noise at which the subject is 75% correct.", rows)


def _finding(result: Learning) -> str:
    first, last = result.correct[:, 0], result.correct[:, -1]
    p = t_test(first, last, paired=True)
    verdict = "no clear learning"
    if p < 0.05:
        verdict = "learning" if last.mean() > first.mean() else "a decline"
    sentence = (
        f"{result.subject}, {result.session} ({counted(len(first), 'block')}): {verdict}. Speed "
        f"answers were {first.mean():.0%} right on the first trial and {last.mean():.0%} on the "
        f"last{'' if np.isnan(p) else f' (p = {p:.2g})'}; the direction was found in "
        f"{result.directions_right / len(first):.0%} of blocks."
    )
    above_chance = score_shows_seeing(int(result.correct.sum()), result.correct.size, 0.5)
    if result.fits and above_chance:  # any observer fits a guesser
        best, *others = sorted(result.fits, key=lambda name: result.fits[name].aic)
        close = [name for name in others if result.fits[name].aic < result.fits[best].aic + 4]
        sentence += f" The {best} observer fits the curve best"
        if (fit := result.fits[best]).value is not None and fit.interval:
            sentence += f", with {fit.parameter} {with_interval(fit.value, *fit.interval)}"
        sentence += f", but not clearly better than {listed(close)}." if close else "."
    return sentence


def _by_trial(results: Sequence[Learning]) -> list[Row]:
    rows: list[Row] = []
    for result in results:
        low, high = wilson(result.correct.sum(axis=0), len(result.correct))
        measures = {"correct": CurveEstimate(result.correct.mean(axis=0), low, high)}
        if result.efficiencies:
            measures |= zip(
                ("efficiency", "learning efficiency (%)"), result.efficiencies, strict=True
            )
        for trial in range(result.condition.trials):
            row = result.names | {"trial": trial + 1}
            for name, estimate in measures.items():
                ends = {
                    name: estimate.value,
                    f"{name} low": estimate.low,
                    f"{name} high": estimate.high,
                }
                row |= {key: float(values[trial]) for key, values in ends.items()}
            rows.append(row)
    return rows


def _overall(result: Learning) -> Row:
    return result.names | {
        "blocks": len(result.correct),
        "direction SD (rad)": result.condition.direction_sd,
        "direction right (95%)": share(result.directions_right, len(result.correct)),
        "correspondence noise": result.correspondence,
    }


def _tests(results: Sequence[Learning]) -> list[Row]:
    tests = {
        f"{r.session}: trial {t} against {t + 1}": t_test(
            r.correct[:, t - 1], r.correct[:, t], paired=True
        )
        for r in results
        for t in r.trials[:-1]
    }
    for one, other in combinations(results, 2):
        for trial, pair in enumerate(zip(one.correct.T, other.correct.T, strict=False), 1):
            tests[f"trial {trial}: {one.session} against {other.session}"] = t_test(
                *pair, paired=False
            )
    return [
        {"comparison": name, "p": p, "corrected p": float(np.minimum(1, p * len(tests)))}
        for name, p in tests.items()
    ]


def _scores(result: Learning, label: str, style: Style, colour: int | None) -> Series:
    interval = wilson(result.correct.sum(axis=0), len(result.correct))
    return Series(result.trials, result.correct.mean(axis=0), label, style, colour, interval)


def _add_group(report: Report, sessions: Sequence[str], results: Sequence[Learning]) -> None:
    series = []
    for colour, session in enumerate(sessions):
        own = [result for result in results if result.session == session]
        own = [result for result in own if len(result.trials) == len(own[0].trials)]
        if len(own) == 1:
            series.append(_scores(own[0], session, "joined", colour))
        elif own:
            curves, trials = np.array([r.correct.mean(axis=0) for r in own]), own[0].trials
            mean, error = mean_and_sem(curves)
            series.append(Series(*as_one_line(trials, curves), "", "faint", colour))
            series.append(Series(trials, mean, session, "joined", colour, error))
            report.findings += [_group_finding(session, curves)] * (len(own) > 2)
    caption = "Speed answers: mean ± SEM over the faint subjects, or one subject's 95% intervals."
    report.figure(
        "learning-group", caption, [Panel("", *_AXES, series, whole_x=True)] if series else []
    )


def _group_finding(session: str, curves: Array) -> str:
    gains = 100 * (curves[:, -1] - curves[:, 0])
    gain, margin = float(gains.mean()), margin_of_error(gains)
    verdict = (
        "no clear learning" if abs(gain) <= margin else "learning" if gain > 0 else "a decline"
    )
    return (
        f"Across {len(curves)} subjects, {session}: {verdict}. Speed answers were "
        f"{curves[:, 0].mean():.0%} right on the first trial and {curves[:, -1].mean():.0%} on the "
        f"last, a gain of {with_interval(gain, gain - margin, gain + margin, 'points')}."
    )


def _add_subject(
    report: Report, subject: str, results: Sequence[Learning], sessions: Sequence[str]
) -> None:
    curves, fitted = [], []
    absolute: list[Series] = []
    learning: list[Series] = []
    for result in results:
        colour, trials = sessions.index(result.session), result.trials
        curves.append(_scores(result, result.session, "joined", colour))
        if result.fits:
            label = f"ideal, fitted to {result.session}"
            curves.append(Series(trials, result.fits["ideal"].curve, label, "dashed", colour))
            lines = [
                Series(trials, f.curve, name, "line", i)
                for i, (name, f) in enumerate(result.fits.items())
            ]
            lines.append(_scores(result, "subject", "points", None))
            fitted.append(Panel(result.session, *_AXES, lines, whole_x=True))
        else:
            report.caution(
                f"No observer is fitted to {result.session}: that takes {LEAST_BLOCKS} blocks, and "
                "a score above chance but short of perfect."
            )
        for series, found in zip((absolute, learning), result.efficiencies or (), strict=False):
            if np.isfinite(found.value).any():
                series.append(
                    Series(trials, found.value, "", "joined", colour, (found.low, found.high))
                )
    # Where the ideal observer has little to learn, learning efficiency swings without limit.
    wild = any(np.nanmax(np.abs(np.array(series.interval))) > 400 for series in learning)
    panels = [
        Panel("", _AXES[0], label, series, limits, whole_x=True)
        for label, series, limits in (
            (_AXES[1], curves, None),
            ("Absolute efficiency", absolute, None),
            ("Learning efficiency (%)", learning, (-200, 400) if wild else None),
        )
        if series
    ]
    report.figure(
        f"learning-{subject}", "Speed answers and efficiencies, with 95% intervals.", panels
    )
    tests = _tests(results)
    report.table(f"tests-{subject}", f"t-tests, Bonferroni-corrected for {len(tests)}.", tests)
    caption = "Each model observer, with its d′ and any parameter fitted to all the trials."
    report.figure(f"observers-{subject}", caption, fitted)
    caption = "The fitted observers with 95% intervals, and their scores on the very dots shown."
    report.table(f"observers-{subject}", caption, [row for r in results for row in _observers(r)])


def _observers(result: Learning) -> list[Row]:
    least = min((fit.aic for fit in result.fits.values()), default=0)
    rows: list[Row] = []
    for name, curve in result.same_dots.items():
        row: Fields = {"session": result.session, "observer": name}
        if fit := result.fits.get(name):
            row |= {"parameter": fit.parameter, "value": fit.value}
            row |= dict(zip(("95% low", "95% high"), fit.interval or (None, None), strict=True))
            row |= {"d′": fit.d_prime}
            row |= dict(zip(("d′ low", "d′ high"), fit.d_prime_interval, strict=True))
            row |= {"ΔAIC": fit.aic - least}
        rows.append(row | {f"same dots, trial {t}": p for t, p in enumerate(curve.tolist(), 1)})
    return rows


def _as_json(result: Learning) -> Fields:
    absolute, learning = (
        (e.value.tolist() for e in result.efficiencies) if result.efficiencies else (None, None)
    )
    return result.names | {
        "blocks": len(result.correct),
        "proportion_correct": result.correct.mean(axis=0).tolist(),
        "direction_correct": result.directions_right / len(result.correct),
        "efficiency": absolute,
        "learning_efficiency": learning,
        "correspondence_noise": result.correspondence,
        "observers": _observers(result),
    }
