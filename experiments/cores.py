"""Spreads work over this computer's cores."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import TypeVar

import psutil
from threadpoolctl import threadpool_limits

from experiments.errors import UserError
from experiments.terminal import progress

Result = TypeVar("Result")
_WORTH_A_WORKER = 6  # tasks of about a second; a worker takes a few seconds to start


def in_order(title: str, tasks: Sequence[Callable[[], Result]], cores: int | None) -> list[Result]:
    """Do tasks in parallel, with a progress bar.

    Args:
        title: The words beside the bar.
        tasks: Functions that can be pickled, and take about a second each.
        cores: How many to use. None means all, unless the tasks are too few to repay starting them.

    Returns:
        Their results, in the order of the tasks.

    Raises:
        UserError: If a worker is killed.
    """
    if not tasks:
        return []
    if cores is None and len(tasks) <= _WORTH_A_WORKER:
        cores = 1
    results: dict[int, Result] = {}
    with progress(title) as advance, threadpool_limits(1):
        advance(0, len(tasks))
        for index, result in as_finished(tasks, cores):
            results[index] = result
            advance(len(results), len(tasks))
    return [results[index] for index in range(len(tasks))]


def as_finished(
    tasks: Sequence[Callable[[], Result]],
    cores: int | None,
    after_kill: str = "Nothing was changed",
) -> Iterator[tuple[int, Result]]:
    """Do tasks in parallel, and hand over each result as soon as it is ready.

    Args:
        tasks: Functions that can be pickled.
        cores: How many to use; None for all.
        after_kill: The last sentence of the message if a worker is killed.

    Yields:
        The index of a task, and its result.

    Raises:
        UserError: If a worker is killed.
    """
    from joblib import Parallel, cpu_count, delayed

    # joblib replaces a worker whose memory has grown, as ours does when its caches fill.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    parallel = Parallel(
        max(1, min(cores or cpu_count(), len(tasks))),
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(delayed(numbered)(index, task) for index, task in enumerate(tasks))
    except BrokenExecutor:
        raise UserError(
            f"a worker was killed, perhaps for lack of memory; try fewer --jobs. {after_kill}"
        ) from None


def numbered(index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """Do a task, and give its index with its result."""
    return index, task()


def _start_worker(main_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends the workers on Ctrl-C
    threading.Thread(target=_exit_with_main_process, args=(main_pid,), daemon=True).start()


def _exit_with_main_process(main_pid: int) -> None:
    """A main process that is killed outright cannot end its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        main = psutil.Process(main_pid)
        while main.is_running() and main.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)
