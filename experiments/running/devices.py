"""Makes a study's devices, from its config and the rig's monitor file together."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue, ValidationError

from experiments.config.fields import Misplaced
from experiments.config.lab_files import Sources, file_of, find_class
from experiments.errors import choose_from
from experiments.monitors.monitor import Monitor
from experiments.trials.task import Experiment
from stimuli.devices import BUILT_IN, Device


@dataclass
class Devices:
    """Those that are set up well enough to be opened, by name, and the problems with the rest."""

    usable: dict[str, Device] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add(
        self,
        name: str,
        sources: Sources,
        rig: Mapping[str, JsonValue],
        study: Mapping[str, JsonValue],
    ) -> None:
        """Make one from the monitor file's settings and, overriding those, the config's.

        Raises:
            Misplaced: If a setting of the config's is wrong; its keys start from the device.
        """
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
                    raise Misplaced((name, key), problem) from None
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
        else:
            self.usable[name] = device


def study_devices(study: Experiment, monitor: Monitor) -> Devices:
    """Make those that the config names."""
    devices, chosen, rigs = Devices(), study.config.devices, monitor.devices or {}
    for place, choice in enumerate(chosen):
        with study.blaming(), study.document.blame("devices", place):
            if choice.kind in (earlier.kind for earlier in chosen[:place]):
                raise Misplaced((), "this device is listed twice; list it once")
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
