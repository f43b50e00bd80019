"""Simulated observers, who answer a session in a person's place."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from engine import Candidates, DesignError, Model
from engine.arrays import Array, stream
from engine.models.functions import BUILT_IN
from experiments.config.observers import HABITS, UNSEEING, ObserverChoice
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.session import Session
from experiments.storage.headers import Value
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Trial


class ModelObserver:
    """Draws a response from a model, and gives an answer that is coded as that response.

    Args:
        model: The one that the observer follows.
        choice: Has the values of its parameters.
    """

    def __init__(self, model: Model, choice: ObserverChoice) -> None:
        self._model = model
        self._choice = choice
        # A track shows the same few stimuli again and again.
        self._distribution = lru_cache(10_000)(self._predict)

    @classmethod
    def chosen(
        cls,
        study: Study,
        choice: ObserverChoice,
        shown: Iterable[tuple[Candidates, Mapping[str, Value]]],
    ) -> "ModelObserver":
        """Make the one that `--observer` names: a model of the study, or a built-in function.

        Args:
            study: Has the models.
            choice: Its name and values.
            shown: Each track's candidates, with the values of one of its trials.

        Raises:
            UserError: If it does not exist, or gives no probability for one of the stimuli.
        """
        known = [*study.config.models, *BUILT_IN, *UNSEEING]
        if choice.name not in known:
            raise UserError(f"there is no model {choice.name}; {choose_from(choice.name, known)}")
        try:
            if choice.name in study.config.models:
                model = study.designs.model(choice.name)
            else:
                model = study.designs.built_in(choice.name, dict.fromkeys(choice.values, 1.0))
            allowed = [*(parameter.name for parameter in model.parameters), *HABITS]
            choice.require([parameter.name for parameter in model.free], allowed)
            for candidates, values in shown:
                parameters = {name: np.array(value) for name, value in choice.at(values).items()}
                model.predict(candidates.columns, parameters)
        except DesignError as error:
            cause = str(error).partition(";")[0]  # the engine's remedy is for a config's grids
            raise UserError(f"--observer {choice}: {cause}") from None
        return cls(model, choice)

    def answers(
        self,
        trial: Trial,
        stimulus: Mapping[str, float],
        context: Mapping[str, Value],
        rng: np.random.Generator,
    ) -> Answers:
        """Answer a trial.

        Args:
            trial: Its columns may bear on the observer's parameters.
            stimulus: The trial's, in the terms of `Candidates.columns`.
            context: What expressions know of the session.
            rng: Draws the response, and then one of the answers that stand for it.
        """
        parameters = self._choice.at({**context, **trial.columns})
        distribution = self._distribution(*parameters.items(), *stimulus.items())
        response = self._model.likelihood.draw(distribution, rng)
        possible = list(trial.possible_answers())
        fitting = [one for one in possible if trial.code(one).response == response] or possible
        return fitting[rng.integers(len(fitting))]

    def _predict(self, *values: tuple[str, float]) -> Array:
        return self._model.distribution({name: np.array([v]) for name, v in values}, {})[:, 0]


def simulated_answers(session: Session[Trial], schedule: Schedule, trial: Trial) -> Answers | None:
    """Answer as the session's observer, who may guess, lapse, keep to one key or reverse the keys.

    Args:
        session: It has just given the trial.
        schedule: The session's, which gives the answers of an observer with no such habit.
        trial: The one to answer.

    Returns:
        Each question's answer, by its name; None if a person is to answer.
    """
    observer = session.admission.request.observer
    if observer is None:
        return None
    plan = session.admission.plan
    number = session.trial_number
    if observer.name == "one-key":
        return next(trial.possible_answers())
    habits = observer.habits.at({**plan.context, **trial.columns})
    lapse_rate = 1 if observer.name == "guessing" else habits.get("lapsing", 0)
    if lapse_rate:
        rng = stream(plan.trial_seed(number))
        if lapse_rate == 1 or rng.random() < lapse_rate:
            possible = list(trial.possible_answers())
            return possible[rng.integers(len(possible))]
    answers = dict(schedule.simulated_answers(trial, number))
    if habits.get("reversed"):
        question = trial.questions[0]
        answers[question.name] = question.answers[
            -1 - question.answers.index(answers[question.name])
        ]
    return answers
