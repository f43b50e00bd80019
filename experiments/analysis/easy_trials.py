"""A subject's score on warm-up and catch trials, which no fit uses and so can tell a guesser."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import Design, DesignError
from engine.inference.answer_check import fails_easy_trials
from engine.inference.asymptotes import prior_points
from experiments.config.study import Study
from experiments.reports.report import Fields
from experiments.storage.headers import Row
from experiments.storage.record import Record

_EASY = 0.85  # a stimulus is easy if the models' observers give one response this often


@dataclass(frozen=True)
class EasyScore:
    """How a subject did on the easy trials.

    Attributes:
        right: How many got the answer that they call for.
        trials: Of how many.
        chance: A guesser's share.
    """

    right: int
    trials: int
    chance: float

    @property
    def failed(self) -> bool:
        """Whether guessing explains the score far better than attending does."""
        return fails_easy_trials(self.right, self.trials, self.chance)


def easy_score(study: Study, records: Sequence[Record]) -> EasyScore:
    """Score the valid warm-up and catch trials of one subject's records.

    A trial with the values under `easy` is scored by its column `correct`. Any other counts only if
    the models agree on its response, since a catch trial may be a blank that no one can get right.
    """
    design = study.designs.overall
    scores: list[bool] = []
    for record in records:
        for row in record.rows:
            if not row.valid or row.trial_type not in ("warm_up", "catch"):
                continue
            if row.get("correct") is not None and _has_easy_values(record, row):
                scores.append(bool(row["correct"]))
            elif (usual := _usual_response(design, row)) is not None:
                scores.append(row.get("response") == usual)
    return EasyScore(sum(scores), len(scores), 1 / study.choices)


def _has_easy_values(record: Record, row: Row) -> bool:
    config: Fields = record.header.config
    catch = config["sessions"][record.header.session_in_config].get("catch") or {}
    return row.trial_type == "warm_up" or not catch.get("stimuli")


def _usual_response(design: Design, row: Row) -> int | None:
    """The response that nearly all of every model's observers give to a trial's stimulus."""
    if not design.models:
        return None
    try:
        shown = design.candidates.numbered({k: row.get(k) for k in design.candidates.columns})
        stimulus = {name: np.array([value]) for name, value in shown.items()}
        tables = [model.table(stimulus, prior_points(model))[:, 0] for model in design.models]
    except DesignError:  # an easy value may lie where a model does not hold
        return None
    chances = np.mean([table.mean(axis=1) for table in tables], axis=0)
    return int(chances.argmax()) if chances.max() >= _EASY else None
