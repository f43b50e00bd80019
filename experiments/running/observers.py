"""Simulated observers, who answer a session in a person's place."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from engine import Candidates, DesignError, Model
from engine.models.functions import BUILT_IN
from engine.simulation import respond
from experiments.config.observers import HABITS, UNSEEING, ObserverChoice
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.storage.headers import Value
from experiments.trials.trial import Answers, Trial


@dataclass(frozen=True)
class ModelObserver:
    """Draws a response from a model, and gives an answer that is coded as that response."""

    model: Model
    choice: ObserverChoice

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
            choice.require(
                [p.name for p in model.free], [*(p.name for p in model.parameters), *HABITS]
            )
            for candidates, values in shown:
                model.predict(
                    candidates.columns, {k: np.array(v) for k, v in choice.at(values).items()}
                )
        except DesignError as error:
            raise UserError(f"--observer {choice}: {str(error).split(';')[0]}") from None
        return cls(model, choice)

    def answers(
        self,
        trial: Trial,
        stimulus: dict[str, float],
        context: Mapping[str, Value],
        rng: np.random.Generator,
    ) -> Answers:
        """Answer a trial, whose stimulus is in the terms of `Candidates.columns`."""
        known = self.choice.at({**context, **trial.columns}) | stimulus
        chances = self.model.predict({name: np.array([value]) for name, value in known.items()}, {})
        response = respond(chances[:, 0].tolist(), 1 - rng.random())
        every = list(trial.possible_answers())
        fitting = [one for one in every if trial.code(one).response == response] or every
        return fitting[rng.integers(len(fitting))]


def habitual_answers(
    choice: ObserverChoice,
    trial: Trial,
    context: Mapping[str, Value],
    rng: np.random.Generator,
    considered: Callable[[], Answers],
) -> Answers:
    """Answer as an observer who may guess, lapse, keep to one key or have the keys reversed.

    `considered` gives the answers of one who does none of that.
    """
    habits = choice.without(*(choice.values.keys() - {*HABITS})).at({**context, **trial.columns})
    every = list(trial.possible_answers())
    if choice.name == "one-key":
        return every[0]
    if choice.name == "guessing" or rng.random() < habits.get("lapsing", 0):
        return every[rng.integers(len(every))]
    answers, first = dict(considered()), trial.questions[0]
    if habits.get("reversed"):
        answers[first.name] = first.answers[-1 - first.answers.index(answers[first.name])]
    return answers
