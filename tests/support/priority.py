"""Real-time priority for the parts of a rig, so that other work on the computer cannot delay them.

`nice` will not do: Linux weighs it only among the processes of one terminal.
"""

import os
from contextlib import contextmanager, suppress
from pathlib import Path


def hurry(pid):
    """Give each ordinary thread of a process the least real-time priority, if that is allowed."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            if os.sched_getscheduler(int(task.name)) & ~os.SCHED_RESET_ON_FORK == os.SCHED_OTHER:
                _set(int(task.name), os.SCHED_RR)


@contextmanager
def hurried():
    """Do so for this thread, for a while. What it starts has the ordinary priority."""
    with suppress(OSError):
        _set(0, os.SCHED_RR)
    try:
        yield
    finally:
        _set(0, os.SCHED_OTHER)


def _set(thread, policy):
    priority = os.sched_param(os.sched_get_priority_min(policy))
    os.sched_setscheduler(thread, policy | os.SCHED_RESET_ON_FORK, priority)
