"""Simulated observers, who answer a session in a person's place."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine import Candidates, DesignError, Model
from engine.models.functions import BUILT_IN
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.storage.headers import ObserverChoice
from experiments.trials.trial import Answers, Trial


@dataclass(frozen=True)
class ModelObserver:
    """Draws a response from a model, and gives an answer that is coded as that response."""

    model: Model
    values: dict[str, float]

    @classmethod
    def chosen(
        cls, study: Study, choice: ObserverChoice, shown: Iterable[Candidates]
    ) -> "ModelObserver":
        """Make the one that `--observer` names: a model of the study, or a built-in function.

        Raises:
            UserError: If it does not exist, or gives no probability for one of the stimuli.
        """
        known = [*study.config.models, *BUILT_IN]
        if choice.name not in known:
            raise UserError(f"there is no model {choice.name}; {choose_from(choice.name, known)}")
        try:
            if choice.name in study.config.models:
                model = study.designs.model(choice.name)
            else:
                model = study.designs.built_in(choice.name, choice.values)
            choice.require([p.name for p in model.free], [p.name for p in model.parameters])
            for candidates in shown:
                model.predict(
                    candidates.columns, {k: np.array(v) for k, v in choice.values.items()}
                )
        except DesignError as error:
            raise UserError(f"--observer {choice}: {str(error).split(';')[0]}") from None
        return cls(model, choice.values)

    def answers(
        self, trial: Trial, stimulus: dict[str, float], rng: np.random.Generator
    ) -> Answers:
        """Answer a trial, whose stimulus is in the terms of `Candidates.columns`."""
        values = {name: np.array([value]) for name, value in (self.values | stimulus).items()}
        at_least = np.cumsum(self.model.predict(values, {})[:0:-1, 0])  # from the highest response
        response = int((rng.random() < at_least).sum())
        every = list(trial.possible_answers())
        fitting = [one for one in every if trial.code(one).response == response] or every
        return fitting[rng.integers(len(fitting))]
