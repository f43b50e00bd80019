"""Speed discrimination between two drifting Gabors (Cooke et al. 2018)."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from experiments.config.schema.display import Key, Keys, TaskConfig
from experiments.config.schema.fields import ConfigError, Entry, KeyPath, Seconds, require_known
from experiments.config.terms import Values
from experiments.reports.wording import listed
from experiments.storage.columns import RESERVED
from experiments.storage.headers import Row, column
from experiments.trials.task import Task
from experiments.trials.trial import Answers, Coding, Phase, Question, Trial
from stimuli.library import Canvas, Gabor

Role = Literal["reference", "probe"]
ROLES: tuple[Role, Role] = ("reference", "probe")
Property = Annotated[float | str | None, Field(union_mode="left_to_right")]
COLUMNS = {
    "reference_side": column("Where the reference was", left="Left", right="Right"),
    "direction": column("Which way both Gabors drifted", left="Leftward", right="Rightward"),
    "reference_phase": column("The reference's phase on the first frame", "cycles"),
    "probe_phase": column("The probe's phase on the first frame", "cycles"),
    "answer": column("The side that was judged faster", left="Left", right="Right"),
    "response": column("1 if the probe was judged faster, 0 if the reference was"),
}
_SIGN = {"left": -1, "right": 1}
_LABELS = {
    "speed_deg_s": "speed",
    "size_deg": "size",
    "frequency_c_deg": "spatial frequency",
    "contrast": "contrast",
    "eccentricity_deg": "eccentricity",
    "orientation_deg": "drift axis",
}
_UNITS = {
    "speed_deg_s": " deg/s",
    "size_deg": "°",
    "frequency_c_deg": " c/deg",
    "contrast": "",
    "eccentricity_deg": "°",
    "orientation_deg": "° from horizontal",
}
_RANGES = {
    "speed_deg_s": (0, 1000),
    "size_deg": (0.01, 90),
    "frequency_c_deg": (0.001, 100),
    "contrast": (0, 1),
    "eccentricity_deg": (0, 80),
    "orientation_deg": (-360, 360),
}


class GaborProperties(Entry):
    """The properties of a Gabor. Each is a number, or the name of a stimulus dimension."""

    speed_deg_s: Property = None
    """The speed of the stripes, in deg/s. The envelope stays still."""
    size_deg: Property = None
    """The Gabor's size in degrees, which is six SDs of its Gaussian envelope."""
    frequency_c_deg: Property = None
    """The spatial frequency, in cycles per degree."""
    contrast: Property = None
    """The peak luminance contrast, from 0 to 1."""
    eccentricity_deg: Property = None
    """The distance from the fixation dot to the Gabor's centre, in degrees."""
    orientation_deg: Property = None
    """The axis along which the stripes drift, in degrees anticlockwise from horizontal. By default
    it is 0."""


class Gabors(GaborProperties):
    """The two Gabors."""

    reference: GaborProperties = GaborProperties()
    """Any of the properties above, for the reference alone."""
    probe: GaborProperties = GaborProperties()
    """Any of the properties above, for the probe alone."""

    def properties(self, role: Role) -> Iterator[tuple[KeyPath, str, float | str | None]]:
        """Yield each property's place in the config, its name and its value."""
        for name, value in getattr(self, role):
            if value is not None:
                yield ("gabors", role, name), name, value
            elif name == "orientation_deg" and self.orientation_deg is None:
                yield ("gabors", name), name, 0.0
            else:
                yield ("gabors", name), name, getattr(self, name)

    def gabor(self, role: Role, values: Values, side: int, direction: int, phase: float) -> Gabor:
        """Make the reference or the probe for one trial.

        Args:
            role: Which of the two to make.
            values: The trial's level of each stimulus dimension.
            side: Where it stands: −1 for left, and 1 for right.
            direction: Which way it drifts: −1 for leftward, and 1 for rightward.
            phase: Its phase on the first frame, in cycles.
        """
        numbers: dict[str, Any] = {}
        for _, name, value in self.properties(role):
            numbers[name] = values[value] if isinstance(value, str) else value
        numbers["speed_deg_s"] *= direction
        return Gabor(x_deg=side * numbers.pop("eccentricity_deg"), phase_cycles=phase, **numbers)

    def in_words(self, role: Role) -> str:
        """List the properties of the reference or the probe, for a Methods section."""
        phrases = []
        for _, name, value in self.properties(role):
            label = _LABELS[name]
            article = "an" if label[0] in "aeiou" else "a"
            if isinstance(value, str):
                phrases.append(f"{article} {label} that was set as described below")
            else:
                phrases.append(f"{article} {label} of {value:g}{_UNITS[name]}")
        return listed(sorted(phrases, key=lambda phrase: phrase.endswith("below")))


class Timing(Entry):
    """The timing of one trial."""

    stimulus_s: float = Field(ge=0.01, le=60)
    """How long the Gabors are shown, in seconds. It is rounded to whole refreshes."""
    response_window_s: float = Field(default=5, gt=0, le=3600)
    """The time allowed for an answer, in seconds from the end of the stimulus. A missed trial is
    replaced."""
    respond_during_stimulus: bool = False
    """Whether the subject may answer while the Gabors are still shown."""
    inter_trial_s: Seconds = 0.75
    """The time from an answer to the next stimulus, in seconds."""


class SpeedKeys(Keys):
    """The subject's keys."""

    left: Key = "left"
    """The key for answering that the left Gabor was faster."""
    right: Key = "right"
    """The key for answering that the right Gabor was faster."""


class SpeedConfig(TaskConfig):
    """A study with `task: speed`."""

    task: Literal["speed"]
    """With `speed`, the subject says which of two drifting Gabors is faster."""
    gabors: Gabors
    """The two Gabors. Each property is a number or the name of a stimulus dimension. It applies to
    both Gabors, unless you put it under `reference` or `probe`."""
    timing: Timing
    """The timing of a trial."""
    keys: SpeedKeys = SpeedKeys()
    """The [keys](#key-names) that the subject uses."""

    @model_validator(mode="after")
    def _can_be_shown(self) -> Self:
        shown = set()
        for role in ROLES:
            for keys, name, value in self.gabors.properties(role):
                self._check_property(keys, name, value)
                shown.add(value)
        for name in self.stimuli:
            if name not in shown:
                problem = "no property of the Gabors uses this dimension; name it under gabors"
                raise ConfigError(("stimuli", name), problem)
            if name in COLUMNS or name in RESERVED or name.startswith("p_"):
                problem = "the table needs this column name; use another"
                raise ConfigError(("stimuli", name), problem)
        return self

    @override
    def task_words(self) -> dict[str, str]:
        roles: dict[tuple[str, str], list[str]] = {}
        for role in ROLES:
            for _, name, value in self.gabors.properties(role):
                if isinstance(value, str):
                    roles.setdefault((value, _LABELS[name]), []).append(role)
        words = {}
        for (dimension, label), users in roles.items():
            words[dimension] = f"{users[0]} {label}" if len(users) == 1 else label
        return words | {"response": "proportion probe judged faster"}

    def _check_property(self, keys: KeyPath, name: str, value: float | str | None) -> None:
        if value is None:
            raise ConfigError(keys, "this key is missing; give a number or a stimulus dimension")
        values = [value]
        if isinstance(value, str):
            require_known(keys, value, self.stimuli, "stimulus dimension")
            scopes = [self.stimuli, *(track.stimuli for track in self.tracks.values())]
            values = [v for grids in scopes if value in grids for v in grids[value].array()]
        low, high = _RANGES[name]
        for number in map(float, values):
            if not low <= number <= high:
                raise ConfigError(keys, f"{number:g} is out of range; keep it from {low} to {high}")


class SpeedTask(Task):
    """Two Gabors drift on either side of the fixation dot, and the subject picks the faster."""

    config_type = SpeedConfig
    config: SpeedConfig
    columns = COLUMNS
    sides = ("reference_side",)
    held_out = ("adaptive", "psi")  # as in Cooke Fig. 5

    @override
    def trial(self, values: Values, rng: np.random.Generator) -> Trial:
        gabors = self.config.gabors
        timing = self.config.timing
        side, direction = (list(_SIGN)[place] for place in rng.integers(2, size=2))
        # Random phases keep the last frame from giving the speeds away.
        phases = rng.random(2).round(4).tolist()
        reference = gabors.gabor("reference", values, _SIGN[side], _SIGN[direction], phases[0])
        probe = gabors.gabor("probe", values, -_SIGN[side], _SIGN[direction], phases[1])
        question = Question({self.config.keys.left: "left", self.config.keys.right: "right"})
        listen = question if timing.respond_during_stimulus else None

        def code(answers: Answers) -> Coding:
            chose_probe = answers["answer"] != side
            faster_by = abs(probe.speed_deg_s) - abs(reference.speed_deg_s)
            if abs(faster_by) <= 1e-9:  # neither answer is right
                return Coding(response=int(chose_probe))
            return Coding(response=int(chose_probe), correct=chose_probe == (faster_by > 0))

        columns = {
            "reference_side": side,
            "direction": direction,
            "reference_phase": phases[0],
            "probe_phase": phases[1],
        }
        stimulus = Phase(timing.stimulus_s, [reference, probe], listen=listen)
        response = Phase(timing.response_window_s, until=question)
        return Trial([stimulus, response], code, columns, timing.inter_trial_s)

    @override
    def values_in_use(self) -> list[str]:
        return list(self.config.stimuli)

    @override
    def description(self, session: str) -> str:
        config = self.config
        timing = config.timing
        reference = config.gabors.in_words("reference")
        probe = config.gabors.in_words("probe")
        gabors = f"The reference had {reference}. The probe had {probe}."
        if reference == probe:
            gabors = f"Each had {reference}."
        limit = ""
        if timing.response_window_s:
            limit = f", within {timing.response_window_s:g} s of the Gabors' offset,"
        return (
            "The task was two-alternative speed discrimination (Cooke et al., 2018). On each "
            f"trial two Gabors, a reference and a probe, drifted for {timing.stimulus_s:g} s on "
            f"either side of a fixation dot {config.fixation.size_deg:g}° wide, on a background "
            f"of {config.background_in_words()}. {gabors} The SD of the Gaussian envelope was "
            "a sixth of the size. The side of the reference, the common direction of drift and "
            "the starting phases were random on every trial. Subjects pressed a key"
            f"{limit} to say which had moved faster. A response counted as 1 if they chose "
            "the probe, and as 0 if they chose the reference."
        )

    @override
    def problems(self, canvas: Canvas, trials: Sequence[Trial]) -> list[str]:
        gabors = [g for trial in trials for g in trial.phases[0].show if isinstance(g, Gabor)]
        if min(abs(g.x_deg) - g.size_deg / 2 for g in gabors) < self.config.fixation.size_deg / 2:
            return ["a Gabor would cover the fixation dot; raise eccentricity_deg"]
        return []

    @override
    def side_chosen(self, row: Row) -> str | None:
        probe_side = "right" if row["reference_side"] == "left" else "left"
        return probe_side if row["response"] else row.text("reference_side")
