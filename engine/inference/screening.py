"""Tests of whether responses are better explained by guessing, one key or reversed keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from engine.arrays import Array, chunks, take
from engine.design import Design
from engine.inference.asymptotes import asymptotes, prior_points
from engine.inference.comparison import Verdict
from engine.inference.fitting import fit
from engine.models.model import Model
from engine.models.observations import Observations

Flaw = Literal["chance", "flat", "misfit", "reversed", "one key", "easy trials"]
# Poor performance is a result. Only these show that a subject was not doing the task.
EXCLUDING: tuple[Flaw, ...] = ("reversed", "one key", "easy trials")
ONE_KEY = 0.9  # share of the answers

LEAST_TRIALS = 20
_FOR_CHANCE = np.log(10)
_AGAINST_CHANCE = np.log(5)
_TELLING = 15  # nats that a typical observer would gain over chance, on the stimuli shown
_REVERSED = 7  # nats
_MOST_FROM_ONE = 6  # nats: one bad condition does not condemn a subject's others
_LEAST_CHANCE = 0.099
_AS_WELL = 1.0  # nats
_SEEING = np.log(100)
_EASY_SCORE = 0.85  # the least share of easy trials that an attentive subject gets right
_MISFIT_P, _MISFIT_ERROR = 0.002, 0.1


@dataclass(frozen=True)
class Signs:
    """What some trials say against taking them seriously. Evidence is in nats.

    Attributes:
        responses: How often each was given, (outcomes,).
        forced: Whether a response is right or wrong, so that chance has a known level.
        over_chance: The best model's log Bayes factor over answers that ignore the stimulus.
        expected: The log likelihood that a typical observer would gain over those.
        reversed_gain: The log likelihood that reversing the responses gains.
        follows_stimulus: Whether responses differ between stimuli, in whatever way.
        misfit: Whether the best model misses the data surely, and by much.
        fits_flat: Whether a model fits as well as answers that ignore the stimulus do.
    """

    responses: Array
    forced: bool
    over_chance: float
    expected: float
    reversed_gain: float
    follows_stimulus: bool
    misfit: bool
    fits_flat: bool

    @classmethod
    def joined(cls, parts: Sequence["Signs"]) -> "Signs":
        """Sum up one subject's conditions, which may each be too short to tell."""
        return cls(
            np.sum([part.responses for part in parts], axis=0),
            parts[0].forced,
            sum(max(part.over_chance, -_MOST_FROM_ONE) for part in parts),
            sum(part.expected for part in parts),
            sum(min(part.reversed_gain, _MOST_FROM_ONE) for part in parts),
            any(part.follows_stimulus for part in parts),
            all(part.misfit for part in parts),
            all(part.fits_flat for part in parts),
        )

    @property
    def one_answer(self) -> bool:
        """Whether nearly all responses are alike."""
        return bool(self.responses.max() >= ONE_KEY * self.responses.sum())

    @property
    def seeing(self) -> bool:
        """Whether the responses clearly depend on the stimulus."""
        return self.over_chance > _SEEING or self.follows_stimulus

    @property
    def flaw(self) -> Flaw | None:
        """What is amiss, if anything.

        Lack of evidence for seeing counts only if the stimuli could have given it: a track that
        hugs the point of subjective equality leaves a sound observer near chance too.
        """
        trials = self.responses.sum()
        limit = _AGAINST_CHANCE if self.expected > _TELLING else -_FOR_CHANCE
        if self.reversed_gain > _REVERSED:
            return "reversed"
        if trials >= LEAST_TRIALS and self.over_chance < limit and not self.follows_stimulus:
            return "chance" if self.forced or _evenly_spread(self.responses) else "flat"
        return "misfit" if self.misfit else None


def signs_of(design: Design, data: Observations, verdicts: Mapping[str, Verdict]) -> Signs:
    """Weigh the responses against guessing and reversed keys, and test the best model's fit.

    Args:
        design: The rival models.
        data: One or more trials.
        verdicts: Of those models on those trials; none if no fit exists.
    """
    responses = data.counts.sum(axis=0)
    leader = max(verdicts, key=lambda name: verdicts[name].probability, default=None)
    model = design.model(leader) if leader else design.models[0]
    chance = asymptotes(model, design.candidates).chance
    if chance and chance < _LEAST_CHANCE:
        chance = None  # it may be a rate of false alarms, to which a guesser does not keep
    blind = float(_blind_likelihood(responses, chance))
    if leader is None:  # no model allows these responses
        over_chance, height, misfit = -np.inf, blind, False
    else:
        best = verdicts[leader]
        over_chance = best.log_evidence - (blind if chance else _blind_evidence(responses))
        height = max(blind, *(verdict.log_likelihood for verdict in verdicts.values()))
        misfit = best.absolute_fit < _MISFIT_P and best.excess_error > _MISFIT_ERROR
    reversed_gain = -over_chance
    if over_chance < _TELLING:
        mirrored = Observations(data.stimuli, data.counts[:, ::-1])
        reversed_gain = max(fit(m, mirrored, 20).log_likelihood for m in design.models) - height
    return Signs(
        responses,
        chance is not None,
        over_chance,
        _expected_gain(model, data, chance),
        reversed_gain,
        _follows_stimulus(data),
        misfit,
        any(verdict.log_likelihood > blind - _AS_WELL for verdict in verdicts.values()),
    )


def score_flaw(correct: int, trials: int, chance: float) -> Flaw | None:
    """Say whether a plain score is at chance or below it, by odds of 20 against being above it.

    Args:
        correct: How many answers were.
        trials: Of how many.
        chance: A guesser's share.
    """
    least = chance + min(0.1, 1.5 / np.sqrt(trials))  # three standard errors, in a long session
    seeing = _score_evidence(correct, trials, least, 1)
    mirrored = _score_evidence(correct, trials, 0, 0.8 * chance)
    blind = _score_evidence(correct, trials, chance, chance)
    if max(mirrored, blind) - seeing < np.log(20):
        return None
    return "reversed" if mirrored > blind + np.log(20) else "chance"


def score_shows_seeing(correct: int, trials: int, chance: float) -> bool:
    """Say whether a plain score is clearly above a guesser's share."""
    seeing = _score_evidence(correct, trials, chance, 1)
    return bool(seeing - _score_evidence(correct, trials, chance, chance) > _SEEING)


def fails_easy_trials(correct: int, trials: int, chance: float) -> bool:
    """Say whether guessing explains a score on easy trials 20 times as well as attending does.

    Args:
        correct: How many got the answer that they call for.
        trials: Of how many.
        chance: A guesser's share.
    """
    attending = _score_evidence(correct, trials, _EASY_SCORE, 1)
    return bool(_score_evidence(correct, trials, chance, chance) - attending > np.log(20))


def _score_evidence(correct: int, trials: int, least: float, most: float) -> float:
    """The log evidence of a score, if the chance of a correct answer is uniform over a range."""
    p = np.linspace(least, most, 200)
    logs = special.xlogy(correct, p) + special.xlog1py(trials - correct, -p)
    return float(special.logsumexp(logs) - np.log(len(p)))


def _evenly_spread(responses: Array) -> bool:
    """Whether each response came as often as the others, within chance."""
    deviance = 2 * special.rel_entr(responses, responses.mean()).sum()
    return bool(special.chdtrc(len(responses) - 1, deviance) > 0.001)


def _blind_likelihood(responses: Array, chance: float | None) -> Array:
    """Of counts (outcomes, ...) if the stimulus is ignored: at chance, or with the best bias."""
    if chance is None:
        return np.asarray(special.xlogy(responses, responses / responses.sum(axis=0)).sum(axis=0))
    return np.asarray(responses[0] * np.log(1 - chance) + responses[1] * np.log(chance))


def _blind_evidence(responses: Array) -> float:
    """With a flat prior over the bias."""
    outcomes, gammaln = len(responses), special.gammaln
    total = gammaln(outcomes) - gammaln(responses.sum() + outcomes)
    return float(gammaln(responses + 1).sum() + total)


def _expected_gain(model: Model, data: Observations, chance: float | None) -> float:
    points, own, responses = prior_points(model), np.zeros(1), np.zeros(1)
    for rows in chunks(len(data), 1024):
        table, trials = model.table(take(data.stimuli, rows), points), data.counts[rows].sum(axis=1)
        own = own + trials @ special.xlogy(table, table).sum(axis=0)
        responses = responses + trials @ table
    return float(np.median(own - _blind_likelihood(responses, chance)))


def _follows_stimulus(data: Observations) -> bool:
    """A G-test of the responses against fifths of each dimension."""
    for values in data.stimuli.values():
        fifth = np.digitize(values, np.quantile(values, [0.2, 0.4, 0.6, 0.8]))
        seen = np.stack([np.bincount(fifth, column) for column in data.counts.T], axis=1)
        seen = seen[seen.any(axis=1)]
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        freedom = (len(seen) - 1) * (seen.shape[1] - 1)
        if freedom and special.chdtrc(freedom, 2 * special.rel_entr(seen, expected).sum()) < 1e-4:
            return True
    return False
