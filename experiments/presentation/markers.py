"""Which phases are marked for a recorder, and how closely their markers follow each other."""

import math
from collections.abc import Sequence

from experiments.trials.trial import Phase, Trial

LEAD_IN = 3  # flips before a trial, which wake an idle GPU


def markers_of(phases: Sequence[Phase]) -> list[int]:
    """Give the marker of each of a trial's phases. One with none has a 1 on its first stimulus."""
    markers = [phase.marker or 0 for phase in phases]
    shown = [place for place, p in enumerate(phases) if p.show and p.first_seconds is None]
    if shown and not any(markers):
        markers[shown[0]] = 1
    return markers


def least_between_markers(trial: Trial, refresh_hz: float) -> float:
    """Give the fewest refreshes from one marker to the next, as far as the next such trial's first.

    A phase that waits for an answer counts in full, unless that may have been given already.
    """
    own: list[tuple[int, float]] = []  # each stretch's marker, and its refreshes
    opened = set()
    for phase, marker in zip(trial.phases, markers_of(trial.phases), strict=True):
        refreshes = phase.refreshes(refresh_hz)
        if phase.until and phase.until.name in opened and not marker:
            continue
        own.append((marker, math.inf if refreshes is None else refreshes))
        if phase.listen:
            opened.add(phase.listen.name)

    def pause(seconds: float, least: int) -> tuple[int, float]:
        return 0, max(round(seconds * refresh_hz), least)

    endings: list[list[tuple[int, float]]] = [[]]
    if feedback := trial.feedback:
        for phases in (feedback.correct, feedback.wrong):
            shown = [(phase.marker or 0, phase.refreshes(refresh_hz) or 0) for phase in phases]
            endings.append([pause(feedback.delay_s, 1), *shown])
    interval = pause(trial.interval_s, 1 + LEAD_IN)
    return min(_least([*own, *ending, interval, *own]) for ending in endings)


def _least(stretches: Sequence[tuple[int, float]]) -> float:
    least = since_marker = math.inf
    for marker, refreshes in stretches:
        if marker and refreshes:
            least = min(least, since_marker)
            since_marker = 0
        since_marker += refreshes
    return least
