"""Carries a track's posterior over to the next day, as its prior."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from engine import Design, Normal, Track
from engine.models.model import Population
from experiments.config.design import PooledModel
from experiments.config.grids import NormalPrior

BROAD_SHARE = 0.2  # of the config's prior, which stays mixed in so that a great change is followed


def widened(track: Track, factor: float) -> dict[str, PooledModel]:
    """Give each model's posterior as independent normals, with their SDs times a factor.

    No SD starts below the grid's step at the mean, and the models' odds are flattened to match.
    """
    found = {}
    for name, posterior in track.posteriors.items():
        normals = {}
        for parameter in posterior.model.free:
            mean, grid = posterior.mean(parameter.name), parameter.values
            step = float(np.interp(mean, grid, np.gradient(grid)))
            normals[parameter.name] = NormalPrior(
                mean=mean, sd=factor * max(posterior.sd(parameter.name), step)
            )
        weight = max(track.model_probabilities[name] ** (1 / factor**2), 0.01)
        found[name] = PooledModel(prior=weight, broad_share=BROAD_SHARE, parameters=normals)
    return found


def with_priors(design: Design, priors: Mapping[str, PooledModel]) -> Design:
    """Give the design with these priors in place of its models' own."""
    if not priors:
        return design
    models = []
    for model in design.models:
        own = priors[model.name]
        normals = {name: Normal(normal.mean, normal.sd) for name, normal in own.parameters.items()}
        models.append(
            replace(model, prior=own.prior, population=Population(normals, own.broad_share))
        )
    return design.varied(models=tuple(models))
