"""A simulated subject's estimates, made by the code that makes a real subject's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from engine import Observations
from engine.arrays import Array
from engine.inference.censoring import OpenSide
from experiments.analysis.observer_fit import ObserverJob
from experiments.analysis.splitting import Sample
from experiments.config.designs import Designs
from experiments.tables.tidy import Trials

OPEN_SIDES: tuple[OpenSide, ...] = get_args(OpenSide)
# The analysis reads only the keys from a sample's rows, and a model observer presses none.
_NONE = np.empty(0)
_NO_ROWS = Trials({}, {}, _NONE, _NONE, _NONE, _NONE, _NONE, {}, _NONE, _NONE)


def with_one_model(designs: Designs, name: str) -> Designs:
    """Give the designs with no other model than this, which is all that need be fitted."""
    config = designs.config.model_copy(update={"models": {name: designs.config.models[name]}})
    return replace(designs, config=config)


def subject_estimates(
    designs: Designs, cells: Sequence[Observations], shared: Sequence[str], trusted: bool
) -> Array:
    """Fit one subject's cells, check their answers, and censor, as `analyze` does.

    Args:
        designs: With one model.
        cells: The trials of each.
        shared: The parameters that have one value in all of them.
        trusted: Whether the subject counts whatever their answers are like.

    Returns:
        An array (cells, free parameters, [median, low, high, place among `OPEN_SIDES`]), with NaN
        for a cell that the analysis would leave out. A rate is as group results take it.
    """
    (model,) = designs.overall.models
    samples = [Sample("", {}, data, _NO_ROWS, {}) for data in cells]
    job = ObserverJob(designs, samples, 0, None, shared, trusted, failed_easy=False, excluded="")
    table = np.full((len(cells), len(model.free), 4), np.nan)
    for cell, result in enumerate(job()):
        for column, parameter in enumerate(() if result.left_out else model.free):
            found = result.fits[model.name].estimates[parameter.name]
            if parameter.name in (unshrunk := result.unshrunk.get(model.name, {})):
                found = found._replace(estimate=unshrunk[parameter.name])
            table[cell, column] = *found[:3], OPEN_SIDES.index(found.censored)
    return table
