"""Turns phases into what each refresh shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat

from engine.arrays import stream
from experiments.presentation.appearance import Appearance
from experiments.trials.trial import Phase
from stimuli.display.scene import Item, Scene
from stimuli.library import Canvas, Stimulus
from stimuli.library.stimulus import Frames

_AHEAD = 300  # refreshes of each stimulus that are worked out before the trial


@dataclass
class Run:
    """One stimulus, through all the phases in a row that show it."""

    stimulus: Stimulus
    refreshes: int | None  # None if an answer decides
    frames: Iterator[Sequence[Item]] = field(default_factory=lambda: repeat(()))


@dataclass(frozen=True)
class PreparedPhase:
    """A phase that is ready to be played.

    Attributes:
        phase: The phase as the task gave it.
        refreshes: How many it lasts at most; None if only an answer ends it.
        runs: The frames of each of its stimuli.
        background: The background's luminance, in cd/m².
        overlay: What covers the stimuli, such as the fixation dot.
    """

    phase: Phase
    refreshes: int | None
    runs: list[Run]
    background: float
    overlay: tuple[Item, ...]

    def next_scene(self) -> Scene:
        """Give the scene of the next refresh."""
        items = [item for run in self.runs for item in next(run.frames)]
        return Scene(self.background, (*items, *self.overlay))


def runs_of(phases: Sequence[Phase], refresh_hz: float) -> list[list[Run]]:
    """Give each phase's runs. Phases that show one stimulus in a row share its run."""
    runs: list[list[Run]] = []
    previous: list[Run] = []  # those of the last phase that was not skipped
    for phase in phases:
        refreshes = phase.refreshes(refresh_hz)
        if refreshes == 0:
            runs.append([])
            continue
        current = []
        for stimulus in phase.show:
            place = next((i for i, run in enumerate(previous) if run.stimulus == stimulus), None)
            run = Run(stimulus, 0) if place is None else previous.pop(place)
            open_ended = phase.until or run.refreshes is None
            run.refreshes = None if open_ended else (run.refreshes or 0) + (refreshes or 0)
            current.append(run)
        runs.append(current)
        previous = list(current)
    return runs


def prepare(
    phases: Sequence[Phase],
    appearance: Appearance,
    canvas: Canvas,
    refresh_hz: float,
    seed: int,
) -> tuple[list[PreparedPhase], list[Item]]:
    """Work out the first frames of every stimulus.

    Args:
        phases: Those of a trial, or of its feedback.
        appearance: Gives the background, and what covers the stimuli.
        canvas: What the stimuli know of the display.
        refresh_hz: The rate at which the phases' seconds are counted in refreshes.
        seed: Fixes the random numbers of every stimulus.

    Returns:
        The phases, and the items of their first frames, for the display to load beforehand.
    """
    grey = appearance.blank.background
    prepared = [
        PreparedPhase(phase, phase.refreshes(refresh_hz), runs, grey, appearance.overlay(phase))
        for phase, runs in zip(phases, runs_of(phases, refresh_hz), strict=True)
    ]
    to_load = [item for each in prepared for item in each.overlay]
    distinct = {id(run): run for each in prepared for run in each.runs}
    for number, run in enumerate(distinct.values()):
        frames = _endless(run.stimulus.frames(canvas, run.refreshes, stream(seed, number)))
        ahead = list(islice(frames, min(run.refreshes or _AHEAD, _AHEAD)))
        run.frames = chain(ahead, frames)
        to_load += ahead[0]
    return prepared, to_load


def _endless(frames: Frames) -> Iterator[Sequence[Item]]:
    """A stimulus that runs out of frames stays as its last one."""
    items: Sequence[Item] = ()
    for items in frames:
        yield items
    yield from repeat(items)
