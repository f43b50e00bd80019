"""Carries a track's posterior over to the next day, as its prior."""

from collections.abc import Mapping

import numpy as np

from engine import Design, Track
from experiments.config.schema.grids import NormalPrior
from experiments.config.schema.priors import PooledModel

BROAD_SHARE = 0.2  # of the config's prior, which stays mixed in so that a great change is followed


def widened_priors(track: Track, factor: float) -> dict[str, PooledModel]:
    """Give each model's posterior as independent normals, with their SDs times a factor.

    No SD starts below the grid's step at the mean, and the models' odds are flattened to match.

    Args:
        track: The track at the end of a day.
        factor: Multiplies each SD.

    Returns:
        The next day's prior for each model, by the model's name.
    """
    priors = {}
    for name, posterior in track.posteriors.items():
        normals = {}
        for parameter in posterior.model.free:
            mean = posterior.mean(parameter.name)
            grid = parameter.values
            step = float(np.interp(mean, grid, np.gradient(grid)))
            sd = factor * max(posterior.sd(parameter.name), step)
            normals[parameter.name] = NormalPrior(mean=mean, sd=sd)
        weight = max(track.model_probabilities[name] ** (1 / factor**2), 0.01)
        priors[name] = PooledModel(prior=weight, broad_share=BROAD_SHARE, parameters=normals)
    return priors


def with_priors(design: Design, priors: Mapping[str, PooledModel]) -> Design:
    """Give the design with these priors in place of its models' own."""
    if not priors:
        return design
    return design.varied(models=tuple(priors[m.name].applied_to(m) for m in design.models))
