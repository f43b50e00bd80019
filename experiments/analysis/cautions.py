"""What stands in the way of taking a fit at face value. Routine matters are not among them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from engine import Observations
from engine.group.censored import ALPHA
from engine.inference.answer_check import EXCLUDING
from engine.inference.impossible import why_impossible
from engine.inference.rates import RANGE_P, RejectedRate
from engine.inference.roles import stray_rates
from engine.inference.score_tests import first_and_last
from engine.inference.settings import on_seam, outliers, piled_up_end
from engine.inference.sharing import RatioTest
from engine.models.measured import ChoiceAndTime, Continuous
from experiments.analysis.diagnostics import Diagnosis, Diagnostics, progress_of
from experiments.analysis.fits import Fits, level_text
from experiments.analysis.flaws import FLAWS
from experiments.analysis.naming import Naming
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.rows import Caution, Check, Quantity
from experiments.reports.prose import phrases
from experiments.reports.wording import capitalised

NOTABLE = 0.01  # the adjusted p at which a check gives a warning
_MISFIT_P = 0.002
_MISFIT_ERROR = 0.1
_NOTABLE_VARIANCE_RATIO = 2
_PILED_UP = 0.1  # a posterior median's distance from a bound, as a share of the range
_OUTLIERS_NAMED = 5
_AGREEING = 0.5  # biases that go both ways have a mean that is less than this share of their size
_FEW_TRIALS = 0.25  # of the usual number


def misfits(diagnosis: Diagnosis, result: SampleFit) -> bool:
    """Say whether a sample's best model misses its data surely and by much, for no known cause."""
    p = diagnosis.goodness_of_fit[result.best]
    has_no_cause = not (result.flaw or diagnosis.rejected)
    return has_no_cause and p < _MISFIT_P and diagnosis.excess_error > _MISFIT_ERROR


def fit_cautions(diagnostics: Diagnostics, quantities: Sequence[Quantity]) -> list[Caution]:
    """List the cautions on a study's fits, the most pressing first."""
    fits = diagnostics.fits
    diagnosed = list(zip(fits.fitted, diagnostics.each, strict=True))
    cautions = [*rate_cautions(diagnostics), *flaw_cautions(fits), *_ruled_out(fits)]
    for result in fits.fitted if isinstance(fits.design.likelihood, Continuous) else ():
        cautions += () if result.left_out else _of_settings(fits, result, quantities)
    cautions += _checks(diagnostics, quantities)
    cautions += _sharing(diagnostics)
    usual_trials = float(np.median([result.sample.data.trials for result in fits.every]))
    # Among many sound fits a few miss by chance. One must be sure, or there must be too many.
    poor = sum(diagnosis.goodness_of_fit[result.best] < NOTABLE for result, diagnosis in diagnosed)
    too_many = _more_than_chance(poor, len(diagnosed), NOTABLE)
    poor_p = NOTABLE if too_many else min(NOTABLE, ALPHA / max(1, len(diagnosed)))
    for result, diagnosis in diagnosed:
        if result.telling:
            cautions += _of_fit(fits, result, diagnosis, quantities, usual_trials, poor_p)
    return cautions


def rate_cautions(diagnostics: Diagnostics) -> Iterator[Caution]:
    """Yield one for each guess or lapse rate that a sample puts elsewhere than the model allows."""
    fits = diagnostics.fits
    each = zip(fits.fitted, diagnostics.each, strict=True)
    rejected = [(result, rate) for result, diagnosis in each for rate in diagnosis.rejected]
    # Among many fits a few seem to by chance. One must be sure, or there must be too many.
    too_many = _more_than_chance(len(rejected), len(fits.fitted), RANGE_P / 2)
    for result, rate in rejected:
        if too_many or rate.p * len(fits.fitted) < RANGE_P:
            yield _rate(fits, result, rate)


def _more_than_chance(failed: int, fits: int, chance: float) -> bool:
    """Whether too many fits failed a check, of which a sound fit has this chance."""
    return bool(special.bdtrc(failed - 1, fits, chance) < NOTABLE)


def _caution(result: SampleFit, warning: str, detail: str = "") -> Caution:
    return Caution(result.sample.subject, result.sample.cell, warning, detail)


def _rate(fits: Fits, result: SampleFit, rate: RejectedRate) -> Caution:
    model = fits.design.model(result.best)
    its_roles = fits.roles(model)
    words = fits.config.words
    changed = {words(name): rate.refitted[name] for name in sorted(its_roles.sensitivity)}
    at_limit = [
        words(k) for k in result.fits[model.name].best(model).on_bound if k not in its_roles.rates
    ]
    say = phrases("cautions")
    warning = say.rate(rate)
    extremes = ""
    if (responses := result.sample.data.responses) is not None:
        changed = {words(name): value for name, value in rate.refitted.items()}
        at_limit = []  # stray responses are what drives a density's parameters there
        is_timed = isinstance(model.likelihood, ChoiceAndTime)
        warning = warning if rate.fixed else say.strays(rate, is_timed)
        extremes = say.extremes(responses[:, 1].min(), responses[:, 1].max()) if is_timed else ""
    detail = f"{say.freed_rate(rate, changed, at_limit)} {extremes}".strip()
    return _caution(result, warning, detail)._replace(biases=True)


def _ruled_out(fits: Fits) -> Iterator[Caution]:
    """Yield one for each density that gives some response no chance, while another model does."""
    for result in () if fits.design.likelihood.discrete else fits.fitted:
        for model in fits.design.models:
            best = result.fits[model.name].best(model)
            if best.log_likelihood == -np.inf:
                warning = phrases("cautions").ruled_out(model.name)
                detail = f"{capitalised(why_impossible(best, result.sample.data))}."
                yield _caution(result, warning, detail)._replace(biases=model is fits.model)


def _of_settings(
    fits: Fits, result: SampleFit, quantities: Sequence[Quantity]
) -> Iterator[Caution]:
    """Yield one for responses at a scale's end, and for each range that does not suit a circle."""
    say = phrases("cautions")
    model = fits.model
    fit = result.fits[model.name]
    data = result.sample.data
    by_name = {quantity.name: quantity for quantity in quantities}
    if end := piled_up_end(model, data):
        detail = say.piled_up_detail(end[1], data.trials)
        yield _caution(result, say.piled_up(end[0]), detail)._replace(biases=True)
    for parameter, draws in zip(model.free, fit.draws.T, strict=True):
        quantity = by_name[parameter.name]
        if result.at_floor:
            is_rate = parameter.name in stray_rates(model, fits.design.candidates)
            if (
                is_rate
                and fit.estimates[parameter.name].censored == "above"
                and parameter.high < 0.9
            ):
                yield _caution(result, say.guesses_beyond(quantity, parameter.high))
        elif on_seam(model, fits.design.candidates, parameter, draws):
            warning = say.on_seam(quantity, parameter.low, parameter.high)
            yield _caution(result, warning)._replace(biases=True)


def flaw_cautions(fits: Fits) -> Iterator[Caution]:
    """Yield one for each flawed sample, or for an observer whose samples share one flaw."""
    for results in fits.observers:
        alike = len({result.finding for result in results}) == 1
        for result in results[:1] if alike else results:
            cell = fits.layout.person(result.sample.cell) if alike else result.sample.cell
            if result.flaw:
                warning = f"{result.finding}. {FLAWS[result.flaw].advice}."
                if result.flaw in EXCLUDING and not result.left_out:
                    warning += (
                        " As requested, these answers are included in the group results, which may "
                        "therefore be misleading."
                    )
                yield Caution(result.sample.subject, cell, warning)
        for result in results:
            if not result.fits and not result.flaw:
                yield _caution(result, f"no fit exists, because {result.reason}.")


def _checks(diagnostics: Diagnostics, quantities: Sequence[Quantity]) -> Iterator[Caution]:
    fits = diagnostics.fits
    say = phrases("cautions")
    naming = Naming(fits.config)
    by_name = {quantity.name: quantity for quantity in quantities}
    samples = {
        (result.sample.subject, *result.sample.cell.values()): (result, diagnosis)
        for result, diagnosis in zip(fits.fitted, diagnostics.each, strict=True)
    }
    # A change in one parameter shows a little in the others too, so only the clearest is named.
    clearest: dict[tuple[str, ...], Check] = {}
    for check in sorted(diagnostics.checks, key=lambda check: check.p):
        if check.adjusted_p < NOTABLE:
            name = check.name if check.check == "side" else ""
            clearest.setdefault((name, check.subject, *check.cell.values()), check)
    for (_, *key), check in clearest.items():
        result, diagnosis = samples.get(tuple(key), (None, None))
        if check.check == "side":
            is_choice = not isinstance(fits.design.likelihood, Continuous)
            diagnoses = [diagnosis] if diagnosis else diagnostics.each
            shares = _mean_shares(diagnoses, check.name) if is_choice else {}
            places = {naming.where({check.name: level}): share for level, share in shares.items()}
            warning = say.side(naming.words(check.name), is_choice)
            detail = say.side_detail(
                check, places, fits.config.responses - 1, fits.config.response_is_correctness()
            )
        else:
            quantity = by_name[check.name]
            ends = _first_and_last(fits, result, check.name) if result else None
            warning = say.change(quantity, check)
            detail = say.change_detail(quantity, check, ends)
        yield Caution(check.subject, check.cell, warning, detail, biases=check.check == "side")


def _mean_shares(diagnoses: Sequence[Diagnosis], name: str) -> dict[str, float]:
    """Give the fits' mean excess of the highest response at each level, if they mostly agree."""
    each = pd.DataFrame([own.shares[name] for own in diagnoses if name in own.shares])
    agree = (each.mean().abs() >= _AGREEING * each.abs().mean()).all()
    return each.mean().to_dict() if agree else {}


def _first_and_last(fits: Fits, result: SampleFit, name: str) -> object:
    trials = result.sample.single_trials
    progress = progress_of(result.sample.rows)
    assert trials is not None and progress is not None  # or there would have been no test
    return first_and_last(fits.model, name, trials, progress, fits.seed)


def _sharing(diagnostics: Diagnostics) -> Iterator[Caution]:
    fits = diagnostics.fits
    for name in fits.settings.shared:
        tests = [each[name] for _, each in diagnostics.ratio_tests if name in each]
        total = RatioTest(sum(t.deviance for t in tests), sum(t.freedom for t in tests))
        if tests and total.p < NOTABLE:
            yield Caution(
                "", {}, phrases("cautions").not_shared(fits.config.words(name), total), biases=True
            )


def _of_fit(
    fits: Fits,
    result: SampleFit,
    diagnosis: Diagnosis,
    quantities: Sequence[Quantity],
    usual_trials: float,
    poor_p: float,
) -> Iterator[Caution]:
    say = phrases("cautions")
    model = fits.model
    fit = result.fits[model.name]
    on_bound = fit.best(model).on_bound
    is_choice = model.likelihood.discrete
    at_limit = False
    for quantity in quantities:
        estimate = fit.estimates.get(quantity.name)
        if estimate is None:
            continue
        if quantity.name in fits.roles(model).rates and (is_choice or estimate.censored != "above"):
            continue  # `rate_cautions` has a choice's
        limit = estimate.maximum_likelihood
        side = "above" if limit > estimate.estimate else "below"
        if quantity.name in on_bound and estimate.censored == side and limit:
            at_limit = True
            # A slope often ends on its bound by chance, while its posterior keeps well away.
            median = np.median(fit.draws[:, list(fit.estimates).index(quantity.name)])
            piled_up = min(median, 1 - median) < _PILED_UP
            if quantity.role in ("main", "duplicate") or piled_up:
                yield _caution(result, say.at_limit(quantity, estimate.censored, limit))
    p = diagnosis.goodness_of_fit[result.best]
    is_poor = p < poor_p and not diagnosis.rejected
    misses = partial(say.misses, p, diagnosis.excess_error, is_choice)
    data = result.sample.data
    best = result.fits[result.best].best(fits.design.model(result.best))
    far = outliers(best, data) if is_poor else []
    if len(far):
        named = [_response_in_words(fits, data, row) for row in far[:_OUTLIERS_NAMED]]
        yield _caution(result, say.outliers(), say.outliers_detail(named, len(far)))
    elif piled_up_end(model, data):
        pass  # that is the cause of any misfit, and has its own caution
    elif misfits(diagnosis, result):
        yield _caution(result, say.misfit(), misses())
    elif is_poor and fit.variance_ratio > _NOTABLE_VARIANCE_RATIO and not at_limit:
        # A curve that its bounds hold back misses the counts with no overdispersion at all.
        yield _caution(result, say.overdispersed(), say.eta(fit))
    elif is_poor:
        yield _caution(result, say.imperfect(), misses())
    if fits.layout.subject and result.sample.data.trials < _FEW_TRIALS * usual_trials:
        yield _caution(
            result, say.few_trials(), say.trials(result.sample.data.trials, usual_trials)
        )


def _response_in_words(fits: Fits, data: Observations, row: int) -> str:
    assert data.responses is not None
    config = fits.config
    levels = [
        f"{config.words(name)} {level_text(config, name, data.stimuli[name][row])}"
        for name in fits.design.used_dimensions
    ]
    return f"{data.responses[row]:g}" + (f" (at {', '.join(levels)})" if levels else "")
