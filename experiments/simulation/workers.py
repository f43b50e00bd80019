"""Runs jobs on this computer's cores or on a Dask cluster, and keeps each result as it comes."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from experiments.config.recipe import CODE, require_code
from experiments.cores import as_finished, numbered
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.simulation.jobs import Job, Summary
from experiments.terminal import progress, say

_GO_ON = "Finished work is kept, and the same command goes on from it"


def complete(
    jobs: Sequence[Job],
    folder: Path,
    cores: int | None,
    scheduler: str | None,
    title: str = "Data sets",
) -> None:
    """Do the jobs that have no sound checkpoint yet.

    Args:
        jobs: Every job of the simulation.
        folder: Holds one checkpoint a job.
        cores: Processes to use on this computer; by default, one a core.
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
        tasks = [job.work for job in missing]
        results = _on_dask(tasks, scheduler) if scheduler else as_finished(tasks, cores, _GO_ON)
        for index, summary in results:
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


def _on_dask(tasks: Sequence[Callable[[], Summary]], address: str) -> Iterator[tuple[int, Summary]]:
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
            for future in as_completed(client.map(numbered, range(len(tasks)), tasks, pure=False)):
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
