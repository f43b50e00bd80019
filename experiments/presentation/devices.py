"""Makes a study's devices, from its config and the rig's monitor file together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue, ValidationError

from experiments.config.lab_files import Sources, file_of, find_class
from experiments.config.schema.fields import ConfigError
from experiments.config.study import Study
from experiments.errors import choose_from
from experiments.monitors.monitor import Monitor
from experiments.presentation.markers import fewest_refreshes_between_markers
from experiments.trials.trial import Trial
from stimuli.devices import BUILT_IN, Device, Photodiode
from stimuli.devices.triggers import Triggers

SOUND = "sound"


@dataclass
class Devices:
    """The devices that are set up well enough to be opened, and the problems with the rest.

    Attributes:
        usable: Each device that can be opened, by its name.
        problems: A message for each problem. Any bars a real session.
        stand_ins: The problems that say only that a usable device is not the real one.
    """

    usable: dict[str, Device] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list)
    _named: set[str] = field(default_factory=set, init=False)

    def add(
        self,
        name: str,
        sources: Sources,
        rig_settings: Mapping[str, JsonValue],
        study_settings: Mapping[str, JsonValue],
    ) -> None:
        """Make a device and add it to `usable`, or else add what is wrong with it to `problems`.

        Args:
            name: A built-in device, or FILE.py:CLASS.
            sources: The text of the lab's files.
            rig_settings: Its settings in the monitor file.
            study_settings: Its settings in the config, which override those.

        Raises:
            ConfigError: If a setting in the config is wrong. The error's keys start at the device.
        """
        self._named.add(name)
        kind = find_class(name, sources, BUILT_IN, Device)
        settings = {**rig_settings, **study_settings}
        try:
            device = kind.model_validate({k: _null_as_none(v) for k, v in settings.items()})
            problems = device.problems()
        except ValidationError as failure:
            problems = []
            for error in failure.errors():
                key = str(error["loc"][0]) if error["loc"] else "settings"
                if error["type"] == "extra_forbidden":
                    problem = f"unknown key; {choose_from(key, kind.model_fields)}"
                else:
                    problem = error["msg"].removeprefix("Value error, ")
                if key in study_settings:
                    raise ConfigError((name, key), problem) from None
                problems.append(f"{key}: {problem}")
        else:
            port = getattr(device, "port", None)
            problems += [
                f"{other} already uses the port {port}; each device needs a port of its own"
                for other, earlier in self.usable.items()
                if port and getattr(earlier, "port", None) == port
            ]
        if problems:
            place = "the monitor file or the config" if study_settings else "the monitor file"
            self.problems.append(
                f"device {name} is not set up under `devices` in {place}: {'; '.join(problems)}"
            )
            return
        self.usable[name] = device
        if stand_in := device.stand_in():
            self.stand_ins.append(
                f"device {name} is only a stand-in for the real device: {stand_in}"
            )
            self.problems.append(self.stand_ins[-1])

    def add_sound(self, monitor: Monitor) -> None:
        """Add the rig's sound output, unless it has been added. No file need name it."""
        if SOUND not in self._named:
            self.add(SOUND, {}, (monitor.devices or {}).get(SOUND, {}), {})

    def marker_problems(self, trials: Iterable[Trial], refresh_hz: float) -> list[str]:
        """List why the markers of these trials would not each get a trigger of their own."""
        triggers = [device for device in self.usable.values() if isinstance(device, Triggers)]
        if not triggers:
            return []
        refreshes = min(fewest_refreshes_between_markers(trial, refresh_hz) for trial in trials)
        problems = (device.spacing_problem(refreshes / refresh_hz) for device in triggers)
        return [problem for problem in problems if problem]

    @property
    def photodiodes(self) -> list[Photodiode]:
        """The usable photodiodes, each of which draws a patch on the screen."""
        return [device for device in self.usable.values() if isinstance(device, Photodiode)]


def study_devices(study: Study, monitor: Monitor) -> Devices:
    """Make the devices that a study's config names, as a rig's monitor file sets them up."""
    devices = Devices()
    chosen = study.display.devices
    rig_settings = monitor.devices or {}
    for place, choice in enumerate(chosen):
        with study.locating_errors(), study.document.errors_at("devices", place):
            if choice.kind in (earlier.kind for earlier in chosen[:place]):
                raise ConfigError((), "this device is listed twice; list it once")
            sources = study.designs.sources
            devices.add(choice.kind, sources, rig_settings.get(choice.kind, {}), choice.settings)
    devices.problems += [
        f"the monitor file names a device {name}, which is unknown; {choose_from(name, BUILT_IN)}"
        for name in rig_settings
        if chosen and name not in BUILT_IN and not file_of(name)
    ]
    return devices


def _null_as_none(value: JsonValue) -> JsonValue:
    return None if value in ("null", "~") else value
