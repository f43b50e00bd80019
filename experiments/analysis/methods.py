"""Methods text on the models, their priors and the analysis."""

import inspect
from collections.abc import Iterator

from engine import Beta, Listed, Model, Normal, Parameter
from experiments.analysis.results import Results
from experiments.config.schema.study import StudyConfig
from experiments.config.terms import algebra
from experiments.reports.wording import listed, sentence

DIFFERENCES = (
    "Differences are second less first. A quantity on a logarithmic grid was tested on its "
    "logarithms, and its differences are ratios. With several subjects, 95% intervals and tests "
    "are Student's, on each subject's own estimates: paired where the same subjects did both "
    "conditions, and by Welch's method otherwise. A single subject's intervals were combined as in "
    "Zou & Donner (2008). The p values of each quantity and factor were adjusted by Holm's method."
)
_FITS = (
    "Each model was fitted by bounded maximum likelihood from 100 starts. Parameters have 95% "
    "profile-likelihood intervals, and what was read off the curves has central credible ones. "
    "Where the counts at each stimulus were likelier under a beta-binomial observer than a "
    "binomial one, intervals were widened to allow for it (Schütt et al. 2016; η had a Beta(1, 5) "
    "prior). Evidence was integrated over the continuous priors by adaptive importance sampling, "
    "or by sequential Monte Carlo where that failed. Absolute fit was tested by a parametric "
    "bootstrap of the deviance, with 2,000 simulated data sets."
)
_SCREENING = (
    "No one was left out for a poor or a perfect score. An estimate was censored if its interval "
    "reached one end of its range, and its posterior median then stood for it in means and "
    "comparisons. Their intervals were left open where over three quarters of the estimates were. "
    "Answers were taken not to depend on the stimulus if a model that ignores it led by a Bayes "
    "factor of 10, or trailed by less than 5 on stimuli that should have told. Data were left out "
    "for reversed keys (reversing the answers gained 7 in log likelihood). A subject whose answers "
    "did not clearly depend on the stimulus was also left out for keeping to one key where the "
    "model could not account for that, or for a score on any easy trials that guessing explained "
    "20 times as well as attending did."
)
_POPULATION = (
    "A hierarchical model gave the population's means and spreads. In it, a subject's parameter "
    "was the condition's mean plus normal departures for the subject and for that subject's "
    "condition, on the scale of its prior and cut off at its bounds. The priors above were on the "
    "means, and each SD had a weak prior close to 1/SD. Four or more Markov chains ran until their "
    "split R̂ was below 1.05, or a limit was reached; the table gives R̂."
)


def analysis_methods(results: Results, hierarchical: bool) -> Iterator[str]:
    """Yield the paragraphs."""
    config, design, layout = results.config, results.design, results.layout
    yield " ".join([*(_model(config, model) for model in design.models), *_priors(results)])
    apart = [config.words(name) for name in (layout.subject, *layout.by, *layout.factors) if name]
    parts = [f"Trials were fitted apart for each {listed(apart)}."] if apart else []
    if shared := [config.words(name) for name in results.settings.shared]:
        parts.append(
            f"A subject's conditions were fitted jointly, sharing {listed(shared)}, and then had "
            "credible intervals."
        )
    if results.settings.together:
        parts.append(
            f"They were pooled over {listed(map(config.words, results.settings.together))}."
        )
    kept = results.included_on_request
    insisted = [f"At the experimenter's wish, {listed(kept)} counted all the same."] if kept else []
    yield " ".join([*parts, _FITS, _SCREENING, *insisted])
    selection = (
        "Models were compared across subjects by random-effects selection (Rigoux et al. 2014)."
    )
    group = [selection] * (len(design.models) > 1 < len(results.observers))
    if group := group + [_POPULATION] * hierarchical + [DIFFERENCES] * bool(layout.factors):
        yield " ".join(group)


def _model(config: StudyConfig, model: Model) -> str:
    entry = config.models[model.name]
    if entry.formula:
        what = (
            "the probability of a positive response"
            if config.responses == 2
            else "the responses' probabilities"
        )
        return (
            f"In the {model.name} model, {what} was given by {listed(map(algebra, entry.formula))}."
        )
    described = " ".join((inspect.getdoc(model.function) or "").partition("\n\n")[0].split())
    inputs = [
        f"{key} was {config.words(source)}"
        for key, source in model.arguments.items()
        if key != source and source not in config.parameters
    ]
    text = f"The {model.name} model was the function {entry.function}."
    return " ".join(filter(None, [text, described, f"Here {listed(inputs)}." if inputs else ""]))


def _priors(results: Results) -> Iterator[str]:
    config, models = results.config, results.design.models
    parameters = {p.name: p for model in models for p in model.parameters}

    def named(name: str) -> str:
        words = config.words(name)
        return words if name.replace("_", " ") in words.lower() else f"{words} ({name})"

    if free := [
        f"{named(k)} was {_prior(p)} {config.unit(k)}".strip()
        for k, p in parameters.items()
        if p.free
    ]:
        yield f"Under the priors, which also bounded the fits, {'; '.join(free)}."
    if fixed := [f"{named(k)} was fixed at {p.low:g}" for k, p in parameters.items() if not p.free]:
        yield sentence(listed(fixed))
    if len({model.prior for model in models}) > 1:
        yield f"The models' prior odds were {' : '.join(f'{model.prior:g}' for model in models)}."
    elif models[1:]:
        yield "The models were equally likely beforehand."


def _prior(parameter: Parameter) -> str:
    match parameter.prior:
        case Normal(mean, sd):
            shape = f"normal (mean {mean:g}, SD {sd:g})"
        case Beta(a, b):
            shape = f"Beta({a:g}, {b:g})"
        case Listed():
            shape = "weighted as listed in the config"
        case _:
            shape = "log-uniform" if parameter.logarithmic else "uniform"
    return f"{shape} from {parameter.low:g} to {parameter.high:g}"
