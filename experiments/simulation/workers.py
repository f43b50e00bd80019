"""Runs jobs on this computer's cores or on a Dask cluster, and keeps each result as it comes."""

import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np

from engine import Design, Model
from engine.posteriors.bells import has_bells
from engine.rules.bayesian import BayesianRule
from engine.simulation import Method
from experiments.config.serialised import CODE, require_code
from experiments.cores import as_finished, numbered
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.simulation.job import Job, ObserverTable
from experiments.terminal import progress, say

Key = TypeVar("Key")
MAX_OBSERVERS = 100_000
BUDGET_S = 65  # by `seconds_a_trial`, for a run with no --observers
_GO_ON = "Finished work is kept, and the same command resumes from there"


@dataclass(frozen=True)
class SimulationOptions:
    """The options that every simulation takes. None takes the command's default.

    Attributes:
        observers: How many to simulate.
        trials: For each observer.
        seed: Of every random number.
        cores: Processes to use on this computer; by default, one a core.
        scheduler: The address of a Dask scheduler to use in their place.
    """

    observers: int | None = None
    trials: int | None = None
    seed: int = 0
    cores: int | None = None
    scheduler: str | None = None


def run_jobs(
    jobs: Mapping[Key, Job],
    part_size: int,
    folder: Path,
    options: SimulationOptions,
    title: str = "Data sets",
) -> dict[Key, ObserverTable]:
    """Do jobs in parts, and go on from the parts that an earlier run has finished.

    Args:
        jobs: Under any keys.
        part_size: How many observers a part has.
        folder: Holds a checkpoint for each part.
        options: Say where the work is done.
        title: Of the progress bar.

    Returns:
        Each job's table, under its key.
    """
    parts = {key: job.parts(part_size) for key, job in jobs.items()}
    missing = [part for its in parts.values() for part in its if not _is_done(part, folder)]
    total = sum(len(job.observers) for job in jobs.values())
    done = total - sum(len(part.observers) for part in missing)
    if done:
        say(f"{done:,} of {total:,} data sets are already in {folder}.")
    if missing:
        tasks = [part.work for part in missing]
        with progress(title) as advance:
            advance(done, total)
            for index, table in _as_finished(tasks, options):
                buffer = io.BytesIO()
                np.savez(buffer, allow_pickle=False, **vars(table))
                write_whole(_path(missing[index], folder), buffer.getvalue())
                done += len(table)
                advance(done, total)
    return {
        key: ObserverTable.joined([_read(part, folder) for part in its])
        for key, its in parts.items()
    }


def seconds_a_trial(method: Method) -> float:
    """Estimate from sizes, not a stopwatch, so that the default run is the same everywhere."""
    seconds = 0.0
    for design in {method.comparison, *method.tracks}:
        share = 1 if design is method.comparison else 1 / len(method.tracks)
        for prior in design.priors(seed=0):
            if not prior.model.likelihood.discrete:
                seconds += share * _seconds_with_a_density(design, prior.model)
                continue
            # Particles move, and their tables must then be made again.
            tables = design.rule.memory_bytes(prior.table) * (
                1e-10 if prior.model.particles else 4e-12
            )
            seconds += share * (1e-5 + 5e-10 * prior.model.points + tables)
    return seconds


def _seconds_with_a_density(design: Design, model: Model) -> float:
    # Particles move, and every move works out the density of every trial so far.
    learning = 1e-4 + model.points * (1e-6 if model.particles else 2e-8) * (
        5 if design.is_timed else 1
    )
    if not isinstance(design.rule, BayesianRule):
        return learning
    choosing = min(2e-4 + 2e-8 * model.points * len(design.candidates), 2e-3)
    return learning + choosing * (1 if has_bells(model) else 20)


def _path(job: Job, folder: Path) -> Path:
    return folder / f"{job.name}.npz"


def _read(job: Job, folder: Path) -> ObserverTable:
    with _path(job, folder).open("rb") as file:
        return ObserverTable(**np.lib.npyio.NpzFile(file))


def _is_done(job: Job, folder: Path) -> bool:
    try:
        _read(job, folder)  # reading it all checks the archive's checksums
    except (OSError, EOFError, ValueError, TypeError, BadZipFile):
        return False
    return True


def _as_finished(
    tasks: Sequence[Callable[[], ObserverTable]], options: SimulationOptions
) -> Iterator[tuple[int, ObserverTable]]:
    if options.scheduler:
        return _on_dask(tasks, options.scheduler)
    return as_finished(tasks, options.cores, _GO_ON)


def _on_dask(
    tasks: Sequence[Callable[[], ObserverTable]], address: str
) -> Iterator[tuple[int, ObserverTable]]:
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
