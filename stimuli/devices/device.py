"""The seam for devices."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from inspect import cleandoc
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from stimuli.display.base import Press
from stimuli.display.scene import Item
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve


@dataclass(frozen=True)
class Bench:
    """What a device is opened beside.

    Attributes:
        now: Reads the display's clock, in s, from any thread.
        screen: The display's geometry.
        curve: Its luminances.
        window: PsychoPy's.
        background_cd_m2: The luminance behind the study's stimuli.
        files: The folder and the start of the name for any file of its own, as in
            sourcedata/sub-7/sub-7_ses-main_sitting-2. None where there is no subject.
        say: Tells the technician something.
    """

    now: Callable[[], float]
    screen: Screen
    curve: LuminanceCurve
    window: Any = None
    background_cd_m2: float = 0.0
    files: Path | None = None
    say: Callable[[str], None] = print


@dataclass(frozen=True)
class Event:
    """Something that a device did or saw, for the record.

    Attributes:
        time: On the display's clock, in s.
        name: Such as `trigger`.
        value: A number, a text or a list of them.
        sample: Whether it is one of a stream, which the record keeps but the table does not.
        spoils: Whether it spoils a trial, if its time is before the last stimulus is over.
        source: The device's name, which psilab fills in.
    """

    time: float
    name: str
    value: Any = None
    sample: bool = False
    spoils: bool = False
    source: str = ""


class Outcome(NamedTuple):
    """What `psilab rig` learnt of a device.

    Attributes:
        verified: Whether its events show that it works. Only then does it pass.
        found: Those events in words, with whatever they cannot show.
    """

    verified: bool
    found: str


class Device(BaseModel):
    """Something plugged into the rig. A subclass declares its settings as typed fields.

    They come from the study's config and the monitor file together. Every method is optional, and
    one that raises pauses the session until the device opens again. `items`, `on_flip` and `poll`
    run on every refresh, and so must not wait.
    """

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # its state, such as an open port, is no field

    def problems(self) -> list[str]:
        """List what its settings lack. No hardware is touched."""
        return []

    def stand_in(self) -> str | None:
        """Say what stands in for the real device, if anything does. That bars a real session."""
        return None

    def describe(self) -> str:
        """Give a sentence for the Methods text; by default, the docstring's first paragraph."""
        words = cleandoc(self.__doc__ or f"The device {type(self).__name__} was used.")
        return " ".join(words.partition("\n\n")[0].split())

    def open(self, bench: Bench) -> None:
        """Connect, or raise with the cause."""

    def cautions(self) -> list[str]:
        """List, once it is open, what may make its times less exact. The record keeps these."""
        return []

    def calibrate(self) -> None:
        """Set it up for the subject: after it opens, and when the technician asks.

        Raises:
            CalibrationError: To stay open, and have the session pause for another try.
        """

    def ready(self) -> bool:
        """Say whether a trial may begin."""
        return True

    def on_trial(self, number: int) -> None:
        """Act a few refreshes before a trial begins. `number` is its `trial` in the table."""

    def items(self, marker: int) -> Sequence[Item]:
        """Give what it adds to the next frame. `marker` is 0, unless that begins a marked phase."""
        return ()

    def on_flip(self, time: float, marker: int) -> Iterable[Event]:
        """Act as a frame appears, which it did at `time`."""
        return ()

    def poll(self) -> Iterable[Event | Press]:
        """Give what has come in since the last call. A press answers as a key does."""
        return ()

    def caught_up(self, time: float) -> bool:
        """Say whether `poll` has given all that bears on a trial whose stimuli ended at `time`.

        The trial is not judged until then, so `poll` must raise if the rest will never come.
        """
        return True

    def outcome(self, events: Sequence[Event]) -> Outcome:
        """Say what its events during `psilab rig` show. By default they are only counted."""
        counts = Counter(event.name for event in events)
        found = "; ".join(f"{count} × {name}" for name, count in counts.items())
        return Outcome(False, f"it opened, and gave {found or 'no events'}")

    def close(self) -> None:
        """Let go of it. This is also called after a failure, even of `open`."""
