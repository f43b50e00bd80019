"""The population's mean and spread, and each subject's shrunken estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import Parameter
from engine.arrays import Array
from engine.group.chains import SubjectTrials
from engine.group.differences import Cell
from engine.group.hierarchy import sample_hierarchy
from engine.inference.censoring import OpenSide, opened
from experiments.analysis.results import Results
from experiments.analysis.samples import name_of
from experiments.terminal import say

_SUMMARY = (0.5, 0.025, 0.975)


@dataclass(frozen=True)
class PopulationParameter:
    """One parameter, in its own units. The first axis of each array is median, low and high.

    They hold NaN for a cell or a result that says nothing about the parameter.

    Attributes:
        means: (3, cells). On a logarithmic grid they are geometric.
        spreads: The SD between subjects, about each mean: (3, cells).
        members: The shrunken estimate of each result that counts, (3, results).
        subjects: Whose each of those is.
        r_hat: Near 1 if the chains agree.
    """

    means: Array
    spreads: Array
    members: Array
    subjects: list[str]
    r_hat: float


@dataclass(frozen=True)
class Population:
    """The leading model's hierarchical fit."""

    cells: list[Cell]
    parameters: dict[str, PopulationParameter]

    def of(self, name: str, cells: Sequence[Cell]) -> PopulationParameter | None:
        """Give a parameter, if it was fitted, with only some of the cells."""
        if name not in self.parameters:
            return None
        found = self.parameters[name]
        columns = [self.cells.index(cell) for cell in cells]
        return replace(found, means=found.means[:, columns], spreads=found.spreads[:, columns])


def population_of(results: Results, seed: int = 0) -> Population | None:
    """Fit the hierarchical model, if some condition has two or more subjects who count."""
    layout, model, counted = results.layout, results.model, results.counted
    named = {name_of(cell): cell for cell in (layout.cell(result.sample) for result in counted)}
    if len(counted) == len(named) or not model.free:
        return None
    cells = sorted(named.values(), key=layout.place)
    say("Fitting the population.")
    parameters = _fitted(results, cells, list(range(len(counted))), seed)
    seeing = [place for place, result in enumerate(counted) if not result.at_floor]
    if len(seeing) < len(counted):
        # Bounds that are too narrow for a guesser would otherwise lend them a PSE.
        others = _fitted(results, cells, seeing, seed)
        parameters = {
            name: found if name in results.sensitivity else others[name]
            for name, found in parameters.items()
            if name in results.sensitivity or name in others
        }
    return Population(cells, parameters)


def _fitted(
    results: Results, cells: list[Cell], places: list[int], seed: int
) -> dict[str, PopulationParameter]:
    """Fit the hierarchy to the results at these places among those that count."""
    layout, model = results.layout, results.model
    chosen = [results.counted[place] for place in places]
    subjects = list(dict.fromkeys(layout.subject_of(result.sample) for result in chosen))
    used = sorted({cells.index(layout.cell(result.sample)) for result in chosen})
    if len(chosen) == len(used):
        return {}
    members = [
        SubjectTrials(
            subjects.index(layout.subject_of(result.sample)),
            used.index(cells.index(layout.cell(result.sample))),
            result.sample.data,
            result.fits[model.name].draws,
            result.fits[model.name].overdispersion,
        )
        for result in chosen
    ]
    found = sample_hierarchy(model, members, results.settings.shared, seed)
    parameters = {}
    for column, parameter in enumerate(model.free):
        means = found.means[..., column]
        mean = _summary(parameter.at(means), used, len(cells))
        spreads = found.spreads[:, column, None] * _stretch(parameter, means)
        spread = _summary(spreads, used, len(cells))
        for place in used:
            # Where no one's data give a limit, the hierarchy has only the prior's to offer.
            side = _common_side(results, parameter.name, cells[place])
            if side == "both":
                mean[:, place] = spread[:, place] = np.nan
            elif side:
                own = [r for r in chosen if layout.cell(r.sample) == cells[place]]
                low, high = np.median(
                    [r.fits[model.name].intervals[parameter.name] for r in own], axis=0
                )
                mean[1:, place] = opened(min(low, mean[1, place]), max(high, mean[2, place]), side)
        parameters[parameter.name] = PopulationParameter(
            mean,
            spread,
            _summary(parameter.at(found.individuals[..., column]), places, len(results.counted)),
            [layout.subject_of(result.sample) for result in results.counted],
            float(found.r_hat[column]),
        )
    return parameters


def _common_side(results: Results, name: str, cell: Cell) -> OpenSide:
    """The side on which every fit in a cell leaves a parameter open, if there is one."""
    roles = results.roles(results.model)
    if name in roles.rates:  # each fit says little, but together they may say enough
        return ""
    sides = {
        result.open_side(results.model.name, roles, name)
        for result in results.counted
        if results.layout.cell(result.sample) == cell
    }
    known = sides - {"both"}
    if not known:
        return "both"
    bounds_curve = name in roles.sensitivity or name in roles.location
    return known.pop() if len(known) == 1 and bounds_curve else ""


def _summary(draws: Array, columns: list[int], width: int) -> Array:
    summary = np.full((len(_SUMMARY), width), np.nan)
    summary[:, columns] = np.quantile(draws, _SUMMARY, axis=0)
    return summary


def _stretch(parameter: Parameter, unit: Array) -> Array:
    """The parameter's change for a unit of its unit coordinate."""
    low, high = np.maximum(unit - 1e-3, 0), np.minimum(unit + 1e-3, 1)
    return np.asarray((parameter.at(high) - parameter.at(low)) / (high - low))
