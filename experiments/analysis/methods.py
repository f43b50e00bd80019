"""Gathers the facts of an analysis for its Methods text, in reports/templates/methods.j2."""

import inspect
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np

from engine import Beta, Listed, Model, Normal, Parameter
from engine.arrays import take
from engine.inference.asymptotes import prior_points
from engine.inference.overdispersion import can_show_overdispersion
from engine.models.diffusion import LAPSE_MEAN_S, Diffusion
from engine.models.functions import DENSITIES
from engine.models.measured import ChoiceAndTime, Continuous
from engine.models.mixtures import parts_of
from experiments.analysis.analysis import Analysis
from experiments.analysis.built_in import CURVES
from experiments.analysis.deadlines import deadline_methods
from experiments.analysis.findings import omissions
from experiments.analysis.fits import Fits
from experiments.analysis.group import GroupEstimates
from experiments.analysis.surface_text import surface_methods
from experiments.config.schema.models import ModelConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.terms import algebra
from experiments.reports.prose import phrases


def methods(analysis: Analysis) -> list[str]:
    """Give the paragraphs. Each says only what was done to these data."""
    say = phrases("methods")
    paragraphs = list(analysis.source.report.methods)
    if not analysis.estimates:
        return paragraphs
    if analysis.fits:
        paragraphs += _of_fits(analysis, analysis.fits)
    parts = analysis.parts
    for part in parts:
        paragraphs += part.method.splitlines()
        paragraphs.append(surface_methods(part.surfaces) if part.surfaces else "")
    left_out = [s for p in parts for s in omissions(p, [q for q in p.quantities if q.worded])]
    if analysis.fits or analysis.source.screened:
        fits = analysis.fits
        detection = bool(fits.roles(fits.model).guess if fits else analysis.surfaces)
        facts = (analysis.source.has_easy_trials, detection, not any(p.exclusions for p in parts))
        paragraphs.append(say.screening(*facts, left_out, _kind(fits.model) if fits else "choice"))
    else:
        paragraphs.append(" ".join(left_out))
    groups = [group for part in parts for group in part.groups if group.quantity.worded]
    paragraphs.append(_of_groups(analysis, groups))
    paragraphs.append(say.software(version("psilab")))
    return list(filter(None, paragraphs))


def _of_fits(analysis: Analysis, fits: Fits) -> list[str]:
    say = phrases("methods")
    config = fits.config
    layout = fits.layout
    models = fits.design.models
    parameters = {p.name: p for model in models for p in model.parameters}
    assert analysis.diagnostics
    checks = analysis.diagnostics.checks
    apart = [config.words(name) for name in (*layout.by, *layout.factors)]
    estimation = say.estimation(
        apart=["subject", *apart] if layout.subject else apart,
        together=[config.words(name) for name in analysis.source.pooled],
        shared=[config.words(name) for name in fits.settings.shared] if layout.factors else [],
        overdispersion=any(can_show_overdispersion(models[0], r.sample.data) for r in fits.fitted),
        definitions=[q.definition for q in analysis.quantities if q.definition and q.worded],
        measures=[
            q.name
            for q in analysis.quantities
            if q.name not in parameters and q.role != "duplicate"
        ],
        several_models=len(models) > 1,
        selection=fits.random_effects is not None,
        changes=list(dict.fromkeys(config.words(c.name) for c in checks if c.check == "change")),
        sides=list(dict.fromkeys(config.words(c.name) for c in checks if c.check == "side")),
        several_fits=len(fits.fitted) > 1,
        kind=_kind(fits.model),
    )
    described = [model_text(config, config.models[model.name], model) for model in models]
    described += [*_densities(fits), priors_text(config, models)]
    return [" ".join(described), estimation]


def _of_groups(analysis: Analysis, groups: list[GroupEstimates]) -> str:
    several = [group for group in groups if group.of_population]
    effects = [(group, effect) for group in groups for effect, _ in group.effects]
    tested = [group for group, _ in effects if group.of_population]
    pairs = [pair for group in several for pair in group.differences if np.isfinite(pair.p)]
    logarithms = [
        g.quantity.words for g in groups if g.quantity.log and (g in several or g.effects)
    ]
    return phrases("methods").groups(
        means=bool(several),
        logarithms=list(dict.fromkeys(logarithms)),
        paired=any(pair.paired for pair in pairs),
        unpaired=any(not pair.paired for pair in pairs),
        anova=any(group in tested and (e.size is None or e.factors[1:]) for group, e in effects),
        trends=any(effect.trend and not group.goes_round(effect) for group, effect in effects),
        missing=any(group.lacks_cells for group in several),
        single=any(not (g.of_population or g.quantity.is_counted) for g, _ in effects),
        counts=any(g.quantity.is_counted and not g.of_population for g, _ in effects),
        angles=any(group.quantity.period for group, _ in effects),
        rates=list(dict.fromkeys(g.quantity.words for g in groups if _is_unshrunk(g))),
        holm=any(len(group.differences) > 1 for group in groups),
        some_pairs=any(g.lacks_pairs(k) for g in groups if g.pairs for k in g.layout.factors),
    )


def _is_unshrunk(group: GroupEstimates) -> bool:
    is_used = group.subjects > 1 or bool(group.effects)
    return is_used and any(np.isfinite(row.unshrunk) for row in group.estimates)


def priors_text(config: StudyConfig, models: Sequence[Model]) -> str:
    """State the priors of some models that are compared, and their fixed parameters."""
    parameters = {p.name: p for model in models for p in model.parameters}
    return phrases("methods").priors(
        free={
            _named(config, k): f"{_prior(p)} {config.unit(k)}"
            for k, p in parameters.items()
            if p.free
        },
        fixed={_named(config, k): p.low for k, p in parameters.items() if not p.free},
        odds=[model.prior for model in models],
    )


def model_text(config: StudyConfig, entry: ModelConfig, model: Model) -> str:
    """State a model, which the config has as `entry`."""
    parameters = {*config.parameters, *(parameter.name for parameter in model.parameters)}
    inputs = {
        key: config.words(source)
        for key, source in model.arguments.items()
        if key.replace("_", " ") != config.words(source) and source not in parameters
    }
    described = (inspect.getdoc(model.function) or "").partition("\n\n")[0]
    return phrases("methods").model(
        name=model.name,
        formulas=[algebra(formula) for formula in entry.formula or ()],
        function=entry.function,
        described="" if entry.function in DENSITIES else described,
        lower="guess" if "guess" in model.arguments else "lapse",
        has_asymptotes=entry.function in CURVES and "lapse" in model.arguments,
        inputs=inputs,
        responses=config.responses,
        kind=_kind(model),
    )


def _kind(model: Model) -> str:
    """Say what a response is: a "choice", a "timed choice", an "angle" or a "number"."""
    if isinstance(model.likelihood, Continuous):
        return "angle" if model.likelihood.period else "number"
    return "timed choice" if isinstance(model.likelihood, ChoiceAndTime) else "choice"


def _densities(fits: Fits) -> Iterator[str]:
    """Define each built-in density. A lab's own function speaks for itself, in its docstring."""
    stimulus = take(fits.design.candidates.columns, slice(1))
    results = [model.result(stimulus, prior_points(model)) for model in fits.design.models]
    has_lapses = any(isinstance(each, Diffusion) and np.any(each.lapse) for each in results)
    period = getattr(fits.design.likelihood, "period", None)
    for name, kind in DENSITIES.items():
        if any(type(part) is kind for each in results for part in parts_of(each)):
            yield phrases("methods").density(name, period, LAPSE_MEAN_S if has_lapses else None)
    yield from deadline_methods([result.sample for result in fits.every])


def _named(config: StudyConfig, name: str) -> str:
    """A parameter's words, with the name that the formulas have for it."""
    words = config.words(name)
    return words if name.replace("_", " ") in words.lower() else f"{words} ({name})"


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
    return f"{shape} from {parameter.low:.4g} to {parameter.high:.4g}"
