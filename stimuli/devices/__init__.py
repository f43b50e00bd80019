"""Keys, sound and the devices of a rig, and what a lab needs to write its own."""

from stimuli.devices.buttons import ButtonBox
from stimuli.devices.device import Bench, Device, Event, Outcome
from stimuli.devices.gaze import Gaze
from stimuli.devices.photodiode import Photodiode
from stimuli.devices.ports import Listener, SerialDevice
from stimuli.devices.reader import Reader
from stimuli.devices.sound import Sound
from stimuli.devices.triggers import Triggers
from stimuli.display.base import Press
from stimuli.errors import CalibrationError

BUILT_IN: dict[str, type[Device]] = {
    "triggers": Triggers,
    "photodiode": Photodiode,
    "buttons": ButtonBox,
    "gaze": Gaze,
    "sound": Sound,
}

__all__ = [
    "BUILT_IN",
    "Bench",
    "CalibrationError",
    "Device",
    "Event",
    "Listener",
    "Outcome",
    "Photodiode",
    "Press",
    "Reader",
    "SerialDevice",
    "Sound",
]
