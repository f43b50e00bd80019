"""What can be measured from one learning session's record."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from engine.arrays import Array, stream
from engine.opl.correspondence import correspondence_noise
from engine.opl.efficiency import CurveEstimate, ReferenceObservers
from engine.opl.evidence import DIRECTIONS, Condition
from engine.opl.fitting import ObserverCurves, ObserverFit
from engine.opl.observers import OBSERVERS, observer_named, respond
from experiments.reports.report import Fields
from experiments.storage.record import Record
from experiments.tasks.opl.layout import CARDINALS
from experiments.tasks.opl.observers import block_evidence

LEAST_BLOCKS = 20  # for efficiencies and fits
_CORRESPONDENCE_TRIALS = 40


@dataclass(frozen=True)
class Learning:
    """One subject's learning session.

    Attributes:
        subject: Such as "sub-007".
        session: Its name.
        condition: What was shown.
        correct: Whether each speed answer was right, (blocks, trials).
        directions_right: How many blocks ended with the right direction.
        fits: The model observers, by name; empty with too few blocks.
        efficiencies: Absolute, then learning efficiency; None with too few blocks.
        same_dots: Each observer's proportion correct on the very dots shown, (trials,).
        correspondence: The share of steps on which another dot was the likelier origin.
    """

    subject: str
    session: str
    condition: Condition
    correct: Array
    directions_right: int
    fits: dict[str, ObserverFit]
    efficiencies: tuple[CurveEstimate, CurveEstimate] | None
    same_dots: dict[str, Array]
    correspondence: float

    @property
    def trials(self) -> Array:
        """The learning trials' numbers, from 1."""
        return np.arange(self.condition.trials) + 1

    @property
    def names(self) -> Fields:
        """The columns that identify the session in a table."""
        return {"subject": self.subject, "session": self.session}


def measure_learning(record: Record) -> Learning:
    """Measure a learning session, from a record that holds only its complete, valid blocks."""
    condition = Condition(**_settings(record)["condition"])
    answers = np.array([row["correct"] for row in record.rows]).reshape(-1, condition.trials + 1)
    correct, blocks = answers[:, :-1], len(answers)
    fits, efficiencies = {}, None
    if blocks >= LEAST_BLOCKS:
        reference = ReferenceObservers(condition)
        if d_primes := reference.plausible_d_primes(correct.sum(axis=0), blocks):
            fits = ObserverCurves(condition, d_primes).fit(correct.sum(axis=0), blocks)
        efficiencies = reference.efficiencies(correct.sum(axis=0), blocks)
    return Learning(
        f"sub-{record.header.subject}",
        record.header.session,
        condition,
        correct,
        int(answers[:, -1].sum()),
        fits,
        efficiencies,
        _on_the_same_dots(record, condition, fits),
        _correspondence(record, condition),
    )


def _settings(record: Record) -> Fields:
    return record.header.settings


def _on_the_same_dots(
    record: Record, condition: Condition, fits: dict[str, ObserverFit]
) -> dict[str, Array]:
    """Observers that have a parameter take part once it has been fitted."""
    observers = {
        name: observer_named(name, {parameter: fits[name].value or 0.0} if parameter else {})
        for name, (_, parameter) in OBSERVERS.items()
        if name in fits or not parameter
    }
    scores: dict[str, list[Array]] = {name: [] for name in observers}
    trials, rng, rate = record.trials(), stream(0), _settings(record)["step_rate_hz"]
    while block := list(islice(trials, condition.trials + 1))[:-1]:
        positions = np.array([trial.positions for trial in block])
        places = np.array([CARDINALS.index(trial.fields.text("target_place")) for trial in block])
        faster = np.array([trial.fields["target_speed"] == "faster" for trial in block])
        evidence = {}
        for name, observer in observers.items():
            if observer.noise not in evidence:
                shown = (rate, positions, places, faster)
                evidence[observer.noise] = block_evidence(condition, *shown, observer, rng)
            responses = respond(observer, evidence[observer.noise], condition.d_prime)
            scores[name].append(responses.says_faster[0] == faster)
    return {name: np.mean(blocks, axis=0) for name, blocks in scores.items()}


def _correspondence(record: Record, condition: Condition) -> float:
    rate, shares = _settings(record)["step_rate_hz"], []
    main = (trial for trial in record.trials() if trial.fields["trial_type"] == "main")
    for trial in islice(main, _CORRESPONDENCE_TRIALS):
        change = condition.contrast * (1 if trial.fields["target_speed"] == "faster" else -1)
        for positions, name in zip(
            trial.positions, trial.fields.text("directions").split(","), strict=True
        ):
            speed = condition.speed * (1 + change * (name == trial.fields["target_direction"]))
            steps = (speed / rate, condition.speed_sd / rate)
            direction = (DIRECTIONS[CARDINALS.index(name)], condition.direction_sd)
            shares.append(correspondence_noise(positions, *steps, *direction))
    return float(np.mean(shares))
