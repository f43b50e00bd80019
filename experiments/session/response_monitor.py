"""Holds each answer against what is expected of a subject who does the task.

The technician's view and the analysis both learn from here which trials are easy. The tests for
guessing, one key and reversed keys are those of `engine.inference.answer_check`.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from engine import Design, DesignError
from engine.arrays import Array, stream
from engine.inference.answer_check import AnswerProblem, LiveAnswerCheck
from engine.inference.asymptotes import asymptotes
from engine.models.measured import Continuous
from experiments.config.study import Study
from experiments.storage.headers import Row, Value

_OBSERVERS = 400  # of each model
_EASY = 0.85  # a trial is easy if observers give one response to it this often


class Expectations:
    """What observers who follow the study's models would answer, with parameters from the priors.

    Args:
        design: Has the models, if the study has any.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        rng = stream(0)
        self._observers = [
            {p.name: p.at(p.quantile(rng.random(_OBSERVERS))) for p in model.free}
            for model in design.models
        ]
        self._at_stimulus = lru_cache(1000)(self._predict)

    def probabilities(self, trial: Mapping[str, Value]) -> Array | None:
        """Give each observer's probability of each response, of shape (outcomes, observers).

        Returns:
            None if there is no model of choices, or one does not hold at the trial's stimulus, as
            may happen at an easy value.
        """
        if not self._design.models or not self._design.likelihood.discrete:
            return None
        return self._at_stimulus(*(trial.get(name) for name in self._design.candidates.dimensions))

    def on_a_circle(self, trial: Row) -> tuple[Array, float] | None:
        """Give each observer's density of a trial's response, (observers,), and a guesser's.

        Returns:
            None unless the models are of responses on a circle, where a guess has a known density.
        """
        likelihood = self._design.likelihood
        if not isinstance(likelihood, Continuous) or not likelihood.period:
            return None
        response = likelihood.in_turn(np.array(trial.number("response")))
        densities = []
        try:
            stimulus = self._stimulus(*(trial.get(k) for k in self._design.candidates.dimensions))
            for model, observers in zip(self._design.models, self._observers, strict=True):
                assert isinstance(model.likelihood, Continuous)
                density = model.likelihood.density(model.distribution(stimulus, observers))
                densities.append(np.exp(density.log_density(response)))
        except DesignError:
            return None
        return np.hstack(densities), 1 / likelihood.period

    def _stimulus(self, *levels: Value) -> dict[str, Array]:
        candidates = self._design.candidates
        numbers = candidates.numbered(dict(zip(candidates.dimensions, levels, strict=True)))
        return {name: np.full(_OBSERVERS, number) for name, number in numbers.items()}

    def _predict(self, *levels: Value) -> Array | None:
        try:
            stimulus = self._stimulus(*levels)
            models = zip(self._design.models, self._observers, strict=True)
            return np.hstack([model.predict(stimulus, observers) for model, observers in models])
        except DesignError:
            return None


def usual_response(probabilities: Array | None) -> int | None:
    """Give the response that nearly all observers give to an easy trial; None for any other.

    Args:
        probabilities: Of shape (outcomes, observers), or None if they are not known.
    """
    if probabilities is None:
        return None
    shares = probabilities.mean(axis=1)
    return int(shares.argmax()) if shares.max() >= _EASY else None


class ResponseMonitor:
    """Checks a sitting's answers as they come.

    It weighs them by the study's models where a track chose the stimulus, and else by whether they
    were correct.

    Args:
        study: The one that is being run.

    Attributes:
        easy_scores: For each easy trial so far, whether it got the expected answer.
    """

    def __init__(self, study: Study) -> None:
        design = study.designs.overall
        self._has_easy_values = bool(study.config.easy)
        self._expectations = Expectations(design)
        self._check = LiveAnswerCheck()
        # How often a blind setting of a dial counts as correct depends on what counts.
        self._has_chance = not study.config.answers_on_a_scale() and study.choices > 1
        self._chance_correct = 1 / max(study.choices, 2)
        self._model_guess_rate = None  # only a forced choice has one
        if design.models and design.likelihood.discrete:
            self._model_guess_rate = asymptotes(design.models[0], design.candidates).chance
        self.easy_scores: list[bool] = []

    def tell(self, row: Row) -> AnswerProblem | None:
        """Take in a trial, and say if the answers have come to look meaningless."""
        if not row.valid or row.trial_type not in ("main", "practice", "warm_up", "catch"):
            return None
        key = row.text("answer") if row.key else ""
        if on_a_circle := self._expectations.on_a_circle(row):
            densities, if_guessing = on_a_circle
            # A dial has no keys to reverse, so a mirrored observer is given no chance of its own.
            chances = np.stack([densities, np.zeros_like(densities)])
            return self._check.tell(chances, if_guessing, key, row.get("condition"))
        by_models = self._expectations.probabilities(row) if row.get("track") else None
        if by_models is not None:
            probabilities = by_models
            response = int(row.number("response"))
            guess_rate = self._model_guess_rate
        elif row.get("correct") is not None and self._has_chance:
            probabilities = self._by_score(row)
            response = int(row.number("correct"))
            guess_rate = self._chance_correct
        else:  # only the key can tell
            return self._check.tell(np.full((2, 1), 0.5), 0.5, key, "no score")
        if (usual := usual_response(probabilities)) is not None:
            self.easy_scores.append(response == usual)
        if guess_rate:
            if_guessing = guess_rate if response else 1 - guess_rate
        else:
            if_guessing = 1 / len(probabilities)
        as_given_and_reversed = probabilities[[response, -1 - response]]
        alike_trials = (by_models is None, row.get("condition"))
        return self._check.tell(as_given_and_reversed, if_guessing, key, alike_trials)

    def _by_score(self, row: Row) -> Array:
        """Probabilities of a wrong and a correct answer, for observers of every ability."""
        correct = np.linspace(self._chance_correct + 0.1, 0.95, 50)
        if row.trial_type != "main" and self._has_easy_values:
            correct = np.maximum(correct, 0.9)
        return np.array([1 - correct, correct])
