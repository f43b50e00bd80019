"""Steps through test patches while the technician types a photometer's readings."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from experiments.files import write_whole
from experiments.monitors.monitor import MAX_LUMINANCE
from experiments.tables.numbers import loose_number
from experiments.terminal import say

Ask = Callable[[str], str]
Show = Callable[[float], None]
_SLIP = 0.05  # of the brightest reading so far


def take_readings(
    steps: Sequence[float], what: str, show: Show, ask: Ask, draft: Path
) -> list[float]:
    """Ask for one reading, in cd/m², at each step.

    Args:
        steps: The levels or luminances to show.
        what: The words before a step in its question.
        show: Puts a step on the screen.
        ask: Puts a question to the technician.
        draft: Takes each reading at once, so that a later call can go on from it.
    """
    taken: dict[str, float] = json.loads(draft.read_text()) if draft.exists() else {}
    keys = [f"{what} {step:.6g}" for step in steps]
    if kept := sum(key in taken for key in keys):
        say(f"Going on after {kept} readings. To start afresh, delete {draft}.")
    say("Type each reading in cd/m². Type b to go back one.")

    def next_missing(after: int) -> int:
        return next((i for i in range(after, len(keys)) if keys[i] not in taken), len(keys))

    index = next_missing(0)
    while True:
        if index == len(keys):
            for number, key in enumerate(keys, 1):
                say(f"{number:3}  {key}: {taken[key]:g}")
            answer = ask("Enter accepts these; a row's number measures it again").lower()
            if not answer:
                return [taken[key] for key in keys]
            row = len(keys) if answer == "b" else int(answer) if answer.isdecimal() else 0
            index = row - 1 if 1 <= row <= len(keys) else index
            continue
        show(steps[index])
        answer = ask(f"{index + 1}/{len(keys)}, {keys[index]}").lower()
        value = loose_number(answer)
        if answer in ("b", "back"):
            index = max(0, index - 1)
        elif value is None or not 0 <= value <= MAX_LUMINANCE:
            say("That is not a luminance; type a number, or b to go back.")
        else:
            before = taken.get(keys[index - 1], 0) if index else -math.inf
            if value < before * (1 - _SLIP):
                say(
                    f"That is lower than the last reading, {before:g}. "
                    "If either was a slip, type b."
                )
            taken[keys[index]] = value
            write_whole(draft, json.dumps(taken))
            index = next_missing(index + 1)
