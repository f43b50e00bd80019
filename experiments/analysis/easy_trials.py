"""A subject's score on warm-up and catch trials, which no fit uses and so can tell a guesser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from engine.inference.answer_check import fails_easy_trials
from experiments.config.study import Study
from experiments.reports.report import Fields
from experiments.session.response_monitor import Expectations, usual_response
from experiments.storage.headers import Row
from experiments.storage.record import Record
from experiments.tables.tidy import response_parts
from experiments.trials.config import TrialStudyConfig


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


def is_continuous(study: Study) -> bool:
    """Say whether a study's main answer is a setting, and not a choice."""
    config = study.config
    has_scale = isinstance(config, TrialStudyConfig) and config.trial.scale is not None
    return has_scale or response_parts(study.designs.overall.likelihood)[0] == 1


def easy_score(study: Study, records: Sequence[Record]) -> EasyScore:
    """Score the valid warm-up and catch trials of one subject's records.

    A trial with the values under `easy` is scored by its column `correct`. Any other counts only if
    the models agree on its response, since a catch trial may be a blank that no one can get right.
    """
    expectations = _expectations(study.designs.overall)
    likelihood = study.designs.overall.likelihood
    if is_continuous(study):  # a setting has no rate of chance to test against
        return EasyScore(0, 0, 0.5)
    scores: list[bool] = []
    for record in records:
        for row in record.rows:
            if not row.valid or row.trial_type not in ("warm_up", "catch"):
                continue
            if row.get("correct") is not None and _has_easy_values(record, row):
                scores.append(bool(row["correct"]))
            elif (
                likelihood.discrete
                and (usual := usual_response(expectations.probabilities(row))) is not None
            ):
                scores.append(row.get("response") == usual)
    return EasyScore(sum(scores), len(scores), 1 / study.choices)


def _has_easy_values(record: Record, row: Row) -> bool:
    config: Fields = record.header.config
    catch = config["sessions"][record.header.session_in_config].get("catch") or {}
    return row.trial_type == "warm_up" or not catch.get("stimuli")


_expectations = lru_cache(1)(Expectations)  # every subject has the same few easy stimuli
