"""Makes a study's devices, from its config and the rig's monitor file together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import cleandoc

from pydantic import JsonValue, ValidationError

from experiments.config.fields import Misplaced
from experiments.config.lab_files import Sources, find_class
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
                    else error["msg"]
                )
                if key in study:
                    raise Misplaced((name, key), problem) from None
                problems.append(f"{key}: {problem}")
        if problems:
            self.problems.append(
                f"device {name} is not set up under `devices` in the monitor file: "
                f"{'; '.join(problems)}"
            )
        else:
            self.usable[name] = device


def study_devices(study: Experiment, monitor: Monitor) -> Devices:
    """Make those that the config names."""
    devices, chosen = Devices(), study.config.devices
    for place, choice in enumerate(chosen):
        with study.blaming(), study.document.blame("devices", place):
            if choice.kind in (earlier.kind for earlier in chosen[:place]):
                raise Misplaced(("devices", place), "this device is listed twice; list it once")
            try:
                rig = (monitor.devices or {}).get(choice.kind, {})
                devices.add(choice.kind, study.designs.sources, rig, choice.settings)
            except Misplaced as error:
                raise Misplaced(("devices", place, *error.keys), str(error)) from None
    return devices


def describe_devices(study: Experiment) -> list[str]:
    """Give a sentence on each, as a Methods section would, with the config's settings."""
    sentences = []
    for choice in study.config.devices:
        kind = find_class(choice.kind, study.designs.sources, BUILT_IN, Device)
        words = " ".join(
            cleandoc(kind.__doc__ or f"The device {choice.kind} was used.")
            .partition("\n\n")[0]
            .split()
        )
        settings = ", ".join(f"{key} {value}" for key, value in choice.settings.items())
        sentences.append(f"{words.removesuffix('.')} ({settings})." if settings else words)
    return sentences


def _null(value: JsonValue) -> JsonValue:
    return None if value in ("null", "~") else value
