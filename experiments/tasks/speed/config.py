"""The speed task's part of a config."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from experiments.config.fields import Entry, KeyPath, Misplaced, Seconds, require_known
from experiments.config.procedure import Key, Keys, ProcedureConfig
from experiments.running.session import ANSWER_COLUMNS, FIRST_COLUMNS, column
from stimuli.gabors import DriftingGabor

Role = Literal["reference", "probe"]
ROLES: tuple[Role, Role] = ("reference", "probe")
Property = Annotated[float | str | None, Field(union_mode="left_to_right")]
COLUMNS = {
    "reference_side": column("Where the reference was", left="Left", right="Right"),
    "direction": column("Which way both Gabors drifted", left="Leftward", right="Rightward"),
    "reference_phase": column("The reference's phase on the first frame", "cycles"),
    "probe_phase": column("The probe's phase on the first frame", "cycles"),
    "response": column("1 if the probe was judged faster, 0 if the reference was"),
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
    """Each is a number, or the name of a stimulus dimension."""

    speed_deg_s: Property = None
    """Of the stripes; the envelope stays still."""
    size_deg: Property = None
    """Six SDs of the Gaussian envelope."""
    frequency_c_deg: Property = None
    """Spatial frequency."""
    contrast: Property = None
    """Peak luminance contrast, from 0 to 1."""
    eccentricity_deg: Property = None
    """From the fixation dot to the Gabor's centre."""
    orientation_deg: Property = None
    """The axis of drift, anticlockwise from horizontal; 0 unless stated."""


class Gabors(GaborProperties):
    reference: GaborProperties = GaborProperties()
    """What holds for the reference alone."""
    probe: GaborProperties = GaborProperties()
    """What holds for the probe alone."""

    def properties(self, role: Role) -> Iterator[tuple[KeyPath, str, float | str | None]]:
        """Each property's place in the config, its name and its value."""
        for name, own in getattr(self, role):
            shared = getattr(self, name)
            if own is not None:
                yield ("gabors", role, name), name, own
            else:
                default = 0.0 if name == "orientation_deg" else None
                yield ("gabors", name), name, default if shared is None else shared

    def gabor(self, role: Role, stimulus: Mapping[str, float]) -> DriftingGabor:
        values = {
            name: stimulus[value] if isinstance(value, str) else value or 0.0
            for _, name, value in self.properties(role)
        }
        return DriftingGabor(**values)


class Timing(Entry):
    stimulus_s: float = Field(ge=0.01, le=60)
    """Rounded to whole frames."""
    response_window_s: float = Field(default=5, gt=0, le=3600)
    """From the end of the stimulus. A missed trial is replaced."""
    respond_during_stimulus: bool = False
    """Whether a press counts while the Gabors still show."""
    inter_trial_s: Seconds = 0.75
    """From an answer to the next stimulus."""


class SpeedKeys(Keys):
    left: Key = "left"
    """The left Gabor was faster."""
    right: Key = "right"
    """The right Gabor was faster."""


class SpeedConfig(ProcedureConfig):
    task: Literal["speed"]
    """Two drifting Gabors."""
    gabors: Gabors
    """A property at this level holds for both."""
    timing: Timing
    """Of one trial."""
    keys: SpeedKeys = SpeedKeys()
    """Keys are named by their place on a US keyboard."""

    @model_validator(mode="after")
    def _can_be_shown(self) -> Self:
        for name, session in self.sessions.items():
            if not session.tracks:
                raise Misplaced(("sessions", name), "a session needs tracks; list one or more")
        shown = set()
        for role in ROLES:
            for keys, name, value in self.gabors.properties(role):
                self._check_property(keys, name, value)
                shown.add(value)
        for name in self.stimuli:
            if name not in shown:
                problem = "no Gabor property takes this dimension; name it under gabors"
                raise Misplaced(("stimuli", name), problem)
            if name in {*COLUMNS, *FIRST_COLUMNS, *ANSWER_COLUMNS, "track"} or name[:2] == "p_":
                raise Misplaced(("stimuli", name), "the table needs this column name; use another")
        return self

    def _check_property(self, keys: KeyPath, name: str, value: float | str | None) -> None:
        if value is None:
            raise Misplaced(keys, "this key is missing; give a number or a stimulus dimension")
        values = [value]
        if isinstance(value, str):
            require_known(keys, value, self.stimuli, "stimulus dimension")
            scopes = [self.stimuli, *(track.stimuli for track in self.tracks.values())]
            values = [v for grids in scopes if value in grids for v in grids[value].array()]
        low, high = _RANGES[name]
        for number in map(float, values):
            if not low <= number <= high:
                raise Misplaced(keys, f"{number:g} is out of range; keep it from {low} to {high}")
