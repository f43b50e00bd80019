"""Chooses the stimulus that should most narrow a surface's band."""

import numpy as np

from engine.arrays import Array, normalise
from engine.surface.posterior import SurfacePosterior

_ADVISERS = 4  # the members whose opinion is asked on a trial
_SHORTLIST = 8  # the places at which every level is tried
_ABOVE = 0.3  # about the most telling z score above the threshold's, before the levels are tried


def most_useful(
    posterior: SurfacePosterior, terms: Array, levels: Array, draw: float
) -> tuple[int, int]:
    """Find the trial that is expected to lower the threshold's SD most, over the whole surface.

    A trial at place k, whose chance of success is p, lowers the expected variance of the threshold
    at place r by cov(r, k)² p'² / (p (1 - p)), where p' is the derivative of p in the threshold.

    Args:
        posterior: What is known so far.
        terms: The basis at the places to choose among, of shape (terms, places). They should cover
            the surface evenly, since they also stand for the whole of it.
        levels: The unit coordinates to choose among, along the threshold's dimension.
        draw: A random number in [0, 1), which picks the members that are asked.

    Returns:
        The index of the place, and that of the level.
    """
    shares = np.cumsum(normalise(posterior.log_weights))
    members = np.searchsorted(shares[:-1], (draw + np.arange(_ADVISERS)) / _ADVISERS)
    bank = posterior.bank[members]
    features = bank.features(terms)
    reach = posterior.covariances[members] @ features
    mean = (posterior.means[members, None] @ features)[:, 0]
    variance = np.einsum("mrp,mrp->mp", features, reach) + bank.rest
    sd = np.sqrt(variance)
    # A threshold that is surely outside the tested range is worth little more work.
    worth = np.exp(-0.5 * np.minimum(np.maximum(abs(mean) - 0.5, 0) / sd, 5) ** 2) / sd
    worth_of_weights = (features * worth[:, None]) @ features.transpose(0, 2, 1)
    influence = np.einsum("mrp,mrp->mp", reach, worth_of_weights @ reach)

    def gain(ease: Array, places: Array) -> Array:
        chance, first, _ = bank.chance(ease, mean[:, places], variance[:, places])
        return np.asarray((influence[:, places] * first**2 / (chance * (1 - chance))).sum(axis=0))

    near_threshold = np.clip(mean + _ABOVE * np.sqrt(variance + bank.slope**-2), -0.5, 0.5)
    rough = gain(near_threshold, np.arange(terms.shape[1]))
    shortlist = np.argsort(-rough, kind="stable")[:_SHORTLIST]
    gains = gain(np.tile(bank.ease(levels), len(shortlist)), shortlist.repeat(len(levels)))
    place, level = divmod(int(gains.argmax()), len(levels))
    return int(shortlist[place]), level
