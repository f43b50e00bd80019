"""Spreads work over this computer's cores."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
from threadpoolctl import ThreadpoolController

from experiments.errors import UserError
from experiments.garbage import collect_garbage_seldom
from experiments.terminal import progress

Result = TypeVar("Result")
_WORTH_WORKERS_S = 5  # that they must save; each takes about half of that to load its libraries
_QUIET_S = 1  # quicker work shows no progress bar


def in_order(title: str, tasks: Sequence[Callable[[], Result]], cores: int | None) -> list[Result]:
    """Do tasks, in parallel if that pays, with a progress bar if they take a while.

    Args:
        title: The words beside the bar.
        tasks: Functions that can be pickled, and that take about as long as each other.
        cores: How many to use. None means all, once the first tasks show that the rest would
            repay starting them.

    Returns:
        Their results, in the order of the tasks.

    Raises:
        UserError: If a worker is killed.
    """
    results: dict[int, Result] = {}
    started = time.monotonic()
    with ExitStack() as stack, _thread_pools().limit(limits=1):
        advance = None
        for index, result in _as_done(tasks, cores):
            results[index] = result
            if advance is None and time.monotonic() - started > _QUIET_S:
                advance = stack.enter_context(progress(title))
            if advance:
                advance(len(results), len(tasks))
    return [results[index] for index in range(len(tasks))]


def _as_done(
    tasks: Sequence[Callable[[], Result]], cores: int | None
) -> Iterator[tuple[int, Result]]:
    done = 0
    quickest_s = math.inf  # the first may also have had to load a library
    while done < len(tasks) and (cores in (None, 1) or len(tasks) == 1):
        left = len(tasks) - done
        saved_s = quickest_s * left * (1 - 1 / (os.cpu_count() or 1))
        if cores is None and done > 1 and left > 1 and saved_s > _WORTH_WORKERS_S:
            break
        before = time.process_time()  # workers are no help if other programs are what is slow
        result = tasks[done]()
        quickest_s = min(quickest_s, time.process_time() - before)
        yield done, result
        done += 1
    if done < len(tasks):
        yield from ((done + index, result) for index, result in as_finished(tasks[done:], cores))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding them takes longer than a small fit does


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
        yield from parallel(
            delayed(_numbered_in)(Path.cwd(), index, task) for index, task in enumerate(tasks)
        )
    except BrokenExecutor:
        raise UserError(
            f"a worker was killed, perhaps for lack of memory; try fewer --jobs. {after_kill}"
        ) from None


def numbered(index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """Do a task, and give its index with its result."""
    return index, task()


def _numbered_in(folder: Path, index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """Workers outlive a call, so the caller may have changed folder since they were started."""
    os.chdir(folder)
    return numbered(index, task)


def _start_worker(main_pid: int) -> None:
    collect_garbage_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends the workers on Ctrl-C
    threading.Thread(target=_exit_with_main_process, args=(main_pid,), daemon=True).start()


def _exit_with_main_process(main_pid: int) -> None:
    """A main process that is killed outright cannot end its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        main = psutil.Process(main_pid)
        while main.is_running() and main.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)
