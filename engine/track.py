"""A track: one sequence of trials, with its own posterior over models and their parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Array, normalise, stream
from engine.design import Design
from engine.errors import DesignError, ImpossibleResponseError
from engine.models.candidates import Stimulus, values_in_words
from engine.posteriors.posterior import Posterior
from engine.rules.selection import RULES, break_tie, contenders, gains
from engine.stopping import ContinuousEvidence, decisive_model


class Track:
    """What `ask` returns depends only on the design, the seed and what was told."""

    def __init__(self, design: Design, seed: int = 0) -> None:
        self.design = design
        self.history: list[tuple[dict[str, float], int]] = []
        self._seed = seed
        self._learnt: list[tuple[dict[str, float], int]] = []  # all but impossible responses
        self._posteriors = design.priors(seed)
        self._draws = stream(seed)
        self._draw = self._draws.random()  # one for each trial, whether or not it has a tie

    def ask(self) -> Stimulus:
        """The next stimulus."""
        return self.design.candidates[self.choose()]

    def choose(self) -> int:
        """The next stimulus's row among the candidates."""
        if self.design.stop.bayes_factor:  # the first ask makes the particles, not the first tell
            self._continuous.catch_up(self._learnt)
        allowed = self._allowed()
        if self.design.rule == "random":
            return break_tie(np.flatnonzero(allowed), self._draw)
        return self.settle(np.flatnonzero(contenders(*self._gains(), allowed)))

    def settle(self, rows: Array) -> int:
        """The best, in float64, of candidates that are too close for float32 to tell apart."""
        if len(rows) > 1:
            rows = rows[contenders(self._gains(rows)[0], 0.0, np.ones(len(rows), bool))]
        return break_tie(rows, self._draw)

    def tell(self, stimulus: Mapping[str, Any], response: int, times: int = 1) -> None:
        """Learns from the stimulus really shown, on the grid or not (Cooke's step 7).

        A response that no model allows joins the history, teaches nothing, and raises.
        """
        shown, outcome = self._checked(stimulus, response)
        updated = [posterior.after_trial(shown, outcome, times) for posterior in self._posteriors]
        self.history += [(shown, outcome)] * times
        self._draw = self._draws.random(times)[-1]
        if all(posterior.peak == -np.inf for posterior in updated):
            place = values_in_words(stimulus)
            raise ImpossibleResponseError(
                f"no model allows response {outcome} at {place}. The trial is kept but teaches "
                "nothing; give the models a lapse rate above zero"
            )
        self._posteriors = updated
        self._learnt += [(shown, outcome)] * times
        if self.design.stop.bayes_factor:  # now, so that no later trial has a backlog
            self._continuous.catch_up(self._learnt)

    @property
    def trials(self) -> int:
        return len(self.history)

    @property
    def posteriors(self) -> dict[str, Posterior]:
        return {posterior.model.name: posterior for posterior in self._posteriors}

    @property
    def leading_posterior(self) -> Posterior:
        return self._posteriors[int((self.log_evidence + self.design.log_model_priors).argmax())]

    @property
    def log_evidence(self) -> Array:
        """Of each model, in the design's order."""
        return np.array([posterior.log_evidence for posterior in self._posteriors])

    @property
    def model_probabilities(self) -> dict[str, float]:
        probabilities = normalise(self.log_evidence + self.design.log_model_priors)
        return dict(zip(self.posteriors, probabilities.tolist(), strict=True))

    def information_gain(self) -> Array:
        """In nats, for each of `design.candidates`. A random track gives the adaptive gain."""
        return self._gains(np.arange(len(self.design.candidates)))[0]

    @property
    def stopped_by(self) -> str | None:
        """The stopping rule that has been met, if any."""
        stop = self.design.stop
        if stop.bayes_factor and self._decided(stop.bayes_factor):
            return "bayes_factor"
        if stop.posterior_sd:
            leader = self.leading_posterior
            limits = stop.posterior_sd.items()
            if all(name in leader.points and leader.sd(name) <= sd for name, sd in limits):
                return "posterior_sd"
        return "trials" if stop.trials is not None and self.trials >= stop.trials else None

    @property
    def finished(self) -> bool:
        return self.stopped_by is not None

    @property
    def trials_left(self) -> int:
        """At most; 1 for an unfinished track with no trial limit."""
        return 0 if self.finished else (self.design.stop.trials or self.trials + 1) - self.trials

    @cached_property
    def _continuous(self) -> ContinuousEvidence:
        return ContinuousEvidence(self.design.models, self.design.candidates, self._seed)

    def _decided(self, bayes_factor: float) -> bool:
        own = self.log_evidence.tolist()
        leader = decisive_model(own, bayes_factor)
        return leader is not None and leader == decisive_model(
            self._continuous.in_place_of(own), bayes_factor
        )

    def _gains(self, rows: Array | None = None) -> tuple[Array, Array]:
        design = self.design
        rule = RULES["adaptive" if design.rule == "random" else design.rule]
        targets = design.targets or design.free_parameters
        return gains(rule, targets, self._posteriors, design.log_model_priors, rows)

    def _allowed(self) -> Array:
        cap, candidates = self.design.max_repeats, self.design.candidates
        if cap and self.trials >= cap:
            last = self.history[-1][0]
            if all(stimulus == last for stimulus, _ in self.history[-cap:]):
                differs = [candidates.columns[name] != value for name, value in last.items()]
                return np.asarray(np.any(differs, axis=0))
        return np.ones(len(candidates), bool)

    def _checked(self, stimulus: Mapping[str, Any], response: int) -> tuple[dict[str, float], int]:
        if response not in range(self.design.outcomes):
            raise DesignError(
                f"a response is a whole number from 0 to {self.design.outcomes - 1}, "
                f"not {response!r}"
            )
        return self.design.candidates.numbered(stimulus), int(response)


def interleave(tracks: Sequence[Track], draw: float) -> int:
    """Which unfinished track goes next. Weighting by trials left makes the order a shuffle."""
    left = np.cumsum([track.trials_left for track in tracks])
    return int(np.searchsorted(left, draw * left[-1], side="right"))
