"""Tunes Python's garbage collector, in processes that are psilab's alone."""

import atexit
import gc
from functools import cache


@cache
def collect_garbage_seldom() -> None:
    """Spare a process the searches for garbage that take a fifth of a short command's time.

    The libraries make half a million objects that last, and by default Python looks through them
    again and again as they load, and several times more as it exits.
    """
    gc.set_threshold(20_000)  # new objects between searches, in place of 700
    atexit.register(gc.freeze)
