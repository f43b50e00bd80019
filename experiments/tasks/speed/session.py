"""Trials of the speed task."""

from experiments.running.look import Look
from experiments.running.session import TYPICAL_RESPONSE_S, Plan
from experiments.running.stage import Question, Stage
from experiments.running.tracked import TrackedSession
from experiments.storage.record import Fields, Trial
from experiments.tasks.speed.config import COLUMNS, ROLES, Role, SpeedConfig
from stimuli.gabors import gabor_problems
from stimuli.scene import Scene

OTHER_SIDE = {"left": "right", "right": "left"}
_SIGN = {"left": -1, "right": 1}
_UNITS = {
    "speed_deg_s": "speed {} deg/s",
    "size_deg": "size {}°",
    "frequency_c_deg": "spatial frequency {} c/deg",
    "contrast": "contrast {}",
    "eccentricity_deg": "eccentricity {}°",
    "orientation_deg": "drift axis {}° from horizontal",
}


class SpeedSession(TrackedSession):
    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.study.config, SpeedConfig)
        self.config = plan.study.config
        super().__init__(plan, COLUMNS)

    def show(self, stage: Stage, stimulus: Fields, number: int) -> Trial:
        timing, keys = self.config.timing, self.config.keys
        layout = self._layout(number)
        sides = [layout["reference_side"], OTHER_SIDE[layout["reference_side"]]]  # by response
        simulated = self.model_response(stimulus, number)
        question = Question(
            {keys.left: "left", keys.right: "right"},
            None if simulated is None else sides[simulated],
            window_s=timing.response_window_s,
            open_during_stimulus=timing.respond_during_stimulus,
        )
        frames = self.frames(stage.look, stimulus, layout, stage.refresh_hz)
        reply = stage.trial(frames, question, timing.inter_trial_s)
        response = sides.index(reply.answer) if reply.answer else None
        return Trial(layout | reply.fields | {"response": response}, reply.flip_times)

    def frames(
        self, look: Look, stimulus: Fields, layout: Fields, refresh_hz: float
    ) -> list[Scene]:
        reference, probe = (self.config.gabors.gabor(role, stimulus) for role in ROLES)
        side, direction = _SIGN[layout["reference_side"]], _SIGN[layout["direction"]]
        count = max(1, round(self.config.timing.stimulus_s * refresh_hz))
        return [
            look.fixation.plus(
                reference.at(frame / refresh_hz, side, direction, layout["reference_phase"]),
                probe.at(frame / refresh_hz, -side, direction, layout["probe_phase"]),
            )
            for frame in range(count)
        ]

    def problems(self, look: Look, refresh_hz: float) -> list[str]:
        gabors = {
            self.config.gabors.gabor(role, track.design.candidates[row])
            for track in self.tracks.values()
            for row in range(len(track.design.candidates))
            for role in ROLES
        }
        background = self.config.background_cd_m2
        problems = gabor_problems(gabors, background, look.screen, look.curve, refresh_hz)
        if (
            min(g.eccentricity_deg - g.size_deg / 2 for g in gabors)
            < self.config.fixation.size_deg / 2
        ):
            problems.append("a Gabor would cover the fixation dot; raise eccentricity_deg")
        if round(self.config.timing.stimulus_s * refresh_hz) < 2:
            problems.append("the stimulus would last one frame, and so not move; raise stimulus_s")
        return problems

    def screens(self, look: Look) -> dict[str, Scene]:
        candidates = next(iter(self.tracks.values())).design.candidates
        frames = self.frames(look, candidates[len(candidates) - 1], self._layout(0), 60)
        return {"fixation": look.fixation, "stimulus": frames[0]}

    def seconds(self) -> float:
        timing = self.config.timing
        trial_s = timing.inter_trial_s + timing.stimulus_s + TYPICAL_RESPONSE_S
        return (self.entry.practice_trials + self.done + self.left) * trial_s

    def description(self) -> str:
        config = self.config
        return (
            f"Two Gabors drifted for {config.timing.stimulus_s:g} s on either side of a "
            f"{config.fixation.size_deg:g}° fixation dot, on a background of "
            f"{config.background_cd_m2:g} cd/m², and the subject pressed a key for the faster. "
            f"The reference had {self._properties('reference')}; the probe had "
            f"{self._properties('probe')}. The SD of the Gaussian envelope was a sixth of the "
            "size. The reference's side, the common direction and the starting phases were random "
            f"on every trial. {self.tracks_description()}"
        )

    def _properties(self, role: Role) -> str:
        return ", ".join(
            _UNITS[name].format(value if isinstance(value, str) else f"{value:g}")
            for _, name, value in self.config.gabors.properties(role)
        )

    def _layout(self, number: int) -> Fields:
        rng = self.layout_rng(number)
        side, direction = (str(choice) for choice in rng.choice(list(_SIGN), 2))
        # Random phases keep the last frame from giving the speeds away.
        reference, probe = rng.random(2).round(4).tolist()
        return {
            "reference_side": side,
            "direction": direction,
            "reference_phase": reference,
            "probe_phase": probe,
        }
