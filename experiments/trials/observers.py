"""Simulated observers, who answer a session in a person's place."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from engine import Candidates, DesignError, Model, Parameter
from engine.arrays import Array, stream
from engine.models.candidates import MAX_CANDIDATES
from engine.models.functions import MODEL_FUNCTIONS
from engine.models.measured import ChoiceAndTime, Continuous
from experiments.config.observers import HABITS, PLAIN, UNSEEING, ObserverChoice
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.plan import Plan
from experiments.session.session import Session
from experiments.storage.headers import Value
from experiments.trials import manner
from experiments.trials.schedule import Schedule
from experiments.trials.settings import setting_for
from experiments.trials.trial import RESPONSE_TIME, Answers, Trial

_CONFIDENCE = "confidence"  # the further question that is answered as a rating
_SUPPORT = "the support"  # no question can have this name
_TRIES = 200  # at finding a setting that is coded as a choice
_PLAIN_MODEL = Model.bind(PLAIN, lambda accuracy: accuracy, [], [Parameter("accuracy", np.ones(1))])


class ModelObserver:
    """Draws a response from a model, and gives an answer that is coded as that response.

    Args:
        model: The one that the observer follows.
        choice: Has the values of its parameters.
        chance: If a response of 1 is a correct answer, the probability that a guess is one.
    """

    def __init__(self, model: Model, choice: ObserverChoice, chance: float | None) -> None:
        self._model = model
        self._choice = choice
        self._chance = chance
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
        if choice.name in UNSEEING and choice.name not in study.config.models:
            choice.require([], list(HABITS))
        known = [*study.config.models, *MODEL_FUNCTIONS, PLAIN, *UNSEEING]
        if choice.name not in known:
            raise UserError(f"there is no model {choice.name}; {choose_from(choice.name, known)}")
        try:
            if choice.name in study.config.models:
                model = study.designs.model(choice.name)
            elif choice.name == PLAIN:
                model = _PLAIN_MODEL
            else:
                model = study.designs.built_in(choice.name, dict.fromkeys(choice.values, 1.0))
            allowed = [*(parameter.name for parameter in model.parameters), *HABITS]
            needed = model.parameters if model is _PLAIN_MODEL else model.free
            choice.require([parameter.name for parameter in needed], allowed)
            for candidates, values in shown:
                parameters = {name: np.array(value) for name, value in choice.at(values).items()}
                model.distribution(_to_try(candidates), parameters)
        except DesignError as error:
            cause = str(error).partition(";")[0]  # the engine's remedy is for a config's grids
            raise UserError(f"--observer {choice}: {cause}") from None
        is_correctness = model is _PLAIN_MODEL or study.config.response_is_correctness()
        return cls(model, choice, 1 / max(2, study.choices) if is_correctness else None)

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

        Returns:
            Each question's answer, with what `observed_answers` needs to time and rate the first.
        """
        parameters = self._choice.at({**context, **trial.columns})
        distribution = self._distribution(*parameters.items(), *stimulus.items())
        likelihood = self._model.likelihood
        response = likelihood.draw(distribution, rng)
        if isinstance(likelihood, Continuous):
            return self._setting(trial, likelihood, distribution, response, rng)
        timed = {}
        if isinstance(likelihood, ChoiceAndTime):
            response, timed[RESPONSE_TIME] = response
        support = self._support(likelihood.probabilities(distribution), response)
        return {**self._coded_as(response, trial, timed, rng), **timed, _SUPPORT: support}

    def _coded_as(
        self, response: int, trial: Trial, timed: Answers, rng: np.random.Generator
    ) -> Answers:
        """One of the answers that stand for a choice."""

        def fits(answers: Answers) -> bool:
            coding = trial.coding({**answers, **timed})
            return (coding.correct if self._model is _PLAIN_MODEL else coding.response) == response

        if trial.questions[0].scale:
            tries = (_guess(trial, rng) for _ in range(_TRIES))
            return next(filter(fits, tries), None) or _guess(trial, rng)
        possible = list(trial.possible_answers())
        fitting = list(filter(fits, possible)) or possible
        return fitting[rng.integers(len(fitting))]

    def _support(self, probabilities: Array, response: int) -> float:
        best = int(probabilities.argmax()) if self._chance is None else 1
        support = manner.support(probabilities[best], self._chance or 1 / len(probabilities))
        return support if response == best else 1 - support

    def _setting(
        self,
        trial: Trial,
        likelihood: Continuous,
        distribution: Array,
        response: float,
        rng: np.random.Generator,
    ) -> Answers:
        """The answers of an observer whose model gives a density."""
        question = trial.questions[0]
        answers = _guess(trial, rng)
        density = likelihood.density(distribution)  # its period may be the observer's own

        def code(answer: Value) -> float:
            return float(trial.coding({**answers, question.name: answer}).response or 0)

        if scale := question.scale:
            answers[question.name] = setting_for(response, code, scale, density.turn)
        else:
            answers[question.name] = min(question.answers, key=lambda a: abs(code(a) - response))
        # The odds that the response was aimed, against a guess that is even over all the answers.
        width = density.turn or np.ptp([code(answer) for answer in question.answers])
        odds = width * np.exp(density.log_density(np.array(response)))
        return {**answers, _SUPPORT: max(manner.GUESS, float(odds / (1 + odds)))}

    def _predict(self, *values: tuple[str, float]) -> Array:
        return self._model.distribution({name: np.array([v]) for name, v in values}, {})[:, 0]


def _to_try(candidates: Candidates) -> dict[str, Array]:
    """Every stimulus, or as many as can be listed. Any other's fault is told when it comes."""
    if candidates.is_listable:
        return candidates.columns
    return candidates.at(stream(0).integers(len(candidates), size=MAX_CANDIDATES))


def simulated_answers(
    session: Session[Trial], schedule: Schedule, trial: Trial, refresh_hz: float
) -> Answers | None:
    """Answer as the session's observer, if it has one.

    Args:
        session: It has just given the trial.
        schedule: The session's.
        trial: The one to answer.
        refresh_hz: The display's rate.

    Returns:
        As `observed_answers` does; None if a person is to answer.
    """
    observer = session.admission.request.observer
    if observer is None:
        return None
    plan = session.admission.plan
    return observed_answers(observer, plan, schedule, trial, session.trial_number, refresh_hz)


def observed_answers(
    observer: ObserverChoice,
    plan: Plan,
    schedule: Schedule,
    trial: Trial,
    number: int,
    refresh_hz: float,
) -> Answers:
    """Answer as an observer who may guess, lapse, keep to one key or reverse the keys.

    Args:
        observer: With its habits.
        plan: The session's.
        schedule: Gives the answers of an observer with no habits.
        trial: The one to answer.
        number: Its row in the record.
        refresh_hz: The display's rate.

    Returns:
        Each question's answer by its name, and the first one's time as `response_time`.

    Raises:
        UserError: If a habit's value is below 0.
    """
    habits = HABITS | observer.habits.at({**plan.context, **schedule.as_observed(trial)})
    if negative := [name for name, value in habits.items() if value < 0]:
        raise UserError(f"the observer's {negative[0]} is {habits[negative[0]]:g}, below 0")
    rng = stream(plan.trial_seed(number))
    lapse_rate = habits["lapsing"] if observer.seeing else 1
    if observer.name == "one-key" and not observer.seeing:
        answers = dict(next(trial.possible_answers()))
    elif lapse_rate == 1 or (lapse_rate and rng.random() < lapse_rate):
        answers = _guess(trial, rng)
    else:
        answers = dict(schedule.simulated_answers(trial, number))
        if habits["reversed"]:
            _reverse(answers, trial)
    has_support = _SUPPORT in answers
    support = float(answers.pop(_SUPPORT, None) or manner.GUESS)
    of_time, of_confidence = rng.random(2).tolist()
    if RESPONSE_TIME not in answers:
        window_s = trial.answer_window_s(refresh_hz)
        may_miss = trial.questions[0].no_answer is None  # or else a miss would change the answer
        answers[RESPONSE_TIME] = manner.response_time(support, habits, window_s, may_miss, of_time)
    for question in trial.questions[1:]:
        if question.name == _CONFIDENCE and has_support:
            rating = manner.confidence(question, support, habits["m_ratio"], of_confidence)
            rated = answers | {_CONFIDENCE: rating}
            if trial.code(rated) == trial.code(answers):  # or else the model has said what it is
                answers = rated
    return answers


def _guess(trial: Trial, rng: np.random.Generator) -> dict[str, Value]:
    possible = list(trial.possible_answers())
    answers = dict(possible[rng.integers(len(possible))])
    return answers | {q.name: q.scale.draw(rng) for q in trial.questions if q.scale}


def _reverse(answers: dict[str, Value], trial: Trial) -> None:
    question = trial.questions[0]
    given = answers[question.name]
    if scale := question.scale:
        place = scale.place_of(float(given or 0))
        answers[question.name] = scale.value_at(place + 0.5 if scale.circular else 1 - place)
    else:
        answers[question.name] = question.answers[-1 - question.answers.index(given)]
