"""What a record says was done, in words that are true of the devices that each sitting had."""

import re

from experiments.storage.headers import SittingHeader
from experiments.storage.record import Record

_ABSENT_DEVICE = re.compile(r"device (.+?) (?:did not open:|is not set up )")
# In older records the sittings list no devices, and the session's description tells of all that
# the config named, whether they opened or not. These words began its sentences on the built-in
# devices. They are part of the stored data, so they must not follow the devices' present wording.
_OLDER_OPENINGS = {
    "triggers": ("A trigger with its marker was sent",),
    "photodiode": ("A black patch in a corner turned white",),
    "buttons": ("Answers could be given on a button box",),
    "gaze": ("Gaze was read from", "Each trial waited for"),
    "sound": ("Each tone was scheduled",),
}
# Older descriptions also state as done what was only planned. Each pattern has its true wording.
_OLDER_CLAIMS = {
    r"^(Track \S+|These tracks each|Each condition|The session) had (?=\d|one block)": (
        r"\1 had a plan of "
    ),
    r" or ended sooner at ": ", to end sooner at ",
    r"^The session was run on ": "The session was planned for ",
    r"an order that was (fully )?counterbalanced": "an order that was to be counterbalanced",
    r"came equally often on each track, in": "was drawn on each track in",
}


def methods_sentences(record: Record) -> list[str]:
    """Describe a session for a Methods section: its design, and then its devices."""
    return [*design_passages(record), *device_sentences(record)]


def design_passages(record: Record) -> list[str]:
    """Give a record's stored description, in passages that can each be read alone.

    A description has a passage to a line. One that is all on one line is cut into its sentences.
    """
    description = record.header.description
    if "\n" in description:
        return [line for line in description.splitlines() if line]
    on_devices = {text for sitting in record.sittings for text in _on_devices(sitting, record)}
    passages = []
    for sentence in _split(description):
        if sentence not in on_devices and not _older_device(sentence):
            for claim, plan in _OLDER_CLAIMS.items():
                sentence = re.sub(claim, plan, sentence)
            passages.append(sentence)
    return passages


def device_sentences(record: Record) -> list[str]:
    """Describe the devices of a record's sittings.

    Returns:
        Sentences. One that holds for only some of the sittings with trials names those sittings.
    """
    numbers = sorted({row.sitting for row in record.rows})
    holds_in: dict[str, list[int]] = {}  # the sittings of each sentence
    for number in numbers:
        for sentence in dict.fromkeys(_on_devices(record.sittings[number - 1], record)):
            holds_in.setdefault(sentence, []).append(number)
    sentences = []
    for sentence, sittings in holds_in.items():
        if sittings == numbers:
            sentences.append(sentence)
        else:
            noun = "sittings" if len(sittings) > 1 else "sitting"
            listed = ", ".join(map(str, sittings))
            sentences.append(f"In {noun} {listed}, {sentence[0].lower()}{sentence[1:]}")
    return sentences


def _on_devices(sitting: SittingHeader, record: Record) -> list[str]:
    """Describe the devices that a sitting used, and name those that did not open."""
    absent = [match[1] for match in map(_ABSENT_DEVICE.match, sitting.problems_accepted) if match]
    if sitting.devices is not None:
        sentences = [sentence for text in sitting.devices.values() for sentence in _split(text)]
    elif sitting.paced_by == "simulation":
        sentences = []
    else:
        description = _split(record.header.description)
        sentences = [text for text in description if _older_device(text) not in (None, *absent)]
    for name in absent:
        result = "no tone was played" if name == "sound" else "was not used"
        sentences.append(f"The device {name} did not open, and {result}.")
    return sentences


def _older_device(sentence: str) -> str | None:
    """Name the device that a sentence of an older record's description is about, if any."""
    for name, openings in _OLDER_OPENINGS.items():
        if sentence.startswith(openings):
            return name
    return None


def _split(text: str) -> list[str]:
    return [sentence for sentence in re.split(r"(?<=\.) (?=[A-Z\d])", text) if sentence]
