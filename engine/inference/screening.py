"""Signs that answers mean nothing: guessing, reversed keys, one answer, or a model that misses."""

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

Flaw = Literal["chance", "reversed", "one key", "misfit"]
ONE_KEY = 0.9  # share of the answers

LEAST_TRIALS = 20
_FOR_CHANCE = np.log(10)
_AGAINST_CHANCE = np.log(5)
_TELLING = 15  # nats that a typical observer would gain over chance, on the stimuli shown
_REVERSED = 7  # nats
_MOST_FROM_ONE = 6  # nats: one bad condition does not condemn a subject's others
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
    """

    responses: Array
    forced: bool
    over_chance: float
    expected: float
    reversed_gain: float
    follows_stimulus: bool
    misfit: bool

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
        )

    @property
    def flaw(self) -> Flaw | None:
        """What is wrong, if anything.

        Lack of evidence for seeing counts only if the stimuli could have given it: a track that
        hugs the point of subjective equality leaves a sound observer near chance too.
        """
        trials = self.responses.sum()
        one_answer = not self.forced and self.responses.max() >= ONE_KEY * trials
        limit = _AGAINST_CHANCE if self.expected > _TELLING else -_FOR_CHANCE
        if self.reversed_gain > _REVERSED:
            return "reversed"
        if trials >= LEAST_TRIALS and self.over_chance < limit and not self.follows_stimulus:
            return "one key" if one_answer else "chance"
        return "misfit" if self.misfit else None


def signs_of(design: Design, data: Observations, verdicts: Mapping[str, Verdict]) -> Signs:
    """Look for every sign.

    Args:
        design: The rival models.
        data: One or more trials.
        verdicts: Of those models on those trials; none if no fit exists.
    """
    responses = data.counts.sum(axis=0)
    leader = max(verdicts, key=lambda name: verdicts[name].probability, default=None)
    model = design.model(leader) if leader else design.models[0]
    chance = asymptotes(model, design.candidates).chance
    blind = float(_blind_likelihood(responses, chance))
    if leader is None:  # all responses are alike, or no model allows them
        all_right = chance is not None and not responses[0]
        over_chance, height, misfit = (-blind if all_right else -np.inf), blind, False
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
    )


def score_flaw(correct: int, trials: int, chance: float, odds: float = 100) -> Flaw | None:
    """Judge a plain score, with no model.

    Args:
        correct: How many answers were.
        trials: Of how many.
        chance: A guesser's share.
        odds: By how much guessing, or scoring below chance, must beat scoring above it.
    """
    least = chance + min(0.1, 1.5 / np.sqrt(trials))  # three standard errors, in a long session
    above, below = np.linspace(least, 1, 200), np.linspace(0, 0.8 * chance, 50)
    seeing, mirrored, blind = (
        special.logsumexp(special.xlogy(correct, p) + special.xlog1py(trials - correct, -p))
        - np.log(len(p))
        for p in (above, below, np.array([chance]))
    )
    if max(mirrored, blind) - seeing < np.log(odds):
        return None
    return "reversed" if mirrored > blind + np.log(3) else "chance"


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
