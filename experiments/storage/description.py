"""What was done in a session, in words that are true of the devices that each sitting had."""

import re

from experiments.storage.headers import SittingHeader
from experiments.storage.record import Record

_ABSENT = re.compile(r"device (.+?) (?:did not open:|is not set up )")
# Where sittings list no devices, the session's description tells of all that the config named.
# These are the openings of its sentences on the built-in ones.
_OPENINGS = {
    "triggers": ("A trigger with its marker was sent",),
    "photodiode": ("A black patch in a corner turned white",),
    "buttons": ("Answers could be given on a button box",),
    "gaze": ("Gaze was read from", "Each trial waited for"),
    "sound": ("Each tone was scheduled",),
}


def sentences_of(record: Record) -> list[str]:
    """Describe a session: its design, and then its devices.

    Returns:
        Sentences. One that holds for only some of the sittings with trials names those.
    """
    described = _split(record.header.description)
    of_devices = [sentence for sentence in described if _device_in(sentence)]
    numbers = sorted({row.sitting for row in record.rows})
    holds_in: dict[str, list[int]] = {}
    for number in numbers:
        for sentence in dict.fromkeys(_devices_of(record.sittings[number - 1], of_devices)):
            holds_in.setdefault(sentence, []).append(number)
    sentences = [sentence for sentence in described if sentence not in [*of_devices, *holds_in]]
    for sentence, own in holds_in.items():
        if own == numbers:
            sentences.append(sentence)
        else:
            which = f"sittings {', '.join(map(str, own))}" if own[1:] else f"sitting {own[0]}"
            sentences.append(f"In {which}, {sentence[0].lower()}{sentence[1:]}")
    return sentences


def _devices_of(sitting: SittingHeader, of_devices: list[str]) -> list[str]:
    absent = [found[1] for found in map(_ABSENT.match, sitting.problems_accepted) if found]
    if sitting.devices is not None:
        sentences = [sentence for words in sitting.devices.values() for sentence in _split(words)]
    elif sitting.paced_by == "simulation":
        sentences = []
    else:
        sentences = [sentence for sentence in of_devices if _device_in(sentence) not in absent]
    for name in absent:
        result = "no tone was played" if name == "sound" else "was not used"
        sentences.append(f"The device {name} did not open, and {result}.")
    return sentences


def _device_in(sentence: str) -> str | None:
    return next((name for name, starts in _OPENINGS.items() if sentence.startswith(starts)), None)


def _split(text: str) -> list[str]:
    return [sentence for sentence in re.split(r"(?<=\.) (?=[A-Z\d])", text) if sentence]
