"""Which phases are marked for a recorder, and how closely their markers follow each other."""

import math
from collections.abc import Sequence

from experiments.trials.trial import Phase, Trial

LEAD_IN = 3  # flips before a trial, which wake an idle GPU
_Stretch = tuple[int, float]  # its marker, or 0, and how many refreshes it lasts


def markers_of(phases: Sequence[Phase]) -> list[int]:
    """Give each phase's marker, or 0. A trial with no marker gets a 1 on its first stimulus."""
    markers = [phase.marker or 0 for phase in phases]
    shown = [place for place, p in enumerate(phases) if p.show and p.first_seconds is None]
    if shown and not any(markers):
        markers[shown[0]] = 1
    return markers


def fewest_refreshes_between_markers(trial: Trial, refresh_hz: float) -> float:
    """Count the fewest refreshes between two markers, if a trial is followed by one like it.

    A phase that waits for an answer counts in full, unless that may have been given already.
    """
    stretches: list[_Stretch] = []
    open_questions = set()
    for phase, marker in zip(trial.phases, markers_of(trial.phases), strict=True):
        refreshes = phase.refreshes(refresh_hz)
        if phase.until and phase.until.name in open_questions and not marker:
            continue
        stretches.append((marker, math.inf if refreshes is None else refreshes))
        if phase.listen:
            open_questions.add(phase.listen.name)

    def pause(seconds: float, least: int) -> _Stretch:
        return 0, max(round(seconds * refresh_hz), least)

    endings: list[list[_Stretch]] = [[]]  # with no feedback, and then with either kind
    if feedback := trial.feedback:
        for phases in (feedback.correct, feedback.wrong):
            shown = [(phase.marker or 0, phase.refreshes(refresh_hz) or 0) for phase in phases]
            endings.append([pause(feedback.delay_s, 1), *shown])
    interval = pause(trial.interval_s, 1 + LEAD_IN)
    return min(_shortest_gap([*stretches, *ending, interval, *stretches]) for ending in endings)


def _shortest_gap(stretches: Sequence[_Stretch]) -> float:
    least = since_marker = math.inf
    for marker, refreshes in stretches:
        if marker and refreshes:
            least = min(least, since_marker)
            since_marker = 0
        since_marker += refreshes
    return least
