"""Steps through test patches while the technician types a photometer's readings."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from experiments.files import write_whole
from experiments.monitors.colour_calibration import MAX_LUMINANCE, hue_problem
from experiments.tables.numbers import loose_number
from experiments.terminal import say
from stimuli.colorimetry import GUNS

Ask = Callable[[str], str]
Show = Callable[[float], None]
_SLIP = 0.05  # a reading that falls by more than this share of the one before is queried


def take_readings(
    steps: Sequence[float], label: str, show: Show, ask: Ask, draft: Path
) -> list[float]:
    """Ask for one photometer reading at each step, and let the technician review them.

    Args:
        steps: The levels or luminances to show, in rising order.
        label: The words before a step in its question, such as "level".
        show: Puts a step on the screen.
        ask: Puts a question to the technician.
        draft: A file that takes each reading at once, so that a later call can go on from it.

    Returns:
        The reading at each step, in cd/m².
    """
    readings: dict[str, float] = json.loads(draft.read_text()) if draft.exists() else {}
    names = [f"{label} {step:.6g}" for step in steps]
    if kept := sum(name in readings for name in names):
        say(f"Resuming after {kept} readings. To start afresh, delete {draft}.")
    say("Type each reading in cd/m². Type b to go back one.")

    def next_missing(start: int) -> int:
        return next((i for i in range(start, len(names)) if names[i] not in readings), len(names))

    index = next_missing(0)
    while True:
        if index == len(names):
            row = _review(names, readings, ask)
            if row is None:
                return [readings[name] for name in names]
            index = row
        show(steps[index])
        answer = ask(f"{index + 1}/{len(names)}, {names[index]}").lower()
        luminance = loose_number(answer)
        if answer in ("b", "back"):
            index = max(0, index - 1)
        elif luminance is None or not 0 <= luminance <= MAX_LUMINANCE:
            say("That is not a luminance; type a number, or b to go back.")
        else:
            before = readings.get(names[index - 1], 0) if index else 0
            if luminance < before * (1 - _SLIP):
                say(
                    f"That is lower than the last reading, {before:g}. "
                    "If either was a slip, type b."
                )
            readings[names[index]] = luminance
            write_whole(draft, json.dumps(readings))
            index = next_missing(index + 1)


def take_chromaticities(
    show: Callable[[str], None], ask: Ask, draft: Path
) -> list[list[float]] | None:
    """Ask for a colorimeter's x and y of each gun, until they are those of red, green and blue.

    Args:
        show: Puts the gun of this name on the screen, at its highest level.
        ask: Puts a question to the technician.
        draft: The file that has the guns' readings so far, and that takes these too.

    Returns:
        The x and y of each gun, or None if the technician has no colorimeter.
    """
    kept: dict[str, float] = json.loads(draft.read_text())
    names = [(gun, f"{gun} {axis}") for gun in GUNS for axis in "xy"]
    while True:
        for gun, name in names:
            show(gun)
            while name not in kept:
                is_first = name == names[0][1]
                hint = " (Enter alone if there is no colorimeter)" if is_first else ""
                answer = ask(f"CIE chromaticity, {name}{hint}")
                if is_first and not answer:
                    return None
                value = loose_number(answer)
                if value is None or not 0 < value < 1:
                    say("Type one number between 0 and 1.")
                    continue
                kept[name] = value
                write_whole(draft, json.dumps(kept))
        xy = np.reshape([kept.pop(name) for _, name in names], (-1, 2))
        problem = hue_problem(xy)
        if problem is None:
            return [list(pair) for pair in xy.tolist()]
        say(f"Type them again, since {problem}.")


def _review(names: list[str], readings: dict[str, float], ask: Ask) -> int | None:
    """List the readings, and return the index of one to take again, or None if all are accepted."""
    while True:
        for number, name in enumerate(names, 1):
            say(f"{number:3}  {name}: {readings[name]:g}")
        answer = ask(
            "Press Enter to accept these, or type a row's number to measure it again"
        ).lower()
        if not answer:
            return None
        if answer == "b":
            return len(names) - 1
        if answer.isdecimal() and 1 <= int(answer) <= len(names):
            return int(answer) - 1
