"""`psilab rehearse`: simulated subjects sit the whole study, and leave real records."""

import io
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from engine.arrays import derive_seed
from experiments.config.document import Document
from experiments.config.observers import ObserverChoice
from experiments.config.study import Study
from experiments.cores import as_finished
from experiments.errors import UserError
from experiments.loading import study_of
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.population import SimulatedPopulation
from experiments.storage.bids import update_tables
from experiments.storage.dataset import DataSet
from experiments.storage.headers import Enrolment
from experiments.storage.progress import progress_of
from experiments.terminal import progress, say


def rehearse(
    study: Study,
    folder: Path,
    subjects: int | None = None,
    others: Sequence[ObserverChoice] = (),
    seed: int = 0,
    cores: int | None = None,
) -> DataSet:
    """Fill a fresh data set with the records of simulated subjects.

    Args:
        study: Its config says how the subjects answer.
        folder: The data go here, in place of the last rehearsal's.
        subjects: How many, in place of the config's number.
        others: One more subject answers as each of these.
        seed: Fixes everything. The number of cores changes nothing.
        cores: How many to use; by default, all.

    Returns:
        The data set. Each record's header has the observer who sat it.

    Raises:
        UserError: If one of the config's own subjects is refused a session.
    """
    study.require_task()
    count = subjects or study.config.simulation.rehearsal.subjects
    SimulatedPopulation(study).check_rehearsal()
    data_set = DataSet.of(study, folder / "rehearsal-data", "simulated")
    # Until it is whole, so that a failure leaves the last rehearsal's report with its records.
    draft = DataSet.of(study, folder / ".unfinished-rehearsal", "simulated")
    shutil.rmtree(draft.root.parent, ignore_errors=True)
    try:
        everyone = _enrol_everyone(study, draft, count, others, seed)
        _sit_everyone(everyone, count, cores)
        shutil.rmtree(data_set.root, ignore_errors=True)
        data_set.root.parent.mkdir(exist_ok=True)
        draft.root.rename(data_set.root)
    finally:
        shutil.rmtree(draft.root.parent, ignore_errors=True)
    update_tables(data_set)
    return data_set


def truth_rows(data_set: DataSet) -> Iterator[dict[str, object]]:
    """Yield each subject's observer in each session and condition, with its values worked out."""
    for subject in data_set.subjects():
        for record in data_set.records(subject)[0]:
            header = record.header
            assert header.observer
            observer = header.observer
            by_condition: dict[str, list[Mapping[str, object]]] = {}
            for row in record.rows:
                if row.trial_type == "main":
                    values = {"day": 1, **row, "session": header.session_in_config}
                    by_condition.setdefault(row.text("condition"), []).append(values)
            for condition, trials in by_condition.items():
                # A value that changes from trial to trial stays an expression.
                values_there = observer.values_in(condition) | observer.steady_over(trials)
                names = {"subject": f"sub-{subject}", "session": header.session}
                if condition:
                    names["condition"] = condition
                yield {**names, "observer": str(ObserverChoice(observer.name, values_there))}


def _enrol_everyone(
    study: Study, data_set: DataSet, count: int, others: Sequence[ObserverChoice], seed: int
) -> list["_RehearsedSubject"]:
    """Each subject's group and orders depend on those before, so all enrol before any sits."""
    population = SimulatedPopulation(study, seed)
    config = StudyToLoad.of(study)
    total = count + len(others)
    everyone = []
    for number in range(total):
        name = str(number + 1).zfill(len(str(total)))
        its_seed = derive_seed(seed, number) % 2**32
        with data_set.admit(name, seed=its_seed) as enrolment:
            session_days = progress_of(data_set, name).session_days
        data_set.save_enrolment(name, enrolment)  # with no record yet, the place was given back
        observers = {}
        for label, (session, day) in session_days.items():
            if number < count:
                rows = study.table.rows_of(enrolment.group, session, day)
                observers[label] = population.observer(number, [row.cell for row in rows])
            else:
                observers[label] = others[number - count]
        everyone.append(
            _RehearsedSubject(config, data_set.root, name, its_seed, enrolment, observers)
        )
    return everyone


def _sit_everyone(everyone: Sequence["_RehearsedSubject"], count: int, cores: int | None) -> None:
    """Only those past the first `count`, who are not the config's own, may be refused a session."""
    with progress("Simulated subjects") as advance:
        advance(0, len(everyone))
        finished = as_finished([subject.sit_every_session for subject in everyone], cores)
        for done, (number, refusal) in enumerate(finished, start=1):
            if refusal and number < count:
                raise UserError(refusal)
            if refusal:  # as a guesser is, who has no threshold for the next session
                say(f"Note: {refusal}.")
            advance(done, len(everyone))


@dataclass(frozen=True)
class StudyToLoad:
    """A config for a worker to load. `run` is random, so that the next run loads it afresh."""

    path: Path
    text: str
    run: str

    @classmethod
    def of(cls, study: Study) -> "StudyToLoad":
        """Name a study for the workers of one run."""
        return cls(study.document.path.absolute(), study.document.text, secrets.token_hex())

    @lru_cache(1)  # noqa: B019 (a study's tables are meant to outlive one subject)
    def load(self) -> Study:
        """Load the study, once in each process."""
        return study_of(Document(self.path, self.text))


@dataclass(frozen=True)
class _RehearsedSubject:
    """One simulated subject, who can sit the study in any process.

    Attributes:
        root: The rehearsal's data set.
        observers: How they answer in each session, by its label, in their order.
    """

    config: StudyToLoad
    root: Path
    name: str
    seed: int
    enrolment: Enrolment
    observers: dict[str, ObserverChoice]

    def sit_every_session(self) -> str | None:
        """Sit each session in turn, and say why a later one was refused, if it was."""
        study = self.config.load()
        # Alone in a data set, since each sitting would otherwise read everyone else's records.
        data = self.root / f".{self.name}"
        alone = DataSet.of(study, data, "simulated")
        alone.save_enrolment(self.name, self.enrolment)
        try:
            with redirect_stderr(io.StringIO()):
                refusal = self._sit(study, data)
            for part in (f"sourcedata/sub-{self.name}", f"sub-{self.name}"):
                shutil.rmtree(self.root / part, ignore_errors=True)
                (alone.root / part).rename(self.root / part)
        finally:
            shutil.rmtree(data, ignore_errors=True)
        return refusal

    def _sit(self, study: Study, data: Path) -> str | None:
        for place, (label, observer) in enumerate(self.observers.items()):
            request = Request(
                self.name,
                label,
                data=data,
                seed=self.seed,
                observer=observer,
                no_display=True,
                rehearsal=True,
            )
            try:
                outcome = run(study, request)
            except UserError as error:
                refusal = f"simulated subject {self.name}, session {label}: {error}"
                if place == 0:
                    raise UserError(refusal) from None
                return refusal
            if outcome.stopped_by:
                raise KeyboardInterrupt
        return None
