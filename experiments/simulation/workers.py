"""Runs jobs on this computer's cores or on a Dask cluster, and keeps each result as it comes."""

import io
import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import psutil

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.simulation.jobs import CODE, Job, Summary, require_code
from experiments.terminal import progress, say

_GO_ON = "Finished work is kept, and the same command goes on from it"


def complete(
    jobs: Sequence[Job], folder: Path, cores: int, scheduler: str | None, title: str = "Data sets"
) -> None:
    """Do the jobs that have no sound checkpoint yet.

    Args:
        jobs: Every job of the simulation.
        folder: Holds one checkpoint a job.
        cores: Processes to use on this computer.
        scheduler: The address of a Dask scheduler to use in their place.
        title: Of the progress bar.
    """
    missing = [job for job in jobs if not _is_done(job, folder)]
    total = sum(len(job.observers) for job in jobs)
    done = total - sum(len(job.observers) for job in missing)
    if done:
        say(f"{done:,} of {total:,} data sets are already in {folder}.")
    if not missing:
        return
    with progress(title) as advance:
        advance(done, total)
        for index, summary in _on_dask(missing, scheduler) if scheduler else _here(missing, cores):
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **summary)
            write_whole(_path(folder, missing[index]), buffer.getvalue())
            done += len(missing[index].observers)
            advance(done, total)


def result_of(job: Job, folder: Path) -> Summary:
    """Read a job's checkpoint from the folder that `complete` filled."""
    with _path(folder, job).open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file))


def _path(folder: Path, job: Job) -> Path:
    return folder / f"{job.name}.npz"


def _is_done(job: Job, folder: Path) -> bool:
    try:
        return bool(result_of(job, folder))  # reading it all checks the archive's checksums
    except (OSError, EOFError, ValueError, BadZipFile):
        return False


def _numbered(index: int, job: Job) -> tuple[int, Summary]:
    return index, job.work()


def _here(jobs: Sequence[Job], cores: int) -> Iterator[tuple[int, Summary]]:
    from joblib import Parallel, delayed

    # joblib replaces a worker whose memory has grown, as ours does when its caches fill.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    parallel = Parallel(
        min(cores, len(jobs)),
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(delayed(_numbered)(index, job) for index, job in enumerate(jobs))
    except BrokenExecutor:
        raise UserError(
            f"a worker was killed, perhaps for lack of memory; try fewer --jobs. {_GO_ON}"
        ) from None


def _start_worker(main_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process ends the workers on Ctrl-C
    threading.Thread(target=_end_with, args=(main_pid,), daemon=True).start()


def _end_with(main_pid: int) -> None:
    """A main process that is killed outright cannot end its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        main = psutil.Process(main_pid)
        while main.is_running() and main.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


def _on_dask(jobs: Sequence[Job], address: str) -> Iterator[tuple[int, Summary]]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise UserError("--scheduler needs Dask; install psilab with its cluster extra") from None
    # Dask logs a traceback for each failure that is put in words here.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        try:
            # A worker with very different code could not even unpack a job to refuse it.
            answers = client.run(require_code, CODE, on_error="return")
            # An OSError is a worker that has just gone, which Dask copes with.
            if others := [w for w, e in answers.items() if e and not isinstance(e, OSError)]:
                raise UserError(
                    f"the psilab code on {', '.join(others)} is missing or is not this "
                    "computer's; install the same psilab on every worker, and restart them"
                )
            if not answers:
                say("The scheduler has no workers yet; waiting for them.")
            for future in as_completed(client.map(_numbered, range(len(jobs)), jobs, pure=False)):
                yield future.result()
        except KilledWorker:
            raise UserError(
                f"Dask's workers keep dying on one job, perhaps for lack of memory. {_GO_ON}"
            ) from None
        except Exception as error:
            # What Dask raises depends on the moment at which its connection broke.
            if client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise UserError(f"the Dask scheduler at {address} was lost. {_GO_ON}") from None
