"""A hierarchical model of any model's parameters.

In unit coordinates, a subject's parameter in a condition is the condition's mean, plus the
subject's random effect (SD τ), plus a random effect for that subject and condition (SD ω), cut off
at the bounds. The config's prior is on the means. An SD s has a prior of 1 / √(s² + v/10), where v
is the variance of one subject's estimate, tapering off where subjects would overflow the bounds.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Array, stream
from engine.group.chains import Chains, SubjectTrials
from engine.models.model import Model

CONVERGED = 1.05  # split R̂
_WARM_UP = 200  # iterations
_FIRST_RUN = 400  # iterations, which are doubled until the chains agree
_DOUBLINGS = 4
_KEPT = 100  # iterations of each chain


@dataclass(frozen=True)
class Hierarchy:
    """Draws from the posterior, in unit coordinates. The last axis is the free parameter.

    Attributes:
        means: The population's means, (draws, conditions, free).
        spreads: The SD between subjects within a condition, (draws, free).
        individuals: The shrunken parameters of each `SubjectTrials`, (draws, individuals, free).
        r_hat: The worst split R̂ of each parameter's means and spread, (free,).
    """

    means: Array
    spreads: Array
    individuals: Array
    r_hat: Array

    def posterior_predictive(self, rng: np.random.Generator) -> Array:
        """Draw new subjects, each in a condition picked at random: (draws, free)."""
        draws, conditions, _ = self.means.shape
        means = self.means[np.arange(draws), rng.integers(conditions, size=draws)]
        return np.asarray(np.clip(rng.normal(means, self.spreads), 0, 1))


def sample_hierarchy(
    model: Model, individuals: Sequence[SubjectTrials], shared: Collection[str] = (), seed: int = 0
) -> Hierarchy:
    """Sample until the chains agree, or a limit is reached.

    Args:
        model: A model with one or more free parameters.
        individuals: The trials of two or more subjects, in each of their conditions.
        shared: The parameters that have one value in all of a subject's conditions.
        seed: Fixes the chains.
    """
    chains = Chains(model, individuals, shared, stream(seed))
    for iteration in range(_WARM_UP):
        chains.advance(adapt=1 / np.sqrt(iteration + 4))
    kept: list[tuple[Array, Array, Array]] = []
    for doubling in range(_DOUBLINGS + 1):
        kept = kept[1::2]  # each doubling of the run keeps every other draw
        while len(kept) < _KEPT:
            for _ in range(_FIRST_RUN * 2**doubling // _KEPT):
                chains.advance(adapt=0)
            kept.append(chains.snapshot())
        means, spreads, parameters = map(np.array, zip(*kept, strict=True))
        worst = np.maximum(split_r_hat(means).max(axis=0), split_r_hat(spreads))
        if worst.max() < CONVERGED:
            break
    return Hierarchy(
        np.concatenate(means), np.concatenate(spreads), np.concatenate(parameters), worst
    )


def split_r_hat(draws: Array) -> Array:
    """Compare the halves of all chains by rank (Vehtari et al. 2021). Near 1, they agree.

    Args:
        draws: (an even number of iterations, chains, ...).

    Returns:
        R̂, (...).
    """
    flat = np.concatenate(draws)
    scores = special.ndtri((flat.argsort(axis=0).argsort(axis=0) + 0.5) / len(flat))
    halves = np.concatenate(np.split(scores.reshape(draws.shape), 2), axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(axis=0, ddof=1)
    return np.asarray(np.sqrt(1 - 1 / len(halves) + between / within))
