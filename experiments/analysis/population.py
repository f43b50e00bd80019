"""The population's mean and spread, and each subject's shrunken estimate."""

from dataclasses import dataclass

import numpy as np

from engine import Parameter
from engine.arrays import Array
from engine.inference.chains import Member
from engine.inference.differences import Cell
from engine.inference.hierarchy import sample_hierarchy
from experiments.analysis.results import Results
from experiments.analysis.samples import name_of
from experiments.terminal import say

_SUMMARY = (0.5, 0.025, 0.975)


@dataclass(frozen=True)
class PopulationParameter:
    """One parameter, in its own units. The first axis of each array is median, low and high.

    Attributes:
        means: (3, cells). On a logarithmic grid they are geometric.
        spreads: The SD between subjects, about each mean: (3, cells).
        members: The shrunken estimate of each result that counts, (3, results).
        r_hat: Near 1 if the chains agree.
    """

    means: Array
    spreads: Array
    members: Array
    r_hat: float


@dataclass(frozen=True)
class Population:
    """The leading model's hierarchical fit."""

    cells: list[Cell]
    parameters: dict[str, PopulationParameter]


def population_of(results: Results, seed: int = 0) -> Population | None:
    """Fit the hierarchical model, if some condition has two or more subjects who count."""
    layout, model, counted = results.layout, results.model, results.counted
    named = {name_of(cell): cell for cell in (layout.cell(result.sample) for result in counted)}
    if len(counted) == len(named) or not model.free:
        return None
    cells = sorted(named.values(), key=layout.place)
    subjects = list(dict.fromkeys(layout.subject_of(result.sample) for result in counted))
    members = [
        Member(
            subjects.index(layout.subject_of(result.sample)),
            cells.index(layout.cell(result.sample)),
            result.sample.data,
            result.verdicts[model.name].draws,
            result.verdicts[model.name].widening,
        )
        for result in counted
    ]
    say("Fitting the population.")
    found = sample_hierarchy(model, members, results.settings.shared, seed)
    parameters = {}
    for column, parameter in enumerate(model.free):
        means = found.means[..., column]
        spreads = found.spreads[:, column, None] * _stretch(parameter, means)
        draws = parameter.at(means), spreads, parameter.at(found.members[..., column])
        summaries = (np.quantile(values, _SUMMARY, axis=0) for values in draws)
        parameters[parameter.name] = PopulationParameter(*summaries, float(found.r_hat[column]))  # type: ignore[call-arg]
    return Population(cells, parameters)


def _stretch(parameter: Parameter, unit: Array) -> Array:
    """The parameter's change for a unit of its unit coordinate."""
    low, high = np.maximum(unit - 1e-3, 0), np.minimum(unit + 1e-3, 1)
    return np.asarray((parameter.at(high) - parameter.at(low)) / (high - low))
