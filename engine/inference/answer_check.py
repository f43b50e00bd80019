"""The check of answers: are they better explained by guessing, one key or reversed keys?

Each of these has one definition, in `diagnose` and `is_one_key`:

- Guessing: answers that ignore the stimulus explain the trials better than attending does.
- Reversed keys: the mirrored answers explain them better than either of those.
- One key: 90% of the keys are alike and the answers ignore the stimulus, or 98% are alike.

`LiveAnswerCheck` applies them as the answers come, at the `LIVE` threshold. `weigh_answers` with
`check_subject`, or `check_score` where there is no model, apply them to finished trials, at a
final one. The responses must be choices, with or without their times; `guesses_on_a_circle` is the
one check of a continuous response. All evidence is in nats.
"""

from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from engine.arrays import Array, take
from engine.design import Design
from engine.inference.asymptotes import asymptotes, prior_points
from engine.inference.comparison import ModelFit
from engine.inference.fitting import fit
from engine.inference.roles import roles
from engine.models.likelihoods import count_log_likelihood, deviance, saturated_log_likelihood
from engine.models.measured import ChoiceAndTime, Continuous
from engine.models.model import Model
from engine.models.observations import Observations

AnswerProblem = Literal["chance", "flat", "reversed", "one key", "easy trials"]
# Poor performance is a result. Only these show that a subject was not doing the task.
EXCLUDING: tuple[AnswerProblem, ...] = ("reversed", "one key", "easy trials")


class CheckThreshold(NamedTuple):
    """How much evidence it takes to find fault with some answers.

    Attributes:
        guessing: The log odds against attending at which they count as guesses.
        reversal: The log odds for reversed keys, over attending and guessing alike.
    """

    guessing: float
    reversal: float


LIVE = CheckThreshold(guessing=2.5, reversal=2.0)
FINAL = CheckThreshold(guessing=np.log(10), reversal=7.0)
FINAL_SCORE = CheckThreshold(guessing=np.log(20), reversal=np.log(20))  # with no model

ONE_KEY = 0.9  # the share of keys that are alike, if the answers ignore the stimulus
_SURELY_ONE_KEY = 0.98  # the same, whatever the answers
LEAST_TRIALS = 20  # for a final check

_TELLING = 15  # the gain over chance that shows a typical observer to be seeing the stimuli
_DUE_EVIDENCE = np.log(5)  # on such stimuli, less evidence than this for attending is guessing
_MOST_FROM_ONE = 6  # one bad condition does not condemn a subject's others
_LEAST_CHANCE = 0.099
_MOST_ROWS = 1000  # from which the gain of a typical observer is reckoned
_AS_WELL = 1.0
_FOLLOWS_P = 1e-4
_HARMONICS = np.array([[1], [2]])  # errors may gather at the target, and opposite it too
_CALLED_FOR = 0.6  # the probability of a response at which a stimulus calls for it
_SEEING = np.log(100)
_EASY_SCORE = 0.85  # the least share of easy trials that an attentive subject gets right

_LEAST_LIVE_TRIALS = 6
_LATE_ALARM = 7.0  # evidence within a recent stretch; there are many, so each must show more
_LAST_KEYS = 20  # that the live check looks at
_LAST_KEYS_IF_SUSPECT = 8
_SLIPS = 0.04  # an attentive subject's share of random answers, whatever the model says
_MEMORY = 0.98  # of log weights from one trial to the next, since people change


def diagnose(
    against_attending: float, for_reversal: float, threshold: CheckThreshold
) -> AnswerProblem | None:
    """Say whether some answers are guesses ("chance"), or come from reversed keys ("reversed").

    Args:
        against_attending: The log odds that the subject was not attending.
        for_reversal: The log odds for reversed keys, over the better of attending and guessing.
        threshold: How much of each it takes.
    """
    if for_reversal > threshold.reversal:
        return "reversed"
    if against_attending > threshold.guessing:
        return "chance"
    return None


def is_one_key(share: float, suspect: bool) -> bool:
    """Say whether a subject keeps to one key.

    Args:
        share: The share of the answers that the commonest key has.
        suspect: Whether something else is already wrong with the answers.
    """
    return bool(share >= (ONE_KEY if suspect else _SURELY_ONE_KEY))


class LiveAnswerCheck:
    """Checks answers as they come, by sequential likelihood ratios.

    The evidence is summed over all the trials (Wald's test), and over the recent stretch that
    speaks most against the subject (Page's cumulative sum). An attentive subject is one of some
    possible observers, who are weighed as the answers come. So is one with the keys reversed.
    """

    _recent: Array

    def __init__(self) -> None:
        self._start_afresh()

    def tell(
        self, chances: Array, blind: float, key: str, condition: Hashable = None
    ) -> AnswerProblem | None:
        """Take in an answer, and say what looks wrong. After an alarm, the check starts afresh.

        Args:
            chances: Each possible observer's probability of the response, and of its reverse, of
                shape (2, observers).
            blind: A guesser's probability of the response.
            key: What was pressed; empty if nothing was.
            condition: Tells apart the trials on which the subject may be a different observer.

        Returns:
            "chance", "reversed" or "one key"; None if nothing looks wrong.
        """
        chances = (1 - _SLIPS) * chances + _SLIPS * blind
        log_weights = self._log_weights.get(condition, np.zeros(chances.shape))
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        attending, mirrored = (weights * chances).sum(axis=1) / weights.sum(axis=1)
        self._log_weights[condition] = _MEMORY * log_weights + np.log(chances)
        evidence = np.log([blind / attending, mirrored / attending])
        self._total += evidence
        self._recent = np.maximum(self._recent + evidence, 0)
        self._keys.append(key)

        problem = self._diagnosis()
        if problem:
            keys = list(self._keys)[-_LAST_KEYS_IF_SUSPECT:]
            one_key = is_one_key(_key_share(keys), suspect=True)
        else:
            enough = len(self._keys) == _LAST_KEYS
            one_key = enough and is_one_key(_key_share(self._keys), suspect=False)
        if one_key or problem:
            self._start_afresh()
        return "one key" if one_key else problem

    def _start_afresh(self) -> None:
        self._log_weights: dict[Hashable, Array] = {}  # (attending or reversed, observers)
        self._total = np.zeros(2)  # the log odds for guessing, and for reversal, over attending
        self._recent = np.zeros(2)
        self._keys: deque[str] = deque(maxlen=_LAST_KEYS)

    def _diagnosis(self) -> AnswerProblem | None:
        if len(self._keys) < _LEAST_LIVE_TRIALS:
            return None
        for evidence, alarm in ((self._total, LIVE.guessing), (self._recent, _LATE_ALARM)):
            if evidence.max() > alarm:
                guessing, reversal = evidence
                return diagnose(max(guessing, reversal), reversal - max(guessing, 0), LIVE)
        return None


@dataclass(frozen=True)
class AnswerEvidence:
    """What a subject's finished trials say about whether they were doing the task.

    Attributes:
        responses: How often each response was given, of shape (outcomes,).
        forced: Whether a response is right or wrong, so that chance has a known level.
        over_chance: The best model's log Bayes factor over answers that ignore the stimulus.
        expected: The log likelihood that a typical observer would gain over such answers.
        reversed_gain: The log likelihood that reversing the responses gains.
        follows_stimulus: Whether responses differ between stimuli, in whatever way.
        fits_flat: Whether a model fits as well as answers that ignore the stimulus do.
    """

    responses: Array
    forced: bool
    over_chance: float
    expected: float
    reversed_gain: float
    follows_stimulus: bool
    fits_flat: bool

    @classmethod
    def joined(cls, parts: Sequence["AnswerEvidence"]) -> "AnswerEvidence":
        """Sum up one subject's conditions, which may each be too short to tell."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            responses=np.sum([part.responses for part in parts], axis=0),
            forced=parts[0].forced,
            over_chance=sum(max(part.over_chance, -_MOST_FROM_ONE) for part in parts),
            expected=sum(part.expected for part in parts),
            reversed_gain=sum(min(part.reversed_gain, _MOST_FROM_ONE) for part in parts),
            follows_stimulus=any(part.follows_stimulus for part in parts),
            fits_flat=all(part.fits_flat for part in parts),
        )

    @property
    def one_answer(self) -> bool:
        """Whether nearly all the responses are alike."""
        return bool(self.responses.max() >= ONE_KEY * self.responses.sum())

    @property
    def seeing(self) -> bool:
        """Whether the responses clearly depend on the stimulus."""
        return self.over_chance > _SEEING or self.follows_stimulus

    @property
    def problem(self) -> AnswerProblem | None:
        """What is wrong with these answers, if anything.

        Lack of evidence for seeing counts only if the stimuli could have given it: a track that
        hugs the point of subjective equality leaves an attentive observer near chance too.
        """
        threshold = FINAL._replace(guessing=-_DUE_EVIDENCE) if self.expected > _TELLING else FINAL
        may_be_guessing = self.responses.sum() >= LEAST_TRIALS and not self.follows_stimulus
        against_attending = -self.over_chance if may_be_guessing else -np.inf
        problem = diagnose(against_attending, self.reversed_gain, threshold)
        if problem == "chance" and not (self.forced or _evenly_spread(self.responses)):
            return "flat"
        return problem


def weigh_answers(
    design: Design, data: Observations, fits: Mapping[str, ModelFit]
) -> AnswerEvidence:
    """Test whether the responses are better explained by guessing or by reversed keys.

    Args:
        design: Gives the candidate models.
        data: One or more trials of one condition.
        fits: Each model's fit to those trials, by name; empty if no model allows them.
    """
    responses = data.counts.sum(axis=0)
    leader = max(fits, key=lambda name: fits[name].log_evidence, default=None)
    model = design.model(leader) if leader else design.models[0]
    if isinstance(model.likelihood, ChoiceAndTime):
        return _weigh_timed_choices(design, model, data, fits)
    chance = asymptotes(model, design.candidates).chance
    if chance and chance < _LEAST_CHANCE:
        chance = None  # it may be a rate of false alarms, to which a guesser does not keep
    guessing = float(_guessing_log_likelihood(responses, chance))
    over_chance = -np.inf
    if leader:
        # Overdispersion can excuse any counts, even reversed ones, so it must not raise this.
        evidence = min(fits[leader].log_evidence, fits[leader].log_likelihood)
        over_chance = evidence - (guessing if chance else _guessing_evidence(responses))
    log_likelihoods = [model_fit.log_likelihood for model_fit in fits.values()]
    reversed_gain = -over_chance  # answers that surely follow the stimulus need no refit
    if over_chance < _TELLING:
        mirrored = Observations(data.stimuli, data.counts[:, ::-1])
        best_mirrored = max(fit(m, mirrored, starts=20).log_likelihood for m in design.models)
        reversed_gain = best_mirrored - max([guessing, *log_likelihoods])
    return AnswerEvidence(
        responses=responses,
        forced=chance is not None,
        over_chance=over_chance,
        expected=_expected_gain(model, data, chance),
        reversed_gain=reversed_gain,
        follows_stimulus=_follows_stimulus(data),
        fits_flat=any(value > guessing - _AS_WELL for value in log_likelihoods),
    )


def weigh_by_evidence(
    data: Observations, guess: float, level: float, log_evidence: float, reversed_evidence: float
) -> AnswerEvidence:
    """Do the work of `weigh_answers` for a fit that has no parametric model, such as a surface.

    Args:
        data: One or more trials of one condition, with two responses.
        guess: The probability of response 1 at the weakest stimuli.
        level: Its probability at the threshold, near which the trials are taken to lie.
        log_evidence: That of the fit.
        reversed_evidence: That of the same fit to the reversed responses.
    """
    responses = data.counts.sum(axis=0)
    forced = guess >= _LEAST_CHANCE
    guessing = _guessing_evidence(responses)
    expected = 0.0
    if forced:
        guessing = float(_guessing_log_likelihood(responses, guess))
        expected = responses.sum() * special.rel_entr([level, 1 - level], [guess, 1 - guess]).sum()
    return AnswerEvidence(
        responses=responses,
        forced=forced,
        over_chance=log_evidence - guessing,
        expected=expected,
        reversed_gain=reversed_evidence - max(guessing, log_evidence),
        follows_stimulus=_follows_stimulus(data),
        fits_flat=False,
    )


def _weigh_timed_choices(
    design: Design, model: Model, data: Observations, fits: Mapping[str, ModelFit]
) -> AnswerEvidence:
    """Weigh the choices alone against guessing, which says nothing of how long it takes."""
    assert data.responses is not None
    choices = Observations.from_counts(data.stimuli, data.counts)
    responses = choices.counts.sum(axis=0)
    # Responses that are all alike may be all correct, unless the stimuli call for both.
    some = take(choices.stimuli, slice(None, None, -(-len(choices) // _MOST_ROWS)))
    usual = np.median(model.table(some, prior_points(model))[1], axis=1)
    chance = None if usual.min() < 1 - _CALLED_FOR and usual.max() > _CALLED_FOR else 0.5
    guessing = float(_guessing_log_likelihood(responses, chance))
    over_chance = np.inf  # with no fit, nothing speaks against the answers
    reversed_gain = -np.inf
    if fits:
        predicted = model.predict(choices.stimuli, fits[model.name].best(model).points)
        over_chance = float(count_log_likelihood(choices.counts.T, predicted).sum()) - guessing
        over_chance -= _AS_WELL  # for having been fitted
    if over_chance < _TELLING:
        swapped = np.column_stack([1 - data.responses[:, 0], data.responses[:, 1]])
        mirrored = design.likelihood.observations(data.stimuli, swapped)
        best = fit(model, mirrored, starts=20)
        reversed_gain = best.log_likelihood - max(each.log_likelihood for each in fits.values())
        # A model that misses a guesser's times may miss them less one way round, by chance. So the
        # reversed choices must also be likelier than guesses are.
        predicted = model.predict(choices.stimuli, best.points)
        of_choices = float(count_log_likelihood(choices.counts.T[::-1], predicted).sum())
        reversed_gain = min(reversed_gain, of_choices - guessing)
    follows_stimulus = _follows_stimulus(choices)
    if chance is None and not follows_stimulus:
        reversed_gain = min(reversed_gain, 0)  # a liking for one key is no reversal
    return AnswerEvidence(
        responses=responses,
        forced=chance is not None,
        over_chance=over_chance,
        expected=_expected_gain(model, choices, chance),
        reversed_gain=reversed_gain,
        follows_stimulus=follows_stimulus,
        fits_flat=True,
    )


def guesses_on_a_circle(model: Model, data: Observations, fitted: ModelFit) -> bool:
    """Say whether settings on a circle show no sign of being anything but guesses.

    That is so if the model explains them hardly better than a uniform spread does, and Rayleigh's
    test finds no direction or axis in their errors. It is never so for settings along a line.

    Args:
        model: The most probable model, whose responses are continuous.
        data: The trials of one condition.
        fitted: Its fit to them.
    """
    likelihood = model.likelihood
    assert isinstance(likelihood, Continuous) and data.responses is not None
    if not likelihood.period or data.trials < LEAST_TRIALS:
        return False
    if fitted.log_evidence + data.trials * np.log(likelihood.period) > _DUE_EVIDENCE:
        return False
    density = likelihood.density(model.distribution(data.stimuli, fitted.best(model).points))
    errors = (data.responses - density.centre()) * 2 * np.pi / likelihood.period
    rayleigh = np.abs(np.exp(1j * _HARMONICS * errors).sum(axis=1)) ** 2 / data.trials
    return bool(np.exp(-rayleigh.max()) > _FOLLOWS_P)


def check_subject(
    design: Design | None, conditions: Sequence[AnswerEvidence], key_share: float, failed_easy: bool
) -> AnswerProblem | None:
    """Make the final check on all of a subject's conditions together.

    One key in a single condition is not a problem: people who see nothing often keep to one.

    Args:
        design: Gives the candidate models. With none, a task of yes or no is one of detection.
        conditions: The result of `weigh_answers` for each of one or more conditions.
        key_share: The share of all the subject's answers that their commonest key has.
        failed_easy: Whether `fails_easy_trials` holds for the subject.

    Returns:
        What is wrong with the subject's answers as a whole, if anything.
    """
    whole = AnswerEvidence.joined(conditions)
    problem = whole.problem
    if failed_easy and is_one_key(key_share, suspect=True):
        return "one key"
    if whole.seeing or any(condition.seeing for condition in conditions):
        return problem if problem == "reversed" else None
    if whole.responses.sum() < LEAST_TRIALS:
        return None
    if whole.one_answer and not whole.forced:
        # In a detection task, one who sees nothing says "no" throughout, and rightly.
        detection = not design or any(roles(m, design.candidates).guess for m in design.models)
        key_share = 0 if detection else whole.responses.max() / whole.responses.sum()
    if is_one_key(key_share, suspect=problem is not None):
        return "one key"
    if failed_easy and problem != "reversed":
        return "easy trials"
    return problem


def check_score(scores: Sequence[bool], keys: Sequence[str], chance: float) -> AnswerProblem | None:
    """Make the final check with no model, from the score and the keys.

    Args:
        scores: Whether each answer was correct, for the trials that have a correct answer.
        keys: What was pressed on every trial; empty where that is not known.
        chance: A guesser's share of correct answers.

    Returns:
        "chance", "reversed" or "one key"; None if nothing is wrong, or the trials are too few.
    """
    if len(keys) < LEAST_TRIALS:
        return None
    problem = score_problem(sum(scores), len(scores), chance) if scores else None
    return "one key" if is_one_key(_key_share(keys), suspect=problem is not None) else problem


def score_problem(correct: int, trials: int, chance: float) -> AnswerProblem | None:
    """Say whether a plain score is at chance ("chance") or below it ("reversed").

    Args:
        correct: The number of correct answers.
        trials: The number of answers.
        chance: A guesser's share of correct answers.
    """
    least = chance + min(0.1, 1.5 / np.sqrt(trials))  # three standard errors, in a long session
    attending = _score_evidence(correct, trials, least, 1)
    mirrored = _score_evidence(correct, trials, 0, 0.8 * chance)
    guessing = _score_evidence(correct, trials, chance, chance)
    return diagnose(
        max(mirrored, guessing) - attending, mirrored - max(guessing, attending), FINAL_SCORE
    )


def score_shows_seeing(correct: int, trials: int, chance: float) -> bool:
    """Say whether a number of correct answers out of some trials is clearly above `chance`."""
    attending = _score_evidence(correct, trials, chance, 1)
    return bool(attending - _score_evidence(correct, trials, chance, chance) > _SEEING)


def fails_easy_trials(correct: int, trials: int, chance: float) -> bool:
    """Say whether guessing explains a score on easy trials 20 times as well as attending does.

    Args:
        correct: The number of easy trials that got the answer that they call for.
        trials: The number of easy trials.
        chance: A guesser's share of correct answers.
    """
    attending = _score_evidence(correct, trials, _EASY_SCORE, 1)
    guessing = _score_evidence(correct, trials, chance, chance)
    return bool(guessing - attending > FINAL_SCORE.guessing)


def _key_share(keys: Sequence[str]) -> float:
    return max(Counter(filter(None, keys)).values(), default=0) / len(keys)


def _score_evidence(correct: int, trials: int, least: float, most: float) -> float:
    """Give a score's log evidence, if the chance of a correct answer is uniform over a range."""
    p = np.linspace(least, most, 200)
    logs = count_log_likelihood(np.array([[trials - correct], [correct]]), np.array([1 - p, p]))
    return float(special.logsumexp(logs) - np.log(len(p)))


def _evenly_spread(responses: Array) -> bool:
    """Say whether each response came as often as the others, within chance."""
    statistic = deviance(responses[None], responses.mean())
    return bool(special.chdtrc(len(responses) - 1, statistic) > 0.001)


def _guessing_log_likelihood(responses: Array, chance: float | None) -> Array:
    """Give that of counts, (outcomes, ...), at chance or else with the best-fitting bias."""
    if chance is None:
        return saturated_log_likelihood(responses)
    shape = (2, *[1] * (responses.ndim - 1))
    return count_log_likelihood(responses, np.reshape([1 - chance, chance], shape))


def _guessing_evidence(responses: Array) -> float:
    """Give the log evidence for answers that ignore the stimulus, with a flat prior on the bias."""
    outcomes = len(responses)
    normaliser = special.gammaln(outcomes) - special.gammaln(responses.sum() + outcomes)
    return float(special.gammaln(responses + 1).sum() + normaliser)


def _expected_gain(model: Model, data: Observations, chance: float | None) -> float:
    """Give the median, over the prior's observers, of their expected gain over guessing."""
    points = prior_points(model)
    step = -(-len(data) // _MOST_ROWS)
    data = Observations(take(data.stimuli, slice(None, None, step)), step * data.counts[::step])
    attending = np.zeros(1)
    responses = np.zeros(1)
    for part in data.in_chunks(1024):
        table = model.table(part.stimuli, points)
        trials = part.counts.sum(axis=1)
        attending = attending + trials @ count_log_likelihood(table, table)
        responses = responses + trials @ table
    return float(np.median(attending - _guessing_log_likelihood(responses, chance)))


def _follows_stimulus(data: Observations) -> bool:
    """Make a G-test of the responses against fifths of each dimension."""
    for values in data.stimuli.values():
        fifth = np.digitize(values, np.quantile(values, [0.2, 0.4, 0.6, 0.8]))
        seen = np.stack([np.bincount(fifth, column) for column in data.counts.T], axis=1)
        seen = seen[seen.any(axis=1)]
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        freedom = (len(seen) - 1) * (seen.shape[1] - 1)
        if freedom and special.chdtrc(freedom, deviance(seen, expected)) < _FOLLOWS_P:
            return True
    return False
