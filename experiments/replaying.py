"""Makes a recorded session's stimuli again, frame by frame, as for reverse correlation."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.arrays import Array
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.monitors.monitor import Monitor, study_monitor
from experiments.presentation.appearance import Appearance, monitor_curve
from experiments.presentation.frames import prepare
from experiments.session.planning import recorded_plan
from experiments.storage.changes import began_in_grey, design_changes
from experiments.storage.headers import Row
from experiments.storage.record import Record
from experiments.trials.track_schedule import TrackSchedule, schedule_for
from experiments.trials.trial import Trial
from stimuli.display.scene import Grains, Scene


@dataclass(frozen=True)
class ReplayedTrial:
    """One recorded trial, with what it showed.

    Attributes:
        row: Its row of the table, such as `row["response"]`.
        trial: Its phases. Each has its stimuli, with every element of an array, in `show`.
        appearance: The study's look on the monitor of its sitting.
        refresh_hz: The refresh rate of that sitting.
    """

    row: Row
    trial: Trial
    appearance: Appearance
    refresh_hz: float

    def scenes(self, phase: int, frames: int | None = None) -> list[Scene]:
        """Make what each refresh of a phase showed, if no frame was dropped.

        Args:
            phase: The phase's place in the trial, counted from 0.
            frames: How many refreshes to make. It is needed if an answer ended the phase.

        Returns:
            A scene for each refresh, whose `items` are in the order of the phase's `show`.

        Raises:
            UserError: If the frames depend on when or how the subject answered.
        """
        phases = self.trial.phases
        if not 0 <= phase < len(phases):
            raise UserError(f"the trial's phases are 0 to {len(phases) - 1}, and not {phase}")
        if any(stimulus in self.trial.adjusted for stimulus in phases[phase].show):
            raise UserError(f"phase {phase} followed the subject's setting, which is not recorded")
        canvas = self.appearance.canvas(self.refresh_hz)
        seed = int(self.row["seed"] or 0)
        prepared, _ = prepare(phases, self.appearance, canvas, self.refresh_hz, seed)
        wanted = prepared[phase]
        for earlier in prepared[:phase]:  # a stimulus may have run on from these
            if any(run is other for run in earlier.runs for other in wanted.runs):
                if earlier.phase.until:
                    raise UserError(
                        f"phase {phase} cannot be replayed, because its stimulus continued from a "
                        "phase that an answer ended"
                    )
                for _ in range(earlier.refreshes or 0):
                    earlier.next_scene()
        if frames is None and wanted.phase.until:
            raise UserError(f"an answer ended phase {phase}; say how many frames to make")
        return [wanted.next_scene() for _ in range(frames or wanted.refreshes or 0)]

    def noise(self, phase: int, frames: int | None = None, which: int = 0) -> Array:
        """Make the grains of a phase's noise.

        Args:
            phase: As for `scenes`.
            frames: As for `scenes`.
            which: Which of the phase's patches of noise, counted from 0.

        Returns:
            Each grain's contrast, of shape (refreshes, rows from the bottom, columns). It is the
            whole square, before the aperture.

        Raises:
            UserError: As for `scenes`, or if the phase has no such noise.
        """
        arrays = []
        for scene in self.scenes(phase, frames):
            patches = [item for item in scene.items if isinstance(item, Grains)]
            if which >= len(patches):
                raise UserError(f"phase {phase} of trial {self.row.trial} has no such noise")
            arrays.append(patches[which].contrast * patches[which].values)
        return np.array(arrays)


def replay(config: str | Path | Study, record: str | Path) -> Iterator[ReplayedTrial]:
    """Go through a recorded session's trials, with the stimuli that each one showed.

    Args:
        config: The study, or its YAML file, with the design that the session had.
        record: The session's SQLite file, under `sourcedata`.

    Yields:
        Every trial in order, including practice and those that are not valid.

    Raises:
        UserError: If the design has changed, or the study's trials do not come from tracks or a
            list that psilab shows.
    """
    study = config if isinstance(config, Study) else load_study(config)
    recorded = Record.read(record)
    if changes := design_changes(study, recorded):
        raise UserError(
            f"the config has changed since {recorded.path.name} was made, in "
            f"{'; '.join(changes[:8])}; use the config as it was"
        )
    schedule = schedule_for(recorded_plan(study, recorded))
    if not isinstance(schedule, TrackSchedule):
        raise UserError("this task has its own order of trials, which cannot be replayed")
    looks = []
    for sitting in recorded.sittings:
        if display := sitting.display:
            monitor = Monitor.model_validate(display.monitor.model_dump())
            screen = monitor.geometry(display.resolution_px)
        else:
            monitor = study_monitor(study.display.monitor, study.folder, None)
            screen = monitor.geometry()
        curve = monitor_curve(monitor, in_colour=bool(display and display.colours))
        appearance = Appearance(
            study.display, study.folder, screen, curve, grey_pictures=began_in_grey(recorded)
        )
        looks.append((appearance, display.refresh_hz if display else monitor.refresh_rate_hz))
    for row in recorded.rows:
        trial = schedule.recorded_trial(row).with_starts(int(row["seed"] or 0))
        if row.get("long_adaptor"):
            trial = trial.with_long_adaptors()
        yield ReplayedTrial(row, trial, *looks[row.sitting - 1])
