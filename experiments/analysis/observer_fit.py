"""Fits one observer's samples, in any process. What comes back is plain data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine import Design, DesignError, Model
from engine.inference.answer_check import (
    EXCLUDING,
    AnswerEvidence,
    AnswerProblem,
    check_subject,
    guesses_on_a_circle,
    weigh_answers,
)
from engine.inference.censoring import Estimate, OpenSide
from engine.inference.comparison import ModelFit, compare, continuous_posterior, model_probabilities
from engine.inference.roles import roles, stray_rates
from engine.inference.sharing import with_shared
from engine.inference.thresholds import JND, PSE, Measure
from engine.inference.unshrunk import unshrunk_rates
from engine.models.measured import Continuous
from experiments.analysis.flaws import FLAWS
from experiments.analysis.readout import Readout
from experiments.analysis.splitting import Sample
from experiments.config.designs import Designs

_KEPT_DRAWS = 500


@dataclass
class SampleFit:
    """Every model's fit to one sample.

    Attributes:
        sample: The trials.
        fits: By model name; empty if no fit exists.
        reason: Why no fit exists.
        probabilities: Each model's posterior probability.
        broad_evidence: Each model's log evidence under its broad prior, for a group analysis.
        measures: What is read off each model's curves.
        unshrunk: Each model's rates as group results take them, where that is not at their medians.
        flaw: What is amiss with the answers, if anything.
        finding: That in words.
        at_floor: Whether the answers ignore the stimulus, and so bound only the sensitivity.
        all_alike: Whether they are nearly all the same, and so bound only the curve's location.
        left_out: Why it does not count in group results, if it does not.
    """

    sample: Sample
    fits: dict[str, ModelFit]
    reason: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    broad_evidence: list[float] = field(default_factory=list)
    measures: dict[str, list[Measure]] = field(default_factory=dict)
    unshrunk: dict[str, dict[str, float]] = field(default_factory=dict)
    flaw: AnswerProblem | None = None
    finding: str = ""
    at_floor: bool = False
    all_alike: bool = False
    left_out: str = ""

    @property
    def best(self) -> str:
        """The name of the most probable model."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def telling(self) -> bool:
        """Whether it counts, and can tell models apart and bear on every parameter."""
        return not (self.left_out or self.at_floor)


@dataclass(frozen=True)
class ObserverJob:
    """The fits to all of one observer's samples.

    Attributes:
        designs: The models, with the observer's priors.
        samples: Theirs.
        seed: Of every search and draw.
        readout: How thresholds are read, if any can be.
        shared: The parameters that have one value in all of the samples.
        trusted: Whether flawed samples are to be used as sound ones.
        failed_easy: Whether the observer's easy trials were at chance.
        excluded: The experimenter's reason for leaving the observer out, if any.
    """

    designs: Designs
    samples: Sequence[Sample]
    seed: int
    readout: Readout | None
    shared: Sequence[str]
    trusted: bool
    failed_easy: bool
    excluded: str

    def __call__(self) -> list[SampleFit]:
        """Fit the samples, check the answers, and read off the thresholds."""
        design = self.designs.overall
        results = [self._fitted(design, sample) for sample in self.samples]
        self._check_answers(design, results)
        sound = [r for r in results if r.fits and (self.trusted or r.flaw not in EXCLUDING)]
        if self.shared and len(sound) > 1:
            self._share(design, sound)
        for result in results:
            for model in design.models if result.fits else ():
                self._read_off(design, model, result)
            # Everyone counts, however poor or perfect, unless there is other evidence against them.
            if self.excluded:
                result.left_out = self.excluded
            elif result.flaw in EXCLUDING and not self.trusted:
                result.left_out = result.finding
            elif not result.fits:
                result.left_out = f"no fit exists, because {result.reason}"
        return results

    def _fitted(self, design: Design, sample: Sample) -> SampleFit:
        try:
            fits = compare(design, sample.data, self.seed)
        except DesignError as error:
            return SampleFit(sample, {}, str(error))
        evidence = [fit.log_evidence for fit in fits.values()]
        # A population prior would count the earlier subjects twice in a group analysis.
        for place, model in enumerate(design.models):
            if model.population:
                best = fits[model.name].best(replace(model, population=None))
                broad = continuous_posterior(best, design.candidates, sample.data)
                evidence[place] = broad.posterior.log_evidence
        return SampleFit(sample, fits, "", model_probabilities(design, fits), evidence)

    def _check_answers(self, design: Design, results: Sequence[SampleFit]) -> None:
        results = [result for result in results if result.sample.data.trials]
        if not results:
            return
        if isinstance(design.likelihood, Continuous):
            self._check_settings(design, [result for result in results if result.fits])
            return
        each = [weigh_answers(design, result.sample.data, result.fits) for result in results]
        keys = Counter(key for sample in self.samples for key in filter(None, sample.rows.keys))
        key_share = max(keys.values(), default=0) / sum(s.data.trials for s in self.samples)
        overall = check_subject(design, each, key_share, self.failed_easy)
        for result, evidence in zip(results, each, strict=True):
            result.flaw = overall or evidence.problem
            result.finding = _finding(design, result)
            # A guesser's times still bear on every parameter of a model of choices and times.
            if result.fits and not self.trusted and design.likelihood.discrete:
                _mark_floor_and_ceiling(design, result, evidence)

    def _check_settings(self, design: Design, results: Sequence[SampleFit]) -> None:
        for result in results:
            best = design.model(result.best)
            if guesses_on_a_circle(best, result.sample.data, result.fits[result.best]):
                result.flaw = "chance"
                result.finding = _finding(design, result)
                result.at_floor = not self.trusted

    def _share(self, design: Design, results: Sequence[SampleFit]) -> None:
        for model in design.models:
            conditions = [(result.sample.data, result.fits[model.name]) for result in results]
            shared = [p.name for p in model.free if p.name in self.shared]
            if shared and all(np.isfinite(fit.log_likelihood) for _, fit in conditions):
                joint = with_shared(model, design.candidates, conditions, shared, self.seed)
                for result, fit in zip(results, joint, strict=True):
                    result.fits[model.name] = fit

    def _read_off(self, design: Design, model: Model, result: SampleFit) -> None:
        """Read the measures, and censor whatever such answers cannot speak of."""
        fit = result.fits[model.name]
        if result.at_floor or result.all_alike:
            estimates = {
                name: estimate._replace(censored=_side(design, model, result, name, estimate))
                for name, estimate in fit.estimates.items()
                if name not in self.shared
            }
            fit = replace(fit, estimates=fit.estimates | estimates)
        if fit.log_likelihood == -np.inf and not model.likelihood.discrete:
            unknown = {name: each._replace(censored="both") for name, each in fit.estimates.items()}
            fit = replace(fit, estimates=unknown)
        if not (result.at_floor or result.all_alike):
            # A rate that may be the study's question is censored as any other estimate is.
            nuisances = roles(model, design.candidates).rates
            rates = [
                name
                for name in stray_rates(model, design.candidates).intersection(fit.estimates)
                if name not in self.shared
                and (name in nuisances or not fit.estimates[name].censored)
            ]
            result.unshrunk[model.name] = unshrunk_rates(model, fit, rates, result.sample.data)
        if self.readout:
            found = self.readout.read(model, fit, result.sample.data)
            forced = self.readout.forced
            result.measures[model.name] = [_censored(one, found, result, forced) for one in found]
        few = fit.draws[:: max(1, len(fit.draws) // _KEPT_DRAWS)].copy()
        result.fits[model.name] = replace(fit, draws=few)


def _mark_floor_and_ceiling(design: Design, result: SampleFit, evidence: AnswerEvidence) -> None:
    """Note whether the answers ignore the stimulus, or are all alike."""
    model = design.model(result.best)
    ignores_stimulus = result.flaw in ("chance", "flat")
    if evidence.one_answer and not (evidence.forced and ignores_stimulus):
        estimates = result.fits[result.best].estimates
        censored = any(estimates[k].censored for k in roles(model, design.candidates).location)
        result.all_alike = censored and not evidence.follows_stimulus
    elif ignores_stimulus:
        # A model with no sensitivity may hold a flat curve as an ordinary case, as a trend does.
        has_sensitivity = bool(roles(model, design.candidates).sensitivity)
        result.at_floor = has_sensitivity or not evidence.fits_flat


def _side(design: Design, model: Model, result: SampleFit, name: str, own: Estimate) -> OpenSide:
    """The side on which a parameter is open, after answers that are at floor or all alike."""
    its_roles = roles(model, design.candidates)
    if result.all_alike:
        return own.censored if name in its_roles.location | its_roles.rates else "both"
    towards_chance = its_roles.sensitivity.get(name, "both")
    return towards_chance if own.censored in ("", towards_chance) else "both"


def _censored(one: Measure, every: Sequence[Measure], result: SampleFit, forced: bool) -> Measure:
    """Open a measure on both sides if the answers say nothing of it."""
    pse = next((m.estimate for m in every if m.name == PSE and m.held == one.held), None)
    rise_unseen = result.all_alike or (pse is not None and np.isinf(pse.maximum_likelihood))
    if result.at_floor:
        unknown = not (forced or one.name == JND) or not one.estimate.censored
    else:
        unknown = one.name == JND and rise_unseen
    return replace(one, estimate=one.estimate._replace(censored="both")) if unknown else one


def _finding(design: Design, result: SampleFit) -> str:
    if result.flaw != "flat":
        return FLAWS[result.flaw].finding if result.flaw else ""
    shares = result.sample.data.counts.sum(axis=0) / result.sample.data.trials
    response = int(shares.argmax())
    return (
        f"answers do not depend on {' or '.join(design.used_dimensions) or 'the stimulus'} "
        f"({shares[response]:.1%} were {response} throughout)"
    )
