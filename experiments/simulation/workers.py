"""Runs jobs on this computer's cores or on a Dask cluster, and keeps each result as it comes."""

import io
import signal
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.simulation.jobs import Job, Summary, work
from experiments.terminal import progress, say


def complete(jobs: Sequence[Job], folder: Path, cores: int, scheduler: str | None) -> None:
    """Does the jobs that have no result in the folder yet."""
    missing = [job for job in jobs if not _path(folder, job).exists()]
    total = sum(len(job.observers) for job in jobs)
    done = total - sum(len(job.observers) for job in missing)
    if done:
        say(f"{done:,} of {total:,} data sets are already in {folder}.")
    if not missing:
        return
    with progress("Data sets") as advance:
        advance(done, total)
        for index, summary in _on_dask(missing, scheduler) if scheduler else _here(missing, cores):
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **summary)
            write_whole(_path(folder, missing[index]), buffer.getvalue())
            done += len(missing[index].observers)
            advance(done, total)


def result_of(job: Job, folder: Path) -> Summary:
    with np.load(_path(folder, job)) as arrays:
        return dict(arrays)


def _path(folder: Path, job: Job) -> Path:
    return folder / f"{job.name}.npz"


def _numbered(index: int, job: Job) -> tuple[int, Summary]:
    return index, work(job)


def _here(jobs: Sequence[Job], cores: int) -> Iterator[tuple[int, Summary]]:
    from joblib import Parallel, delayed

    # joblib replaces a worker whose memory has grown, as ours does when its caches fill.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    # Ctrl-C is for the main process, which ends the workers.
    quiet = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    parallel = Parallel(
        min(cores, len(jobs)), return_as="generator_unordered", batch_size=1, **quiet
    )
    yield from parallel(delayed(_numbered)(index, job) for index, job in enumerate(jobs))


def _on_dask(jobs: Sequence[Job], address: str) -> Iterator[tuple[int, Summary]]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise UserError("--scheduler needs Dask; install psilab with its cluster extra") from None
    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        if not client.nthreads():
            say("The scheduler has no workers yet; waiting for them.")
        for future in as_completed(client.map(_numbered, range(len(jobs)), jobs, pure=False)):
            yield future.result()
