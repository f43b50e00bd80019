"""Has simulated subjects sit a whole study."""

import io
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from pathlib import Path

from engine.arrays import derive_seed, stream
from experiments.config.fields import require_known
from experiments.config.observers import ObserverChoice
from experiments.errors import UserError
from experiments.running.attendance import Request
from experiments.running.runner import run
from experiments.storage.dataset import DataSet
from experiments.storage.progress import progress_of
from experiments.terminal import progress, say
from experiments.trials.task import Experiment

Truth = dict[str, dict[str, ObserverChoice]]  # by subject, then by session


def simulated_subject(study: Experiment, session: str, seed: int | None = None) -> ObserverChoice:
    """Give the config's observer for a session: the one that a seed draws, or the typical one."""
    config = study.config
    entry = config.simulation.rehearsal.sessions.get(session, config.simulation.rehearsal)
    name = entry.observer or next(iter(config.models), None)
    if name is None:
        raise UserError("the study has no model; name an observer under simulation.rehearsal")
    free = study.designs.model(name).free if name in config.models else ()
    expressions = {p.name: f"{p.values[len(p.values) // 2]:.4g}" for p in free} | entry.parameters
    for key, sd in entry.spread.items():
        if key not in expressions:
            raise UserError(f"simulation.rehearsal has a spread of {key}, but no such parameter")
        # Keyed by the name, so that a subject departs from the rest alike in every session.
        shift = 0.0 if seed is None else sd * stream(seed, *key.encode()).normal()
        ratios = key in config.parameters and config.parameters[key].log
        expressions[key] = f"({expressions[key]}) " + (
            f"* {math.exp(shift):.4g}" if ratios else f"+ {shift:.4g}"
        )
    return ObserverChoice.of(name, expressions)


def rehearse(
    study: Experiment,
    folder: Path,
    subjects: int | None,
    others: Sequence[ObserverChoice],
    seed: int,
) -> tuple[DataSet, Truth]:
    """Fill a fresh data set in `folder`.

    Args:
        study: Its config says how the subjects answer.
        folder: The last rehearsal there is deleted.
        subjects: How many, in place of the config's number.
        others: One more subject answers as each of these.
        seed: Fixes everything.
    """
    data, config, truth = folder / "rehearsal-data", study.config, Truth()
    for name in config.simulation.rehearsal.sessions:
        with study.blaming():
            require_known(
                ("simulation", "rehearsal", "sessions", name), name, config.sessions, "session"
            )
    shutil.rmtree(DataSet.of(study, data, "simulated").root, ignore_errors=True)
    given = [None] * (subjects or config.simulation.rehearsal.subjects) + list(others)
    with progress("Simulated subjects") as advance:
        for number, other in enumerate(given):
            advance(number, len(given))
            subject = f"{number + 1:0{len(str(len(given)))}}"
            own = derive_seed(seed, number) % 2**32
            truth[subject] = {k: other or simulated_subject(study, k, own) for k in config.sessions}
            with redirect_stderr(io.StringIO()):
                stop = _sit_all(study, data, subject, truth[subject], own)
            if stop and other is None:
                raise UserError(stop)
            if stop:  # as a guesser is, who has no threshold for the next session
                say(f"Note: {stop}.")
        advance(len(given), len(given))
    return DataSet.of(study, data, "simulated"), truth


def _sit_all(
    study: Experiment, data: Path, subject: str, observers: dict[str, ObserverChoice], seed: int
) -> str | None:
    """Sit each session in turn, and say why a later one was refused, if it was."""
    data_set = DataSet.of(study, data, "simulated")
    with data_set.attending(
        subject, seed=seed
    ) as enrolment:  # a trial run, for the group and order
        visits = progress_of(data_set, subject).visits
    for label, visit in visits.items():
        request = Request(
            subject,
            label,
            data=data,
            seed=seed,
            observer=observers[visit.session],
            no_display=True,
            group=enrolment.group,
        )
        try:
            stopped = run(study, request).stopped_by
        except UserError as error:
            problem = f"simulated subject {subject}, session {label}: {error}"
            if label == next(iter(visits)):
                raise UserError(problem) from None
            return problem
        if stopped:
            raise KeyboardInterrupt
    return None


def truth_rows(data_set: DataSet, truth: Truth) -> Iterator[dict[str, object]]:
    """Yield each subject's observer in each session and condition, with its values worked out."""
    for subject, observers in truth.items():
        for record in data_set.records(subject)[0]:
            header, main = record.header, [row for row in record.rows if row.trial_type == "main"]
            for condition in dict.fromkeys(row.text("condition") for row in main):
                observer, context = observers[header.entry], {"session": header.entry}
                rows = [row for row in main if row.text("condition") == condition]
                found = [observer.at({**row, **context}) for row in rows]
                # A value that changes from trial to trial stays an expression.
                steady = {k: v for k, v in found[0].items() if all(own[k] == v for own in found)}
                names = {
                    "subject": f"sub-{subject}",
                    "session": header.session,
                    "condition": condition,
                }
                worked_out = ObserverChoice(observer.name, observer.values | steady)
                yield {k: v for k, v in names.items() if v} | {"observer": str(worked_out)}
