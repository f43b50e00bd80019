"""Fits each observer's samples, on all cores. What comes back is plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine import Design, DesignError, Observations, Track
from engine.arrays import Array, normalise
from engine.inference.answer_check import (
    EXCLUDING,
    AnswerEvidence,
    AnswerProblem,
    check_subject,
    weigh_answers,
)
from engine.inference.censoring import OpenSide
from engine.inference.comparison import ModelFit, compare, continuous_posterior
from engine.inference.fitting import fit
from engine.inference.rates import RejectedRate, rejected_rates
from engine.inference.roles import Roles, roles
from engine.inference.sharing import RatioTest, parameter_tests, with_shared
from engine.inference.thresholds import Measure
from experiments.analysis.flaws import FLAWS
from experiments.analysis.readout import Readout
from experiments.analysis.samples import Label, Sample, name_of
from experiments.config.serialised import SerialisedDesigns


@dataclass(frozen=True)
class HeldOutPrediction:
    """Each model's `parameters`, by its name, from one rule's trials, to predict another's."""

    fitted_to: str
    predicted: str
    parameters: dict[str, dict[str, float]]


@dataclass
class ModelComparison:
    """The model comparison on one sample.

    Attributes:
        sample: The trials.
        fits: By model name; empty if no fit exists.
        reason: Why no fit exists.
        flaw: What is amiss with the answers, if anything.
        finding: That in words.
        at_floor: Whether the answers ignore the stimulus, and so bound only the sensitivity.
        all_alike: Whether they are nearly all the same, and so bound only the curve's location.
        rejected: The best model's rates that the data speak against.
        measures: By model name.
        broad_evidence: Of each model under its broad prior, as a group analysis needs it.
        courses: For each rule, the models' probabilities over its trials: (trials + 1, models).
        held_out: Fits that are to predict trials which they have not seen, if the task asks.
        counted: Whether it counts in group results.
    """

    sample: Sample
    fits: dict[str, ModelFit]
    reason: str = ""
    flaw: AnswerProblem | None = None
    finding: str = ""
    at_floor: bool = False
    all_alike: bool = False
    rejected: list[RejectedRate] = field(default_factory=list)
    measures: dict[str, list[Measure]] = field(default_factory=dict)
    broad_evidence: list[float] = field(default_factory=list)
    courses: dict[str, Array] = field(default_factory=dict)
    held_out: HeldOutPrediction | None = None
    counted: bool = False

    @property
    def best(self) -> str:
        """The name of the most probable model."""
        return max(self.fits, key=lambda name: self.fits[name].probability)

    def open_side(self, model: str, roles: Roles, name: str) -> OpenSide:
        """Say on which side a parameter is censored; on both, if these trials say nothing of it."""
        if self.at_floor and name not in roles.sensitivity:
            return "both"
        if self.all_alike and name not in roles.location | roles.rates:
            return "both"
        return self.fits[model].censored[name]

    def log_bayes_factor(self, model: str) -> float:
        """Weigh a model against its strongest rival, in nats; NaN if it has none."""
        others = [v.log_evidence for name, v in self.fits.items() if name != model]
        return self.fits[model].log_evidence - max(others, default=np.nan)


@dataclass
class Observer:
    """One subject, or one group of `--by`.

    Attributes:
        label: What sets them apart.
        results: One for each of their conditions.
        tested: The model of `tests`.
        tests: Of each parameter, for a difference between those conditions.
        left_out: Why they are left out of group results, if they are.
    """

    label: Label
    results: list[ModelComparison]
    tested: str = ""
    tests: dict[str, RatioTest] = field(default_factory=dict)
    left_out: str = ""

    @property
    def name(self) -> str:
        """The label in words."""
        return name_of(self.label)


@dataclass(frozen=True)
class FitJob:
    """All the work on one observer, for any process.

    Attributes:
        designs: The models, with the observer's priors.
        label: The observer's.
        samples: Theirs.
        seed: Of every search and simulation.
        readout: How thresholds are read, if any can be.
        shared: The parameters that have one value in all of the samples.
        trusted: Whether flawed samples are to be used as sound ones.
        failed_easy: Whether the observer's easy trials were at chance.
        model: To test for differences; by default, the observer's best.
        held_out: As `Task.held_out`.
        whole: Whether to go beyond the verdicts and the flaws.
    """

    designs: SerialisedDesigns
    label: Label
    samples: Sequence[Sample]
    seed: int = 0
    readout: Readout | None = None
    shared: Sequence[str] = ()
    trusted: bool = False
    failed_easy: bool = False
    model: str | None = None
    whole: bool = False
    held_out: tuple[str, str] | None = None

    def __call__(self) -> Observer:
        """Do the work."""
        design = self.designs.rebuild().overall
        observer = Observer(self.label, self._screened(design))
        if not self.whole:
            return observer
        fitted = [result for result in observer.results if result.fits]
        sound = [result for result in fitted if self.trusted or result.flaw not in EXCLUDING]
        if len(sound) > 1:
            self._join(design, observer, sound)
        for result in fitted:
            self._add_details(design, result)
        return observer

    def _screened(self, design: Design) -> list[ModelComparison]:
        results = []
        tried: list[tuple[ModelComparison, AnswerEvidence]] = []
        for sample in self.samples:
            try:
                result = ModelComparison(sample, compare(design, sample.data, self.seed))
            except DesignError as error:
                result = ModelComparison(sample, {}, str(error))
            results.append(result)
            if sample.data.trials:
                tried.append((result, weigh_answers(design, sample.data, result.fits)))
        overall = self._overall_flaw(design, [signs for _, signs in tried]) if tried else None
        for result, signs in tried:
            result.flaw = overall or signs.problem
            result.finding = _finding(design, result)
            if not result.fits:
                continue
            model = design.model(result.best)
            result.broad_evidence = self._broad_evidence(design, result)
            if not self.trusted:
                _mark_floor_and_ceiling(design, result, signs)
            if result.flaw in (None, "misfit"):
                result.rejected = rejected_rates(
                    model, design.candidates, result.sample.data, result.fits[result.best]
                )
        return results

    def _overall_flaw(self, design: Design, each: Sequence[AnswerEvidence]) -> AnswerProblem | None:
        trials = [sample.data.trials for sample in self.samples]
        key_share = np.average([sample.key_share for sample in self.samples], weights=trials)
        return check_subject(design, each, float(key_share), self.failed_easy)

    def _broad_evidence(self, design: Design, result: ModelComparison) -> list[float]:
        """A population prior would count the earlier subjects twice in a group analysis."""
        if not any(model.population for model in design.models):
            return [verdict.log_evidence for verdict in result.fits.values()]
        data = result.sample.data
        fits = (fit(replace(model, population=None), data) for model in design.models)
        return [
            continuous_posterior(f, design.candidates, data).posterior.log_evidence for f in fits
        ]

    def _join(self, design: Design, observer: Observer, results: Sequence[ModelComparison]) -> None:
        evidence = np.sum([result.broad_evidence for result in results], axis=0)
        observer.tested = self.model or design.models[evidence.argmax()].name
        for model in design.models:
            conditions = [(result.sample.data, result.fits[model.name]) for result in results]
            shared = [p.name for p in model.free if p.name in self.shared]
            if model.name == observer.tested:
                observer.tests = parameter_tests(model, conditions, shared)
            if shared and all(np.isfinite(verdict.log_likelihood) for _, verdict in conditions):
                joint = with_shared(model, design.candidates, conditions, shared, self.seed)
                for result, verdict in zip(results, joint, strict=True):
                    result.fits[model.name] = verdict

    def _add_details(self, design: Design, result: ModelComparison) -> None:
        data, rules = result.sample.data, result.sample.by_rule
        if self.readout:
            result.measures = {
                model.name: self.readout.read(model, result.fits[model.name], data)
                for model in design.models
            }
        if result.at_floor or (result.flaw in EXCLUDING and not self.trusted):
            return
        if len(design.models) > 1:
            result.courses = {rule: _course(design, trials) for rule, trials in rules.items()}
        if self.held_out and set(self.held_out) <= rules.keys():
            fitted_to, predicted = self.held_out
            trials = Observations.joined([rules[fitted_to]])
            parameters = {m.name: fit(m, trials, 20).parameters for m in design.models}
            result.held_out = HeldOutPrediction(fitted_to, predicted, parameters)


def _mark_floor_and_ceiling(design: Design, result: ModelComparison, signs: AnswerEvidence) -> None:
    """Note which parameters the answers can speak of, if they do not follow the stimulus."""
    best = roles(design.model(result.best), design.candidates)
    ignores_stimulus = result.flaw in ("chance", "flat")
    if signs.one_answer and not (signs.forced and ignores_stimulus):
        censored = result.fits[result.best].censored
        result.all_alike = not signs.follows_stimulus and any(censored[k] for k in best.location)
    elif ignores_stimulus:
        # A model with no sensitivity may hold a flat curve as an ordinary case, as a trend does.
        result.at_floor = bool(best.sensitivity) or not signs.fits_flat
    if not result.at_floor:
        return
    for model in design.models:
        verdict = result.fits[model.name]
        sides: dict[str, OpenSide] = {
            name: side if verdict.censored[name] in ("", side) else "both"
            for name, side in roles(model, design.candidates).sensitivity.items()
        }
        result.fits[model.name] = replace(verdict, censored=verdict.censored | sides)


def _finding(design: Design, result: ModelComparison) -> str:
    if result.flaw != "flat":
        return FLAWS[result.flaw].finding if result.flaw else ""
    shares = result.sample.data.counts.sum(axis=0) / result.sample.data.trials
    response = int(shares.argmax())
    return (
        f"answers do not depend on {' or '.join(design.used_dimensions) or 'the stimulus'} "
        f"({shares[response]:.1%} were {response} throughout)"
    )


def _course(design: Design, trials: Observations) -> Array:
    track = Track(design)
    evidence = [track.log_evidence]
    columns: Mapping[str, list[float]] = {k: v.tolist() for k, v in trials.stimuli.items()}
    for row, response in enumerate(trials.counts.argmax(axis=1).tolist()):
        track.learn({name: values[row] for name, values in columns.items()}, response)
        evidence.append(track.log_evidence)
    return normalise(np.array(evidence) + design.log_model_priors)
