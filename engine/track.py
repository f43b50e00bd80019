"""A track: one sequence of trials, with its own posterior over models and their parameters."""

import itertools
import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array, normalise, stream, take
from engine.design import Design
from engine.errors import DesignError, ImpossibleResponseError
from engine.models.candidates import Stimulus, values_in_words
from engine.models.likelihoods import Categorical, Response
from engine.models.measured import Measured
from engine.posteriors.continuous import ContinuousPosterior
from engine.posteriors.joint import JointPosterior
from engine.posteriors.loading import kernel
from engine.posteriors.posterior import Posterior
from engine.rules.rule import PastTrial, TrackState
from engine.stopping import ContinuousEvidence, decisive_model

_WHOLE = (int, np.integer)
_BALANCING = 1  # the first key of the streams that shuffle the balanced dimensions


class Track:
    """Asks for stimuli and learns from responses, for a subject or a simulated observer.

    What `ask` returns depends only on the design, the seed and what was told. Telling a fresh
    track the same trials therefore brings it to the same state.

    Args:
        design: The stimuli, models, selection rule and stopping rule.
        seed: Fixes the rule's random choices, the breaking of ties, and any particles.

    Attributes:
        design: As given.
        rule: The track's own copy of the design's rule.
        history: Each trial's stimulus, in the terms of `Candidates.columns`, and its response.
            Of a choice with its time, a track keeps and learns from the choice alone.
    """

    def __init__(self, design: Design, seed: int = 0) -> None:
        self.design = design
        self.history: list[PastTrial] = []
        self._learnt: list[PastTrial] = []  # all but the impossible responses
        self._prepared = False
        self._repeats = 0  # of the last stimulus, in a row
        self._draws = stream(seed)  # one for each trial, whether or not the rule uses it
        count = len(design.candidates)
        is_listable = design.candidates.is_listable
        self._everything = np.ones(count, bool) if is_listable else np.broadcast_to(True, count)
        self._drops_times = design.is_timed and not design.uses_times
        has_densities = any(isinstance(model.likelihood, Measured) for model in design.followed)
        kind = ContinuousPosterior if has_densities else JointPosterior
        self._posterior = kind(design.priors(seed), design.log_model_priors, design.candidates)
        self._state = TrackState(
            candidates=design.candidates,
            targets=design.targets or design.free_parameters,
            seed=seed,
            posterior=self._posterior,
            draw=self._draws.random(),
            allowed=self._everything,
            history=self.history,
        )
        self.rule = deepcopy(design.rule)
        self.rule.begin(self._state)

    def ask(self) -> Stimulus:
        """Choose the next stimulus. Asking again before `tell` gives the same one.

        The first call takes longer, because it builds all that later trials need.

        Returns:
            A number or a text for each stimulus dimension, by name.
        """
        return self.design.candidates[self.choose()]

    def choose(self, given: Mapping[str, Any] | None = None) -> int:
        """Choose the next stimulus as `ask` does, and give its row among the candidates.

        Args:
            given: The level of each of the design's balanced dimensions, for a caller that balances
                them together with other values. By default, they come in shuffled cycles.

        Raises:
            DesignError: If the rule chose something that is not a row.
        """
        if not self._prepared:
            self._prepare()
        levels = self._balanced_levels(given) if self.design.balanced else None
        if levels:
            self._allow_only(levels)
        row = self.rule.choose(self._state)
        count = len(self._everything)
        if not (isinstance(row, _WHOLE) and 0 <= row < count):
            raise DesignError(
                f"the rule chose {row!r}; it must give a candidate's row, a whole number from 0 "
                f"to {count - 1}"
            )
        if levels:  # a rule such as a staircase pays no heed to what is allowed
            candidates = self.design.candidates
            balanced = candidates.find(candidates.values(row) | levels)
            assert balanced is not None  # the candidates are every combination
            return balanced
        return int(row)

    def tell(self, stimulus: Mapping[str, Any], response: Response, times: int = 1) -> None:
        """Learn from a trial (Cooke's step 7).

        Args:
            stimulus: The value that each dimension really had, on the candidates' grid or not.
            response: What the subject answered. Choices are numbered from 0. For a model that
                gives a density it is a number, and for one of times, a choice or [choice, time].
            times: How many such trials there were in a row.

        Raises:
            DesignError: If the stimulus or the response is malformed. The track is unchanged.
            ImpossibleResponseError: If no model allows the response. The trial joins the history
                and moves the rule, but teaches the models nothing.
        """
        has_no_time = self._drops_times and not np.ndim(response)
        response = (Categorical() if has_no_time else self.design.likelihood).checked(response)
        shown = self.design.candidates.numbered(stimulus)
        possible = True
        for _ in range(times):
            possible &= self.learn(shown, response)
        if self.design.stop.bayes_factor:  # now, so that no later trial has a backlog
            self._continuous.catch_up(self._learnt)
        if not possible:
            remedy = "give the models a lapse rate above zero"
            if isinstance(self._posterior, ContinuousPosterior):
                remedy = "give the models a density that is nowhere zero"
            raise ImpossibleResponseError(
                f"no model allows response {response} at {values_in_words(stimulus)}. The trial is "
                f"recorded, but does not update the estimates; {remedy}"
            )

    def learn(self, shown: dict[str, float], response: Response) -> bool:
        """Do the work of `tell` for a trial that needs no checking, such as a simulated one.

        Args:
            shown: The stimulus, in the terms of `Candidates.columns`.
            response: What was answered.

        Returns:
            False if there are models and none allows the response.
        """
        state = self._state
        if self._drops_times and np.ndim(response):
            response = int(response[0])
        if self.design.balanced:
            self._allow_only({name: shown[name] for name in self.design.balanced})
        self.rule.learn(state, shown, response)
        if possible := self._posterior.learn(shown, response):
            self._learnt.append((shown, response))
        if cap := self.design.max_repeats:
            is_repeat = self.history and self.history[-1][0] == shown
            self._repeats = self._repeats + 1 if is_repeat else 1
            state.allowed = self._other_than(shown) if self._repeats >= cap else self._everything
        self.history.append((shown, response))
        state.draw = self._draws.random()
        return possible

    @property
    def trials(self) -> int:
        """The number of trials that the track has been told."""
        return len(self.history)

    @property
    def posteriors(self) -> dict[str, Posterior]:
        """Each model's posterior, by the model's name. Later trials do not change them."""
        return {posterior.model.name: posterior for posterior in self._posterior.posteriors}

    def posterior_of(self, model: str) -> Posterior:
        """Give one model's posterior by its name, which is quicker than making them all."""
        return self._posterior.posterior([m.name for m in self.design.models].index(model))

    @property
    def leading_posterior(self) -> Posterior:
        """The posterior of the most probable model. A track with no model raises `DesignError`."""
        if not self.design.models:
            raise DesignError("this track has no model, and so no posterior; add one under models")
        leader = int((self.log_evidence + self.design.log_model_priors).argmax())
        return self._posterior.posterior(leader)

    @property
    def log_evidence(self) -> Array:
        """Each model's log evidence in nats, in the design's order (Cooke Eq. 2)."""
        return np.array(self._posterior.log_evidence)

    @property
    def model_probabilities(self) -> dict[str, float]:
        """Each model's posterior probability, by name."""
        if not self.design.models:
            return {}
        probabilities = normalise(self.log_evidence + self.design.log_model_priors).tolist()
        return {model.name: p for model, p in zip(self.design.models, probabilities, strict=True)}

    def information_gain(self) -> Array:
        """Give the information that a trial at each candidate stimulus is expected to bring.

        It is the information that the rule seeks. For a rule that seeks none, it is about which
        model is true, or about the parameters if there is only one model.

        Returns:
            The gains in nats, of shape (candidates,).

        Raises:
            DesignError: If the track has no model.
        """
        if not self.design.models:
            raise DesignError("this track has no model to gain information about")
        return self.rule.information_gain(self._state)

    def thresholds(self, contexts: Mapping[str, ArrayLike]) -> tuple[Array, Array, Array]:
        """Give a surface track's threshold, and the ends of its 95% band, on the grid or off it.

        Args:
            contexts: The values of each other stimulus dimension, by name. They are numbers, texts
                or arrays of them, and are broadcast together.

        Returns:
            The estimate, the lower end and the upper end. Each has the broadcast shape, and the
            units of the dimension that the threshold lies along.

        Raises:
            DesignError: If the rule maps no thresholds, or a dimension is missing or unknown.
        """
        columns, shape = self.design.candidates.flattened(contexts)
        estimate, low, high = self.rule.thresholds(columns)
        return estimate.reshape(shape), low.reshape(shape), high.reshape(shape)

    @property
    def stopped_by(self) -> str | None:
        """The name of the criterion of `Stop` that has been met, or None."""
        stop = self.design.stop
        if stop.bayes_factor and self._decided(stop.bayes_factor):
            return "bayes_factor"
        if stop.posterior_sd:
            leader = self.leading_posterior
            limits = stop.posterior_sd.items()
            if all(name in leader.points and leader.sd(name) <= sd for name, sd in limits):
                return "posterior_sd"
        if stop.reversals and (self.rule.reversals or 0) >= stop.reversals:
            return "reversals"
        if (stop.band_width or stop.band_ratio) and (met := stop.met_by_band(*self.rule.band())):
            return met
        if stop.trials is not None and self.trials >= stop.trials:
            return "trials"
        return None

    @property
    def finished(self) -> bool:
        """Whether the track should have no more trials."""
        return self.stopped_by is not None

    @property
    def trials_left(self) -> int:
        """The most trials that may still come. It is 1 for an unfinished track with no limit."""
        if self.finished:
            return 0
        limit = self.design.stop.trials
        return limit - self.trials if limit else 1

    def result(self) -> dict[str, Any]:
        """Sum up what the track has found, in numbers, texts and lists.

        Returns:
            The number of `trials`, and the rule's own entries. With several models, each one's
            probability as `p_MODEL`. With one model, each target's posterior mean under its name
            and its 95% interval as `TARGET_95`, and under `on_grid_edge` any parameters whose
            posterior lies mostly at an end of their grid.
        """
        result: dict[str, Any] = {"trials": self.trials}
        if len(self.design.models) > 1:
            result |= {f"p_{model}": p for model, p in self.model_probabilities.items()}
        elif self.design.models:
            posterior = self.leading_posterior
            for name in self._state.targets:
                result[name] = posterior.mean(name)
                result[f"{name}_95"] = list(posterior.interval(name))
            if at_bounds := [name for name, _ in posterior.mass_at_bounds()]:
                result["on_grid_edge"] = at_bounds
        return result | self.rule.result()

    def _balanced_levels(self, given: Mapping[str, Any] | None) -> dict[str, float]:
        """The next trial's level of each balanced dimension, in the terms of the columns."""
        names = self.design.balanced
        candidates = self.design.candidates
        if given is not None:
            stimulus = candidates.numbered(candidates[0] | {name: given[name] for name in names})
            if candidates.find(stimulus) is None:
                raise DesignError(f"the track has no stimulus with {values_in_words(given)}")
            return {name: stimulus[name] for name in names}
        cycle, place = divmod(self.trials, len(self._balanced_cycle))
        order = stream(self._state.seed, _BALANCING, cycle).permutation(len(self._balanced_cycle))
        return dict(zip(names, self._balanced_cycle[order[place]], strict=True))

    @cached_property
    def _balanced_cycle(self) -> list[tuple[float, ...]]:
        """Every combination twice: in a cycle of two, each second trial could be foreseen."""
        dimensions = self.design.candidates.dimensions
        levels = [np.unique(dimensions[name]).tolist() for name in self.design.balanced]
        return 2 * list(itertools.product(*levels))

    def _allow_only(self, levels: dict[str, float]) -> None:
        self._state.given = levels
        if self.design.candidates.is_listable:
            columns = self.design.candidates.columns
            matches = [columns[name] == level for name, level in levels.items()]
            self._state.allowed = np.asarray(np.all(matches, axis=0))

    def _prepare(self) -> None:
        """Load what `tell` and the stop will need, before a subject is waiting for them."""
        if self.design.models:
            kernel()
        if self.design.stop.bayes_factor:
            self._continuous.catch_up(self._learnt)
        self._prepared = True

    @cached_property
    def _continuous(self) -> ContinuousEvidence:
        return ContinuousEvidence(self.design.followed, self.design.candidates, self._state.seed)

    def _decided(self, bayes_factor: float) -> bool:
        on_grid = self._posterior.log_evidence
        if (leader := decisive_model(on_grid, bayes_factor)) is None:
            return False
        self._continuous.catch_up(self._learnt)
        return leader == decisive_model(self._continuous.in_place_of(on_grid), bayes_factor)

    def _other_than(self, shown: Mapping[str, float]) -> Array:
        columns = self.design.candidates.columns
        return np.asarray(np.any([columns[name] != value for name, value in shown.items()], axis=0))


def interleave(tracks: Sequence[Track], draw: float) -> int:
    """Pick the unfinished track that goes next. Weighting by trials left makes it a shuffle.

    Args:
        tracks: The tracks, of which at least one is unfinished.
        draw: A random number in [0, 1).

    Returns:
        The index of the track.
    """
    left = np.cumsum([track.trials_left for track in tracks])
    return int(np.searchsorted(left, draw * left[-1], side="right"))


def check_rule(design: Design, trials: int = 30) -> None:
    """Try a design's rule on random responses, and refuse one that a session could not rely on.

    Args:
        design: The design whose rule is tried.
        trials: The most trials to try it on.

    Raises:
        DesignError: If its choices are not candidates, a replay does not repeat them, or its result
            cannot be saved.
    """
    rng = stream(0)
    live = Track(design)
    replay = Track(design)
    for _ in range(min(trials, design.stop.trials or trials)):
        live.choose()  # asking twice must change nothing
        row = live.choose()
        if row != replay.choose():
            raise DesignError(
                "the rule chose differently after the same trials, so a session could not be "
                "resumed. Change its state only in learn, and take random numbers from the state"
            )
        response = _any_response(design, row, rng)
        for track in (live, replay):
            track.learn(design.candidates.values(row), response)
    if not isinstance(live.rule.describe(design.candidates), str):
        raise DesignError("the rule's describe must return a text")
    try:
        json.dumps(live.result(), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise DesignError(
            f"the rule's result must be a dict of plain numbers, texts and lists: {error}"
        ) from error


def _any_response(design: Design, row: int, rng: np.random.Generator) -> Response:
    """A random choice, or else the setting of a random observer who follows the first model."""
    if not design.models or design.followed[0].likelihood.discrete:
        return int(rng.integers(design.outcomes))
    model = design.followed[0]
    values = {p.name: rng.choice(p.values, 1) for p in model.free}
    stimulus = take(design.candidates.columns, np.array([row]))
    return model.draw_responses(stimulus, values, rng)[0].tolist()
