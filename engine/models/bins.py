"""Finds what kind of response some models describe, and cuts a continuous one into bins.

The bins serve whatever counts outcomes. Tracks do not use them: see `engine.posteriors.continuous`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Array, stream, take
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.densities import (
    Density,
    Distribution,
    Gaussian,
    ScipyDensity,
    VonMises,
    as_distribution,
)
from engine.models.diffusion import Diffusion, TimedChoice
from engine.models.measured import ChoiceAndTime, Continuous, Measured
from engine.models.model import Model

BINS = 24
_PROBES = 1000  # stimuli and observers, of each model
_INTEGRALS = 30
_FINE_NODES = 8001


def with_likelihoods(models: Sequence[Model], candidates: Candidates) -> tuple[Model, ...]:
    """Give each model the likelihood of whatever its function returns.

    Args:
        models: Just bound, and so with the likelihood of a choice.
        candidates: The stimuli at which to try them.

    Returns:
        The models. If responses are continuous they share their bins, each of which is about as
        probable as the others before any trial.

    Raises:
        DesignError: If the models describe different kinds of response, or a density does not
            integrate to 1.
    """
    examples = [_example(model, candidates) for model in models]
    for model, example in zip(models, examples, strict=True):
        if _kind(example) != _kind(examples[0]):
            for each in (models[0], model):  # one that fails has no kind, and that is the cause
                _result(each, candidates)
            raise DesignError(
                f"model {models[0].name} describes {_kind(examples[0])}, and {model.name} "
                f"{_kind(example)}. Only models of the same kind of response can be compared"
            )
    measured = []
    for model, example in zip(models, examples, strict=True):
        if isinstance(example, TimedChoice):
            measured.append(replace(model, likelihood=ChoiceAndTime(example)))
        elif isinstance(example, Density):
            measured.append(replace(model, likelihood=Continuous(example, np.empty(0))))
    for model in measured:
        _require_integral_of_one(model, candidates)
    if not measured or isinstance(measured[0].likelihood, ChoiceAndTime):
        return tuple(measured or models)
    responses = np.concatenate([_prior_responses(model, candidates) for model in measured])
    edges = np.quantile(responses, np.arange(1, BINS) / BINS)
    return tuple(
        replace(model, likelihood=Continuous(example, edges))
        for model, example in zip(measured, examples, strict=True)
        if isinstance(example, Density)
    )


def _result(model: Model, candidates: Candidates) -> Array | Distribution:
    middle = model.at(np.full((1, len(model.free)), 0.5))
    return model.result(take(candidates.columns, slice(1)), middle)


def _example(model: Model, candidates: Candidates) -> Distribution | None:
    try:
        return as_distribution(_result(model, candidates))
    except DesignError:  # it is raised again, with its line in the config, when models are checked
        return None


def _kind(example: Distribution | None) -> str:
    if isinstance(example, Density):
        return f"an angle with a period of {example.turn:g}" if example.turn else "a number"
    return "a choice" if example is None else "a choice with its time"


def _probed(model: Model, candidates: Candidates, count: int, rng: np.random.Generator) -> Array:
    """The model's distribution for some random stimuli and observers."""
    stimuli = take(candidates.columns, rng.integers(len(candidates), size=count))
    points = {p.name: rng.choice(p.values, count, p=p.weights) for p in model.free}
    return model.distribution(stimuli, points)


def _require_integral_of_one(model: Model, candidates: Candidates) -> None:
    """A lab's density that is too high would win every comparison, and one too low would lose."""
    likelihood = model.likelihood
    assert isinstance(likelihood, Measured)
    if type(likelihood.example) in (Gaussian, VonMises, Diffusion, ScipyDensity):
        return
    density = likelihood.density(_probed(model, candidates, _INTEGRALS, stream(0)))
    with np.errstate(all="ignore"):
        totals = np.ravel(density.total(_FINE_NODES))
    # The nodes may miss a very narrow peak here and there, and a span leaves out a little.
    wrong = totals[~((totals > 0.99) & (totals < 1.002))]
    if len(wrong) > len(totals) / 5:
        raise DesignError(
            f"the density of model {model.name} integrates to {np.median(wrong):.4g} over its "
            "span, and must integrate to 1, or its evidence would be wrong. Make it a density per "
            "unit of the response, such as per degree, and let its span hold every response"
        )


def _prior_responses(model: Model, candidates: Candidates) -> Array:
    likelihood = model.likelihood
    assert isinstance(likelihood, Continuous)
    rng = stream(0)
    density = likelihood.density(_probed(model, candidates, _PROBES, rng))
    if density.turn and np.ptp(density.span()[1]):
        raise DesignError(f"the period of model {model.name} varies; make it one number")
    return np.ravel(density.draw(rng))
