"""The checks that stand between a config and a subject's eyes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from experiments.config.study import Study
from experiments.monitors.monitor import Monitor
from experiments.presentation.adjustment_checks import at_every_setting, restart_problem
from experiments.presentation.appearance import Appearance, monitor_curve
from experiments.presentation.devices import Devices, study_devices
from experiments.presentation.drawing_checks import drawing_problems, drawn_colours
from experiments.presentation.frames import prepare, runs_of
from experiments.presentation.markers import fewest_refreshes_between_markers
from experiments.storage.changes import began_in_grey
from experiments.storage.headers import PICTURE, DisplayHeader
from experiments.storage.record import Record
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Phase, Trial
from experiments.trials.validation import (
    learns_from_choices,
    require_correct_answers,
    require_free_column_names,
    require_trials_as_meant,
    validate_trials,
)
from stimuli.colour import Colour
from stimuli.display.base import Display
from stimuli.display.scene import Drawing, Scene
from stimuli.display.timing import MOST_QUEUED, Refresh, same_rate
from stimuli.geometry import Array, Box
from stimuli.library import Canvas, Needs, Stimulus
from stimuli.library.checks import ShownTogether, display_problems

_TRIALS_TRIED = 50  # trials, to see whether any can be shown
_ONE_FRAME = "a stimulus would last one frame, and so not move; make it longer"
_NO_MIDDLE = (
    "a stimulus with temporal_sd_s peaks in the middle of its duration, so it cannot be shown "
    "until an answer; give its phase `seconds`, and `listen` in place of `until`"
)


@dataclass(frozen=True)
class Preflight:
    """Checks one session, over every trial that it could show.

    Attributes:
        study: The study, which has a task.
        session: The session's name in the config.
        schedule: Its order of trials.
        monitor: The monitor file to check it against.
        begun: The session's record, if it has begun.
    """

    study: Study
    session: str
    schedule: Schedule
    monitor: Monitor
    begun: Record | None = None

    @cached_property
    def trials(self) -> list[Trial]:
        """The schedule's examples. It is an error if one cannot be played or recorded."""
        examples = list(self.schedule.examples())
        study = self.study
        with (
            study.document.errors_at("task" if study.config.task else "trial"),
            study.locating_errors(),
        ):
            trials = [*examples, *self.schedule.extremes()]
            only_choices = learns_from_choices(study)
            validate_trials(trials, self.schedule.columns, study.config.responses, only_choices)
            if not self.begun:
                require_trials_as_meant(trials)
                overwritten = self.schedule.overwritten_columns
                require_free_column_names(trials, overwritten, study.config.models)
                self.schedule.checked(examples, require_correct_answers)
        return trials + [trial.with_long_adaptors() for trial in trials if trial.adaptors]

    @cached_property
    def has_tones(self) -> bool:
        """Whether the session needs a sound output."""
        return any(phase.tone_hz for phase in self._phases())

    @cached_property
    def devices(self) -> Devices:
        """The study's devices, as this rig sets them up."""
        devices = study_devices(self.study, self.monitor)
        if self.has_tones:
            devices.add_sound(self.monitor)
        return devices

    @property
    def nominal_rate_hz(self) -> float:
        """The refresh rate that the session demands, or else the monitor file's."""
        demanded = self.study.config.sessions[self.session].refresh_rate_hz
        return demanded or self.monitor.refresh_rate_hz

    def appearance(
        self, size_px: tuple[int, int] | None = None, notice: str = "", drawn: Collection[str] = ()
    ) -> Appearance:
        """Give the study's look on the monitor.

        Args:
            size_px: The display's resolution; by default, the monitor file's.
            notice: Heads every screen of text.
            drawn: The kinds of colour that PsychoPy's stimuli have been found to have.
        """
        config = self.study.display
        stated = [config.background_colour, config.fixation.colour, config.text.colour]
        stated += [*self._message_colours, *(need.colour for need in self._needs)]
        kinds: set[str] = {colour.form for colour in stated if colour} | {*drawn}
        if any(need.own_colours for need in self._needs):
            kinds.add(PICTURE)
        return self._look(size_px, notice, tuple(sorted(kinds)))

    def files(self) -> set[str]:
        """Name the files that the stimuli read."""
        return {name for need in self._needs for name in need.files}

    def colour_warnings(self, appearance: Appearance) -> list[str]:
        """List what a session in colour should be told of its monitor, though it may go ahead."""
        if not appearance.colours:
            return []
        known = self.monitor.colorimetry()
        is_calibrated = {*appearance.colours} - {"plain", PICTURE}  # then the problems bar it
        return [*known.warnings, *(() if is_calibrated else known.problems)]

    def sampling_notes(self) -> list[str]:
        """Say of which tracks only a sample of the stimuli is checked."""
        return [
            f"track {name} has {count:,} stimuli, too many to check one by one. The check covered "
            "the corners of the grid, the extremes of each expression and a sample of the other "
            "stimuli. Each trial is checked again as it comes, and replaced if the display could "
            "not show it as specified"
            for name, count in self.schedule.sampled().items()
        ]

    def problems(self, appearance: Appearance, refresh_hz: float) -> list[str]:
        """List why this display could not show the session truly. It takes no window."""
        problems = [
            *self._monitor_problems(refresh_hz),
            *appearance.problems(),
            *map(appearance.message_problem, self._message_colours),
            *self.devices.problems,
            *self.devices.marker_problems(self.trials, refresh_hz),
        ]
        canvas = appearance.canvas(refresh_hz)
        in_trials = [*self.trial_problems(canvas), *self.flash_problems(refresh_hz)]
        if in_trials and self._goes_on_as_it_was(canvas):
            in_trials = []
        return [*filter(None, problems), *in_trials]

    def flash_problems(self, refresh_hz: float) -> list[str]:
        """List why the markers would not each get a flash of their own on a photodiode's patch."""
        if not self.devices.photodiodes:
            return []
        gap = min(fewest_refreshes_between_markers(trial, refresh_hz) for trial in self.trials)
        problems = (device.spacing_problem(gap) for device in self.devices.photodiodes)
        return [problem for problem in problems if problem]

    def trial_problems(self, canvas: Canvas) -> list[str]:
        """List those of `problems` that lie in the trials, and so depend on the stimuli."""
        return self.schedule.checked(self.trials, lambda some: self.problems_of(some, canvas))

    def problems_of(self, trials: Sequence[Trial], canvas: Canvas) -> list[str]:
        """List why a display could not show these trials truly."""
        refresh_hz = canvas.refresh_hz
        as_given = trials
        trials = self._held(trials)
        phases = [phase for trial in trials for phase in trial.every_phase]
        needs = cache(lambda stimulus: stimulus.needs(canvas))
        shown_together = _shown_together(trials)
        together = [ShownTogether(k, [*map(needs, k)], at) for k, at in shown_together.items()]
        buttons = {button.box for phase in phases if phase.until for button in phase.until.buttons}
        asked = {id(phase.until): phase.until for phase in phases if phase.until}
        scales = {(q.scale, q.prompt): q for q in asked.values() if q.scale}.values()
        look = Appearance(self.study.display, self.study.folder, canvas.screen, canvas.curve)
        scale_boxes = {box for question in scales for box in look.scale_boxes(question)}
        problems = [
            *display_problems(together, canvas),
            canvas.screen.fit_problem("the buttons", _corners(buttons)),
            canvas.screen.fit_problem("a dial or slider, or a prompt,", _corners(scale_boxes)),
            *(look.face(question).problem for question in scales),
            restart_problem(as_given, canvas),
            *self.study.require_task().problems(canvas, trials),
        ]
        for device in self.devices.photodiodes:
            boxes = {needs(stimulus).box for shown in shown_together for stimulus in shown}
            problems.append(
                device.cover_problem(filter(None, boxes | buttons | scale_boxes), canvas.screen)
            )
        for trial in trials:
            for run in chain.from_iterable(runs_of(trial.phases, refresh_hz)):
                need = needs(run.stimulus)
                if need.moves and run.refreshes == 1:
                    problems.append(_ONE_FRAME)
                if run.refreshes and 2 * need.ramp_s > (run.refreshes + 0.5) / refresh_hz:
                    problems.append("a stimulus would not reach its contrast; shorten its ramp_s")
                if need.has_middle and run.refreshes is None:
                    problems.append(_NO_MIDDLE)
        return [problem for problem in dict.fromkeys(problems) if problem]

    def screens(self, appearance: Appearance, canvas: Canvas) -> dict[str, Scene]:
        """Give an example of each screen that the subject will see, by a title for its file."""
        screens = appearance.pages(self.session, self.schedule.practising)
        screens["fixation"] = appearance.fixation
        counts = Counter[str]()
        trials = self.schedule.screenshot_trials()
        has_conditions = len({trial.columns.get("condition") for trial in trials}) > 1
        for trial in trials:
            for title, scene in _screens_of(trial, appearance, canvas):
                if has_conditions and title in ("stimulus", "question"):
                    title = f"{trial.columns.get('condition')}-{title}"
                counts[title] += 1
                screens[title if counts[title] == 1 else f"{title}-{counts[title]}"] = scene
        return screens

    def unused_screens(self) -> list[str]:
        """Give the titles of those of `screens` that nothing in this session can call up."""
        every = self.study.display.breaks.every_trials
        may_run_out = may_be_early = False
        for trial in self.trials:
            for question in trial.questions:
                awaiting = [p for p in trial.phases if p.until and p.until.name == question.name]
                has_limit = all(p.seconds is not None or p.frames is not None for p in awaiting)
                may_run_out |= has_limit and question.no_answer is None
                # Or else an early press is only ignored.
                must_wait = has_limit or trial.has_target(question) or any(p.show for p in awaiting)
                may_be_early |= must_wait and not question.scale
        is_used = {
            "after-practice": self.schedule.practising,
            "break": every is not None and every < self.schedule.left,
            "too-late": may_run_out,
            "too-early": may_be_early,
        }
        return [title for title, used in is_used.items() if not used]

    def drawing_problems(
        self, appearance: Appearance, canvas: Canvas, display: Display
    ) -> list[str]:
        """Measure what PsychoPy's stimuli ask for, since they cannot say so themselves."""
        return drawing_problems(self._drawn_scenes(appearance, canvas), canvas, display)

    def drawn_colours(self, appearance: Appearance, display: Display) -> set[str]:
        """Measure which kinds of colour PsychoPy's stimuli have, if any."""
        canvas = appearance.canvas(self.nominal_rate_hz, display.window)
        return drawn_colours(self._drawn_scenes(appearance, canvas), display)

    def _drawn_scenes(self, appearance: Appearance, canvas: Canvas) -> Iterator[Scene]:
        """Examples of the scenes in which PsychoPy draws."""
        for trial in (self.trials[0], self.trials[-1], *self.schedule.screenshot_trials()):
            for _, scene in _screens_of(trial, appearance, canvas):
                if any(isinstance(item, Drawing) for item in scene.items):
                    yield scene

    def _look(
        self, size_px: tuple[int, int] | None, notice: str, colours: tuple[str, ...]
    ) -> Appearance:
        return Appearance(
            self.study.display,
            self.study.folder,
            self.monitor.geometry(size_px),
            monitor_curve(self.monitor, in_colour=bool(colours)),
            {key for trial in self.trials for q in trial.questions for key in q.every_key},
            notice,
            grey_pictures=self.begun is not None and began_in_grey(self.begun),
            colours=colours,
        )

    @cached_property
    def _needs(self) -> set[Needs]:
        """Those of every stimulus, for what does not depend on the guns' curves."""
        canvas = self._look(None, "", ()).canvas(self.monitor.refresh_rate_hz)
        needs: set[Needs] = set()

        def read(trials: Sequence[Trial]) -> None:
            phases = (phase for trial in self._held(trials) for phase in trial.every_phase)
            stimuli = {stimulus for phase in phases for stimulus in phase.show}
            needs.update(stimulus.needs(canvas) for stimulus in stimuli)

        self.schedule.checked(self.trials, read)
        return needs

    @cached_property
    def _message_colours(self) -> list[Colour]:
        return list(dict.fromkeys(p.text_colour for p in self._phases() if p.text_colour))

    def _goes_on_as_it_was(self, canvas: Canvas) -> bool:
        """A session that passed on this display goes on, and any unshowable trial is replaced."""
        if not self.begun or self.begun.header.data_set != "real":
            return False  # any other is told of its problems, and goes on
        before = self.begun.sittings[-1].display
        if before is None:
            return False
        recorded = before.monitor.model_dump(mode="json", exclude_none=True)  # as newer keys are
        if recorded != self.monitor.model_dump(mode="json", exclude_none=True):
            return False
        return any(not self.problems_of([trial], canvas) for trial in self.trials[:_TRIALS_TRIED])

    def _held(self, trials: Sequence[Trial]) -> list[Trial]:
        """The trials, with any stimulus that follows a setting held at each of many settings."""
        study = self.study
        with (
            study.document.errors_at("task" if study.config.task else "trial"),
            study.locating_errors(),
        ):
            return list(at_every_setting(trials))

    def _phases(self) -> Iterator[Phase]:
        return (phase for trial in self.trials for phase in trial.every_phase)

    def _monitor_problems(self, refresh_hz: float) -> Iterator[str | None]:
        if not self.monitor.readings:
            yield (
                "the monitor file has no luminance calibration; make one with psilab calibrate "
                "NAME, and name it with --monitor or in the config"
            )
        if self.monitor.unverified:
            yield (
                "the monitor's readings come from Monitor Center, which measures through another "
                "gamma ramp; check them with psilab calibrate NAME --verify-only"
            )
        yield self.monitor.verification_problem()
        demanded = self.study.config.sessions[self.session].refresh_rate_hz
        if demanded and not same_rate(refresh_hz, demanded):
            yield (
                f"session {self.session} demands a refresh rate of {demanded:g} Hz, not "
                f"{refresh_hz:.5g}; set the display to that rate, and use a monitor file made at it"
            )


def _shown_together(trials: Sequence[Trial]) -> dict[tuple[Stimulus, ...], str]:
    """Each set of stimuli that share the screen, with the first part of a trial that has it."""
    found: dict[tuple[Stimulus, ...], str] = {}
    for trial in trials:
        for place, phase in enumerate(trial.every_phase, 1):
            where = f"phase {place}" if place <= len(trial.phases) else "the feedback"
            found.setdefault(tuple(phase.show), where)
    return found


def _corners(boxes: Collection[Box]) -> Array:
    """The corners of boxes, and the screen's centre in case there is no box."""
    return np.array([(0, 0, 0, 0), *boxes])[:, [[0, 1], [0, 3], [2, 1], [2, 3]]]


def _screens_of(
    trial: Trial, appearance: Appearance, canvas: Canvas
) -> Iterator[tuple[str, Scene]]:
    """The middle frame of each phase that shows more than the fixation dot."""
    if trial.introduction:
        yield "introduction", appearance.page(trial.introduction)
    parts = {"": trial.with_starts(0).phases}
    if trial.feedback and trial.feedback.correct == trial.feedback.wrong:
        parts["feedback"] = trial.feedback.correct
    elif trial.feedback:
        parts |= {"correct": trial.feedback.correct, "wrong": trial.feedback.wrong}
    for title, phases in parts.items():
        prepared, _ = prepare(phases, appearance, canvas, canvas.refresh_hz, seed=0)
        for each in prepared:
            scenes = [each.next_scene() for _ in range(min(each.refreshes or 1, 240))]
            fixation_items = 1 if each.phase.fixation else 0
            if each.refreshes != 0 and len(scenes[0].items) > fixation_items:
                default_title = "stimulus" if each.phase.show else "question"
                yield title or default_title, scenes[len(scenes) // 2]


class MeasuredProblems(NamedTuple):
    """What is wrong with a display's size, with its beat, and with its driver's queue of frames."""

    resolution: list[str]
    refresh: list[str]
    queue: list[str]


def measured_problems(
    size_px: tuple[int, int],
    refresh: Refresh,
    monitor: Monitor,
    first_sitting: DisplayHeader | None,
) -> MeasuredProblems:
    """List what is wrong with a display, now that its window is open and has been measured.

    Args:
        size_px: The window's width and height.
        refresh: How it was found to keep time.
        monitor: Its monitor file, which it must agree with.
        first_sitting: The display on which the session began, if it has. It must agree with that.
    """
    problems = MeasuredProblems(resolution=[], refresh=[], queue=[])
    if not refresh.synchronised:
        problems.refresh.append(
            f"the display has no vertical sync (about {refresh.rate_hz:.0f} flips a second, at "
            "irregular intervals); turn it on in the graphics driver, and do not run over a remote "
            "desktop"
        )
    if refresh.variable:
        problems.refresh.append(
            "the display has a variable refresh rate, so frames have no fixed duration; turn off "
            "G-SYNC, FreeSync, Adaptive-Sync or ProMotion"
        )
    if refresh.queued > MOST_QUEUED:
        problems.queue.append(
            f"the graphics driver queues {refresh.queued} frames or more, which is too many to "
            "correct for; turn off triple buffering, and set pre-rendered frames to 1"
        )
    expected = {"the monitor file says": (monitor.resolution_px, monitor.refresh_rate_hz)}
    if first_sitting:
        expected["this session began at"] = (first_sitting.resolution_px, first_sitting.refresh_hz)
    for source, (resolution, rate_hz) in expected.items():
        if size_px != resolution:
            problems.resolution.append(
                f"the resolution is {size_px[0]}×{size_px[1]}, but {source} "
                f"{resolution[0]}×{resolution[1]}; set the display back to that"
            )
        if refresh.synchronised and not same_rate(refresh.rate_hz, rate_hz):
            problems.refresh.append(
                f"the refresh rate is {refresh.rate_hz:.5g} Hz, but {source} {rate_hz:.5g} Hz; "
                "set the display back to that"
            )
    return problems
