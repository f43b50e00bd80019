"""Words and progress for the person at the terminal. Users' text is never read as markup."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

Advance = Callable[[int, int], None]  # done, total
_QUIET_S = 20  # between lines of progress, where the output is no terminal


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _printable(text: object) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def say(text: object, stderr: bool = True) -> None:
    """Print a line. Results go to stdout, with `stderr=False`, and all else to stderr."""
    # A bar takes these streams over, and keeps what is printed above itself.
    print(_printable(text), file=sys.stderr if stderr else sys.stdout, flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], stderr: bool) -> None:
    """Print rows under their headings, to stderr or else to stdout."""
    table = Table(*map(_printable, header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_printable, row))
    for column in table.columns:
        column.overflow = "fold"
    console = _console(stderr)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def duration(seconds: float) -> str:
    """Write a duration in the unit that suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60:02} min"


@contextmanager
def progress(title: str, details: Callable[[], Iterable[str]] = tuple) -> Iterator[Advance]:
    """Show a bar, with any lines of details below it.

    It is redrawn only when told to, so that no thread wakes during a stimulus.

    Args:
        title: The words beside the bar.
        details: Gives the lines to show below it, at each redrawing.

    Yields:
        A function to call with the number of steps done, and their total.
    """
    console = _console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bar = Progress(*columns, TextColumn("{task.fields[left]}"))
    live = Live(console=console, auto_refresh=False) if console.is_terminal else None
    task = bar.add_task(_printable(title), left="")
    start: tuple[float, int] | None = None  # the time and the steps done, when this work began
    last_shown = 0.0

    def advance(done: int, total: int) -> None:
        nonlocal start, last_shown
        now = time.monotonic()
        if start is None or done == start[1]:
            start = (now, done)
        start_time, done_at_start = start
        left = ""
        if done_at_start < done < total and now > start_time:
            seconds_per_step = (now - start_time) / (done - done_at_start)
            left = f"about {duration(seconds_per_step * (total - done))} left"
        bar.update(task, completed=done, total=total, left=left)
        if now - last_shown > (0.1 if console.is_terminal else _QUIET_S) or done == total:
            last_shown = now
            lines = list(map(_printable, details()))
            if live:
                live.update(Group(bar, *map(Text, lines)), refresh=True)
            else:
                say("\n".join([f"{title}: {done}/{total} {left}".rstrip(), *lines]))

    with live or nullcontext():
        yield advance
