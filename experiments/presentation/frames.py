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
    """A phase that is ready to be played."""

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
    before: list[Run] = []
    for phase in phases:
        refreshes, own = phase.refreshes(refresh_hz), list[Run]()
        for stimulus in phase.show if refreshes != 0 else ():
            place = next((i for i, run in enumerate(before) if run.stimulus == stimulus), None)
            run = Run(stimulus, 0) if place is None else before.pop(place)
            open_ended = phase.until or run.refreshes is None
            run.refreshes = None if open_ended else (run.refreshes or 0) + (refreshes or 0)
            own.append(run)
        runs.append(own)
        before = before if refreshes == 0 else list(own)
    return runs


def prepare(
    phases: Sequence[Phase],
    appearance: Appearance,
    canvas: Canvas,
    refresh_hz: float,
    seed: int,
) -> tuple[list[PreparedPhase], list[Item]]:
    """Work out the first frames of every stimulus.

    Returns:
        The phases, and the items that are the first of their kind, for the display to load.
    """
    runs = runs_of(phases, refresh_hz)
    prepared = []
    for phase, own in zip(phases, runs, strict=True):
        refreshes, background = phase.refreshes(refresh_hz), appearance.blank.background
        prepared.append(PreparedPhase(phase, refreshes, own, background, appearance.overlay(phase)))
    first = [item for one in prepared for item in one.overlay]
    distinct = {id(run): run for own in runs for run in own}
    for number, run in enumerate(distinct.values()):
        frames = _endless(run.stimulus.frames(canvas, run.refreshes, stream(seed, number)))
        ahead = list(islice(frames, min(run.refreshes or _AHEAD, _AHEAD)))
        run.frames = chain(ahead, frames)
        first += ahead[0]
    return prepared, first


def _endless(frames: Frames) -> Iterator[Sequence[Item]]:
    items: Sequence[Item] = ()
    for items in frames:
        yield items
    yield from repeat(items)
