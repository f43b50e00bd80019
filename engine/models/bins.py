"""Finds what kind of response some models describe, and cuts a continuous one into bins.

The bins serve whatever counts outcomes. Tracks do not use them: see `engine.posteriors.continuous`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Array, stream, take
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.densities import Density, Distribution, as_distribution
from engine.models.diffusion import TimedChoice
from engine.models.measured import ChoiceAndTime, Continuous
from engine.models.model import Model

BINS = 24
_PROBES = 1000  # stimuli and observers, of each model


def with_likelihoods(models: Sequence[Model], candidates: Candidates) -> tuple[Model, ...]:
    """Give each model the likelihood of whatever its function returns.

    Args:
        models: Just bound, and so with the likelihood of a choice.
        candidates: The stimuli at which to try them.

    Returns:
        The models. If responses are continuous they share their bins, each of which is about as
        probable as the others before any trial.

    Raises:
        DesignError: If the models describe different kinds of response.
    """
    examples = [_example(model, candidates) for model in models]
    for model, example in zip(models, examples, strict=True):
        if _kind(example) != _kind(examples[0]):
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
    if not measured or isinstance(measured[0].likelihood, ChoiceAndTime):
        return tuple(measured or models)
    responses = np.concatenate([_prior_responses(model, candidates) for model in measured])
    edges = np.quantile(responses, np.arange(1, BINS) / BINS)
    return tuple(
        replace(model, likelihood=Continuous(example, edges))
        for model, example in zip(measured, examples, strict=True)
        if isinstance(example, Density)
    )


def _example(model: Model, candidates: Candidates) -> Distribution | None:
    middle = model.at(np.full((1, len(model.free)), 0.5))
    try:
        return as_distribution(model.result(take(candidates.columns, slice(1)), middle))
    except DesignError:  # it is raised again, with its line in the config, when models are checked
        return None


def _kind(example: Distribution | None) -> str:
    if isinstance(example, Density):
        return f"an angle with a period of {example.turn:g}" if example.turn else "a number"
    return "a choice" if example is None else "a choice with its time"


def _prior_responses(model: Model, candidates: Candidates) -> Array:
    likelihood = model.likelihood
    assert isinstance(likelihood, Continuous)
    rng = stream(0)
    stimuli = take(candidates.columns, rng.integers(len(candidates), size=_PROBES))
    points = {p.name: rng.choice(p.values, _PROBES, p=p.weights) for p in model.free}
    density = likelihood.density(model.distribution(stimuli, points))
    if density.turn and np.ptp(density.span()[1]):
        raise DesignError(f"the period of model {model.name} varies; make it one number")
    return np.ravel(density.draw(rng))
