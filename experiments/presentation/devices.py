"""Makes a study's devices, from its config and the rig's monitor file together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue, ValidationError

from experiments.config.lab_files import Sources, file_of, find_class
from experiments.config.schema.fields import ConfigError
from experiments.config.study import Study
from experiments.errors import choose_from
from experiments.monitors.monitor import Monitor
from experiments.presentation.markers import least_between_markers
from experiments.trials.trial import Trial
from stimuli.devices import BUILT_IN, Device, Photodiode
from stimuli.devices.triggers import Triggers

SOUND = "sound"


@dataclass
class Devices:
    """Those that are set up well enough to be opened, by name, and the problems with the rest.

    Attributes:
        usable: By name.
        problems: Each bars a real session.
        stand_ins: Those of the problems that are of a usable device with a stand-in.
    """

    usable: dict[str, Device] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list)
    _named: set[str] = field(default_factory=set, init=False)

    def add(
        self,
        name: str,
        sources: Sources,
        rig: Mapping[str, JsonValue],
        study: Mapping[str, JsonValue],
    ) -> None:
        """Make one from the monitor file's settings and, overriding those, the config's.

        Raises:
            ConfigError: If a setting of the config's is wrong; its keys start from the device.
        """
        self._named.add(name)
        kind = find_class(name, sources, BUILT_IN, Device)
        try:
            device = kind.model_validate({k: _null(v) for k, v in {**rig, **study}.items()})
            problems = device.problems()
        except ValidationError as failure:
            problems = []
            for error in failure.errors():
                key = str(error["loc"][0]) if error["loc"] else "settings"
                unknown = error["type"] == "extra_forbidden"
                problem = (
                    f"unknown key; {choose_from(key, kind.model_fields)}"
                    if unknown
                    else error["msg"].removeprefix("Value error, ")
                )
                if key in study:
                    raise ConfigError((name, key), problem) from None
                problems.append(f"{key}: {problem}")
        else:
            port = getattr(device, "port", None)
            problems += [
                f"{other} has {port} already; each needs a port of its own"
                for other, earlier in self.usable.items()
                if port and getattr(earlier, "port", None) == port
            ]
        if problems:
            place = "the monitor file or the config" if study else "the monitor file"
            self.problems.append(
                f"device {name} is not set up under `devices` in {place}: {'; '.join(problems)}"
            )
            return
        self.usable[name] = device
        if stand_in := device.stand_in():
            self.stand_ins.append(f"device {name} is not the real one: {stand_in}")
            self.problems.append(self.stand_ins[-1])

    def add_sound(self, monitor: Monitor) -> None:
        """Add the rig's sound output, which need not be named, unless it has been."""
        if SOUND not in self._named:
            self.add(SOUND, {}, (monitor.devices or {}).get(SOUND, {}), {})

    def marker_problems(self, trials: Iterable[Trial], refresh_hz: float) -> list[str]:
        """List why the markers of these trials would not each get a trigger of their own."""
        triggers = [device for device in self.usable.values() if isinstance(device, Triggers)]
        if not triggers:
            return []
        refreshes = min(least_between_markers(trial, refresh_hz) for trial in trials)
        found = (device.spacing_problem(refreshes / refresh_hz) for device in triggers)
        return [problem for problem in found if problem]

    @property
    def photodiodes(self) -> list[Photodiode]:
        """Those that draw a patch."""
        return [device for device in self.usable.values() if isinstance(device, Photodiode)]


def study_devices(study: Study, monitor: Monitor) -> Devices:
    """Make those that the config names."""
    devices, chosen, rigs = Devices(), study.display.devices, monitor.devices or {}
    for place, choice in enumerate(chosen):
        with study.locating_errors(), study.document.errors_at("devices", place):
            if choice.kind in (earlier.kind for earlier in chosen[:place]):
                raise ConfigError((), "this device is listed twice; list it once")
            sources = study.designs.sources
            devices.add(choice.kind, sources, rigs.get(choice.kind, {}), choice.settings)
    devices.problems += [
        f"the monitor file names a device {name}, which is unknown; {choose_from(name, BUILT_IN)}"
        for name in rigs
        if chosen and name not in BUILT_IN and not file_of(name)
    ]
    return devices


def _null(value: JsonValue) -> JsonValue:
    return None if value in ("null", "~") else value
