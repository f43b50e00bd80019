"""Turns phases into what each refresh shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat

from engine.arrays import stream
from experiments.presentation.appearance import Appearance
from experiments.presentation.controls import Control
from experiments.trials.scales import Scale
from experiments.trials.trial import Phase
from stimuli.display.scene import Item, Scene
from stimuli.library import Adjusted, Canvas, Needs, Stimulus
from stimuli.library.stimulus import endless
from stimuli.luminance import Light

_AHEAD = 300  # refreshes of each stimulus that are worked out before the trial
_AHEAD_IN_ALL = 3000  # but no more than this over all stimuli, or an array would delay the trial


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
        background: The background's light.
        overlay: What covers the stimuli, such as the fixation dot.
        control: The setting of the scale that it asks for, if it asks for one.
        is_still: Whether it has a scale, and nothing changes but by the subject's hand.
    """

    phase: Phase
    refreshes: int | None
    runs: list[Run]
    background: Light
    overlay: tuple[Item, ...]
    control: Control | None = None
    is_still: bool = False

    def next_scene(self) -> Scene:
        """Give the scene of the next refresh."""
        items = [item for run in self.runs for item in next(run.frames)]
        setting = self.control.items() if self.control else ()
        return Scene(self.background, (*items, *setting, *self.overlay))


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
        phases: Those of a trial whose scales have their starts, or of its feedback.
        appearance: Gives the background, and what covers the stimuli.
        canvas: What the stimuli know of the display.
        refresh_hz: The rate at which the phases' seconds are counted in refreshes.
        seed: Fixes the random numbers of every stimulus.

    Returns:
        The phases, and the items of their first frames, for the display to load beforehand.
    """
    background = appearance.blank.background
    scales = {p.until.name: p.until.scale for p in phases if p.until and p.until.scale}
    controls = {name: appearance.control(scale) for name, scale in scales.items()}
    prepared = []
    for phase, runs in zip(phases, runs_of(phases, refresh_hz), strict=True):
        control = controls.get(phase.until.name) if phase.until else None
        is_still = bool(control) and all(_is_still(each, scales, canvas) for each in phase.show)
        overlay = appearance.overlay(phase)
        refreshes = phase.refreshes(refresh_hz)
        prepared.append(
            PreparedPhase(phase, refreshes, runs, background, overlay, control, is_still)
        )
    to_load = [item for each in prepared for item in each.overlay]
    distinct = {id(run): run for each in prepared for run in each.runs}
    most_ahead = min(_AHEAD, 1 + _AHEAD_IN_ALL // max(1, len(distinct)))
    for number, run in enumerate(distinct.values()):
        stimulus = run.stimulus
        if isinstance(stimulus, Adjusted):  # its frames cannot be known ahead
            control = controls[stimulus.question]
            setting = partial(getattr, control, "value")
            run.frames = stimulus.following(setting, canvas, run.refreshes, stream(seed, number))
            first = stimulus.make(setting()).frames(canvas, run.refreshes, stream(seed, number))
            to_load += next(endless(first))
            continue
        frames = endless(stimulus.frames(canvas, run.refreshes, stream(seed, number)))
        ahead = list(islice(frames, min(run.refreshes or most_ahead, most_ahead)))
        run.frames = chain(ahead, frames)
        to_load += ahead[0]
    return prepared, to_load


def _is_still(stimulus: Stimulus, scales: Mapping[str, Scale], canvas: Canvas) -> bool:
    """A stimulus that states no needs might move, for all that is known."""
    forms = [stimulus]
    if isinstance(stimulus, Adjusted):
        forms = [*map(stimulus.make, scales[stimulus.question].spread(3))]
    needs = [form.needs(canvas) for form in forms]
    return all(need != Needs() and not need.moves and not need.ramp_s for need in needs)
