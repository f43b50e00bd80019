"""What can be measured from one learning session's record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.arrays import Array, stream
from engine.inference.proportions import wilson
from engine.opl.correspondence import correspondence_noise
from engine.opl.efficiency import CurveEstimate, ReferenceObservers
from engine.opl.evidence import DIRECTIONS, Condition, shown_evidence
from engine.opl.fitting import ObserverCurves, ObserverFit
from engine.opl.observers import OBSERVERS, OplObserver, observer_named, respond
from experiments.reports.report import Fields
from experiments.storage.record import Record, RecordedTrial
from experiments.tasks.opl.blocks import blocks_at_once
from experiments.tasks.opl.layout import CARDINALS
from stimuli.library.patches import steps_shown

LEAST_BLOCKS = 20  # for efficiencies and fits
_CORRESPONDENCE_TRIALS = 40


@dataclass(frozen=True)
class Learning:
    """One subject's learning session.

    Attributes:
        subject: The subject's name, such as "sub-007".
        session: The session's name.
        condition: What was shown.
        correct: Whether each speed answer was right, (blocks, trials).
        directions_right: The number of blocks that ended with the right direction.
        fits: The model observers, by name; empty with too few blocks.
        efficiency: Absolute efficiency; None with too few blocks.
        learning_efficiency: Learning efficiency in percent; None with too few blocks.
        same_dots: Each observer's proportion correct on the very dots shown, (trials,).
        correspondence: The share of steps on which another dot was the likelier origin.
    """

    subject: str
    session: str
    condition: Condition
    correct: Array
    directions_right: int
    fits: dict[str, ObserverFit]
    efficiency: CurveEstimate | None
    learning_efficiency: CurveEstimate | None
    same_dots: dict[str, Array]
    correspondence: float

    @property
    def blocks(self) -> int:
        """The number of complete, valid blocks."""
        return len(self.correct)

    @property
    def proportion_correct(self) -> CurveEstimate:
        """The share of right speed answers on each trial, with its Wilson interval."""
        low, high = wilson(self.correct.sum(axis=0), self.blocks)
        return CurveEstimate(self.correct.mean(axis=0), low, high)

    @property
    def trials(self) -> Array:
        """The learning trials' numbers, from 1."""
        return np.arange(self.condition.trials) + 1

    @property
    def names(self) -> Fields:
        """The columns that identify the session in a table."""
        return {"subject": self.subject, "session": self.session}


def measure_learning(record: Record) -> Learning:
    """Score a learning session, and compare it with the model observers.

    Args:
        record: Holds only the session's complete, valid blocks.
    """
    settings: Fields = record.header.settings
    condition = Condition(**settings["condition"])
    answers = np.array([row["correct"] for row in record.rows]).reshape(-1, condition.trials + 1)
    correct = answers[:, :-1]
    blocks = len(answers)
    fits = {}
    efficiency = learning_efficiency = None
    if blocks >= LEAST_BLOCKS:
        counts = correct.sum(axis=0)
        reference = ReferenceObservers(condition)
        if d_primes := reference.plausible_d_primes(counts, blocks):
            fits = ObserverCurves(condition, d_primes).fit(counts, blocks)
        efficiency, learning_efficiency = reference.efficiencies(counts, blocks)
    return Learning(
        subject=f"sub-{record.header.subject}",
        session=record.header.session,
        condition=condition,
        correct=correct,
        directions_right=int(answers[:, -1].sum()),
        fits=fits,
        efficiency=efficiency,
        learning_efficiency=learning_efficiency,
        same_dots=_scores_on_the_same_dots(record, condition, _fitted_observers(fits)),
        correspondence=_correspondence(record, condition),
    )


def _fitted_observers(fits: dict[str, ObserverFit]) -> dict[str, OplObserver]:
    """Give the observers that need no parameter, and those whose parameter has been fitted."""
    observers = {}
    for name, (observer, parameter) in OBSERVERS.items():
        if parameter is None:
            observers[name] = observer
        elif name in fits:
            observers[name] = observer_named(name, {parameter: fits[name].value or 0.0})
    return observers


def _speed_trials(record: Record) -> Iterator[RecordedTrial]:
    rows = [row for row in record.rows if row.trial_type == "main"]
    return replace(record, rows=rows).trials()


def _scores_on_the_same_dots(
    record: Record, condition: Condition, observers: dict[str, OplObserver]
) -> dict[str, Array]:
    settings: Fields = record.header.settings
    memory_noises = [observer.noise for observer in observers.values()]
    batch_size = condition.trials * blocks_at_once(condition)
    by_block = (-1, condition.trials)
    rng = stream(0)
    correct: dict[str, list[Array]] = {name: [] for name in observers}
    trials = _speed_trials(record)
    while batch := list(islice(trials, batch_size)):
        rows = [trial.fields for trial in batch]
        places = np.reshape([CARDINALS.index(row.text("target_place")) for row in rows], by_block)
        faster = np.reshape([row["target_speed"] == "faster" for row in rows], by_block)
        positions = np.array([trial.positions for trial in batch])
        positions = positions.reshape(*by_block, *positions.shape[1:])
        speeds, directions = steps_shown(positions, settings["step_rate_hz"])
        evidence = shown_evidence(condition, speeds, directions, places, faster, memory_noises, rng)
        for name, observer in observers.items():
            responses = respond(observer, evidence, condition.d_prime)
            correct[name].append(responses.says_faster == faster)
    return {name: np.concatenate(batches).mean(axis=0) for name, batches in correct.items()}


def _correspondence(record: Record, condition: Condition) -> float:
    settings: Fields = record.header.settings
    rate = settings["step_rate_hz"]
    shares = []
    for trial in islice(_speed_trials(record), _CORRESPONDENCE_TRIALS):
        row = trial.fields
        directions = row.text("directions").split(",")
        is_target = np.array(directions) == row["target_direction"]
        speeds = condition.patch_speeds(is_target, np.array(row["target_speed"] == "faster"))
        for positions, speed, direction in zip(trial.positions, speeds, directions, strict=True):
            share = correspondence_noise(
                positions,
                step_length=speed / rate,
                step_sd=condition.speed_sd / rate,
                direction=DIRECTIONS[CARDINALS.index(direction)],
                direction_sd=condition.direction_sd,
            )
            shares.append(share)
    return float(np.mean(shares))
