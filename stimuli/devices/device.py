"""The base class of every device, built in or a lab's own."""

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
    """What a device may use of the session. `Device.open` is given one.

    Attributes:
        now: Reads the display's clock, in s. It may be called from any thread.
        screen: The screen's geometry, which converts between degrees and pixels.
        curve: The monitor's luminance curve. `curve.black` and `curve.white` are its range.
        window: PsychoPy's window, or None if the display has none.
        background_cd_m2: The luminance behind the study's stimuli.
        files: The folder and the start of the name for any file that the device writes, as in
            sourcedata/sub-7/sub-7_ses-main_sitting-2. None where there is no subject.
        say: Shows a line of text to the technician.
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
        time: When it happened, in s on the display's clock, which `bench.now()` reads.
        name: The kind of event, such as "trigger".
        value: A number, a text, a list of them, or None.
        sample: Whether it is one of a stream, which the record keeps but the table does not.
        spoils: Whether it counts as a fixation break. That spoils a trial, if its time is before
            the last stimulus is over.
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
        verified: Whether the device's events show that it works. Only then does it pass.
        summary: Those events in words for the report, with whatever they cannot show.
    """

    verified: bool
    summary: str


class Device(BaseModel):
    """The base class of anything that is plugged into the rig.

    A subclass declares its settings as annotated attributes, whose values come from the study's
    config and the monitor file together. Its state, such as an open port, goes in ordinary
    attributes that `open` sets. The first paragraph of its docstring goes into the Methods text.

    Every method is optional, and one that raises pauses the session until the device opens again.
    `items`, `on_flip`, `poll` and `caught_up` run in the frame loop, and so must not wait: read
    hardware in a thread, with `Reader` or `Listener`. All times are in s, on the display's clock.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # its state, such as an open port, is no field

    def problems(self) -> list[str]:
        """Check the settings, without touching any hardware.

        Returns:
            A message for each fault, such as "give its port". With any, the device is not opened.
        """
        return []

    def stand_in(self) -> str | None:
        """Report whether the settings replace the real device, which allows only a pilot.

        Returns:
            None, or words such as "the mouse stands in for the eye".
        """
        return None

    def describe(self) -> str:
        """Return a sentence for the Methods text; by default, the docstring's first paragraph."""
        words = cleandoc(self.__doc__ or f"The device {type(self).__name__} was used.")
        return " ".join(words.partition("\n\n")[0].split())

    def open(self, bench: Bench) -> None:
        """Connect to the hardware, before a sitting and again after a failure.

        Args:
            bench: The display's clock and geometry, and where to write files.

        Raises:
            Exception: Of any kind, if it cannot connect. The technician is shown the message.
        """

    def cautions(self) -> list[str]:
        """List what may make the open device's times less exact, for the terminal and record."""
        return []

    def calibrate(self) -> None:
        """Set the device up for the subject: after it opens, and when the technician asks.

        Raises:
            CalibrationError: To stay open, and have the session pause for another try.
        """

    def ready(self) -> bool:
        """Return whether the next trial may begin. The session waits until it may."""
        return True

    def on_trial(self, number: int) -> None:
        """Act a few refreshes before a trial begins.

        Args:
            number: The trial's value in the table's `trial` column.
        """

    def items(self, marker: int) -> Sequence[Item]:
        """Add to the next frame, as a photodiode adds its patch.

        Args:
            marker: The marker of the phase that the frame begins, from 1 to 255, or else 0.

        Returns:
            `Bitmap`, `Dots` or `Wave` items, which are drawn after the stimuli.
        """
        return ()

    def on_flip(self, time: float, marker: int) -> Iterable[Event]:
        """Act as a frame appears, such as by sending a trigger.

        Args:
            time: When the frame appeared.
            marker: The marker of the phase that it begins, from 1 to 255, or else 0.

        Returns:
            Any events for the record. A generator will do.
        """
        return ()

    def poll(self) -> Iterable[Event | Press]:
        """Report what has come in since the last call. It is called every refresh or oftener.

        Returns:
            Each new `Event` for the record, and each `Press`, which answers as a key does. A
            generator will do.
        """
        return ()

    def caught_up(self, time: float) -> bool:
        """Return whether `poll` has reported all that bears on the trial that has just ended.

        The trial is not judged until then, so `poll` must raise if the rest will never come.

        Args:
            time: When the trial's stimuli ended.
        """
        return True

    def outcome(self, events: Sequence[Event]) -> Outcome:
        """Decide whether `psilab rig` has shown that the device works.

        Args:
            events: The device's events during that test, but for those that spoil a trial.

        Returns:
            Whether it passes, and why. By default the events are counted, and it does not pass.
        """
        counts = Counter(event.name for event in events)
        listed = "; ".join(f"{count} × {name}" for name, count in counts.items())
        return Outcome(False, f"it opened, and gave {listed or 'no events'}")

    def close(self) -> None:
        """Release the hardware. This is also called after a failure, even one of `open`."""
