"""The preliminary session: the direction noise at which a subject is 75% correct."""

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import DIRECTIONS, direction_log_likelihood
from experiments.errors import UserError
from experiments.running.look import Look
from experiments.running.session import TYPICAL_RESPONSE_S, Plan, column
from experiments.running.stage import Stage
from experiments.running.tracked import TrackedSession
from experiments.storage.record import Fields, Trial
from experiments.tasks.opl import layout
from experiments.tasks.opl.config import OplConfig, opl_config
from experiments.tasks.opl.layout import CARDINALS
from experiments.tasks.opl.observers import chosen_observer
from experiments.tasks.task import Earlier
from stimuli.dots import steps_shown
from stimuli.scene import Scene

_COLUMNS = {
    "place": column("Where the patch was"),
    "direction": column("The dots' mean direction"),
    "buttons": column("The two directions offered, from left to right"),
    "answer": column("The direction chosen"),
    "response": column("1 if that was correct"),
}


class PreliminarySession(TrackedSession):
    def __init__(self, plan: Plan) -> None:
        self.config = opl_config(plan.study)
        self._dots = self.config.sessions[plan.name].dots
        super().__init__(plan, _COLUMNS)

    def check_observer(self) -> None:
        assert self.plan.observer
        if self.plan.observer.name in self.config.models:
            super().check_observer()
        else:
            chosen_observer(self.config, self.plan.observer)

    def show(self, stage: Stage, stimulus: Fields, number: int) -> Trial:
        fields, positions = self._draw(stimulus["direction_sd"], number)
        offered = fields["buttons"].split(",")
        simulated = self._simulated(stimulus, number, fields["direction"], offered, positions)
        reply = stage.trial(
            layout.dot_frames(self.config, stage.look, positions, stage.refresh_hz),
            layout.direction_question(self.config, offered, simulated, ends_block=False),
            self.config.timing.fixation_s,
        )
        response = int(reply.answer == fields["direction"]) if reply.answer else None
        fields |= reply.fields | {"answer": reply.answer, "response": response}
        return Trial(fields, reply.flip_times, positions)

    def problems(self, look: Look, refresh_hz: float) -> list[str]:
        return layout.dot_problems(self.config, look, refresh_hz)

    def screens(self, look: Look) -> dict[str, Scene]:
        fields, positions = self._draw(1.0, 0)
        offered = fields["buttons"].split(",")
        question = layout.direction_question(self.config, offered, None, ends_block=False)
        return {
            "fixation": look.fixation,
            "stimulus": layout.dot_frames(self.config, look, positions, 60)[0],
            "question": look.question(question.buttons),
        }

    def seconds(self) -> float:
        dots = self.config.dots
        trial_s = self.config.timing.fixation_s + dots.frames / dots.step_rate_hz
        return (self.entry.practice_trials + self.done + self.left) * (trial_s + TYPICAL_RESPONSE_S)

    def description(self) -> str:
        return (
            "One patch of dots moved in one of two directions 90° apart, and the subject chose "
            f"between them. {layout.dots_description(self.config, self._dots)} "
            f"{self.tracks_description()}"
        )

    def _draw(self, direction_sd: float, number: int) -> tuple[Fields, Array]:
        rng = self.layout_rng(number)
        place, first = rng.integers(4, size=2)
        offered = rng.permutation([first, (first + 1) % 4])
        direction = rng.choice(offered)
        patch = self.config.patch(self._dots, direction_sd)
        positions = patch.positions(self.config.dots.speed_deg_s, DIRECTIONS[direction], rng)
        fields = {
            "place": CARDINALS[place],
            "direction": CARDINALS[direction],
            "buttons": ",".join(CARDINALS[index] for index in offered),
        }
        return fields, (positions + layout.patch_centres(self.config)[place])[None]

    def _simulated(
        self, stimulus: Fields, number: int, truth: str, offered: list[str], positions: Array
    ) -> str | None:
        if self.plan.observer is None:
            return None
        if self.plan.observer.name in self.config.models:
            correct = self.model_response(stimulus, number)
            return next(answer for answer in offered if (answer == truth) == correct)
        # With nothing to remember, all the learning observers are ideal here.
        directions = steps_shown(positions[0], self.config.dots.step_rate_hz)[1]
        likelihood = direction_log_likelihood(directions, stimulus["direction_sd"])
        return offered[int(np.argmax([likelihood[CARDINALS.index(name)] for name in offered]))]


def subject_threshold(config: OplConfig, earlier: Earlier) -> float:
    """From the last preliminary session in the config that the subject has finished."""
    names = list(config.session_tracks())
    finished = [record for record in map(earlier, names) if record and record.finished]
    otherwise = "or put a number in dots.direction_sd_rad"
    if not finished:
        raise UserError(
            f"this subject has no direction-noise threshold yet; finish session {names[0]} first, "
            f"{otherwise}"
        )
    tracks = [found for found in finished[-1].header["result"].values() if "threshold" in found]
    if len(tracks) != 1:
        raise UserError(
            f"a preliminary session needs one track whose target is named threshold, {otherwise}"
        )
    threshold, (low, high) = tracks[0]["threshold"], tracks[0]["threshold_95"]
    on_edge = "threshold" in tracks[0].get("on_grid_edge", ())
    if on_edge or high > low * config.widest_threshold_ratio:
        why = "it lies on the edge of its grid" if on_edge else "that is too wide"
        raise UserError(
            f"this subject's threshold, {threshold:.3g} rad (95% "
            f"interval {low:.3g} to {high:.3g}), "
            f"is unreliable: {why}. Add another preliminary session to the config and run it with "
            f"--session, {otherwise}"
        )
    return float(threshold)
