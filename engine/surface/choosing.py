"""Chooses the stimulus that should most narrow a surface's band."""

import numpy as np

from engine.arrays import Array, normalise
from engine.surface.posterior import SurfacePosterior

_ADVISERS = 8  # the members, drawn by their weights, that stand for the posterior on a trial
_SHORTLIST = 4  # the places at which every level is tried
_ABOVE = 0.3  # about the most telling z score above the threshold's, before the levels are tried


def most_useful(
    posterior: SurfacePosterior, terms: Array, levels: Array, draw: float
) -> tuple[int, int]:
    """Find the trial that is expected to lower the threshold's SD most, over the whole surface.

    An answer y, whose chance of being 1 is p, lowers the expected variance of a threshold h by
    cov(h, y)² / (p (1 - p)). That covariance has a part within each member, and a part between
    members. The second is what makes it worth while to measure the slope, where the threshold
    depends on it.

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

    # Members bend the scale differently, so they are compared in unit coordinates.
    centre = bank.unit(mean)
    stretch = (bank.unit(mean + 1e-6) - centre) / 1e-6
    apart = centre - centre.mean(axis=0)
    sd = np.sqrt((stretch**2 * variance + apart**2).mean(axis=0))
    # A threshold that is surely outside the tested range is worth little more work.
    beyond = np.maximum(abs(centre.mean(axis=0) - 0.5) - 0.5, 0) / sd
    worth = np.exp(-0.5 * np.minimum(beyond, 5) ** 2) / sd

    # The shortlist goes by the part within members, at a level near each member's threshold.
    weighted = (features * (worth * stretch**2)[:, None]) @ features.transpose(0, 2, 1)
    influence = np.einsum("mrp,mrp->mp", reach, weighted @ reach)
    near = np.clip(mean + _ABOVE * np.sqrt(variance + bank.slope**-2), -0.5, 0.5)
    chance, first, _ = bank.chance(near, mean, variance)
    rough = (influence * first**2 / (chance * (1 - chance))).sum(axis=0)
    shortlist = np.argsort(-rough, kind="stable")[:_SHORTLIST]

    places = shortlist.repeat(len(levels))
    eases = np.tile(bank.ease(levels), len(shortlist))
    chance, first, _ = bank.chance(eases, mean[:, places], variance[:, places])
    with_shortlist = reach[:, :, shortlist].transpose(0, 2, 1) @ features * stretch[:, None]
    firsts = first.reshape(len(members), len(shortlist), len(levels))
    within = firsts.transpose(1, 2, 0) @ with_shortlist.transpose(1, 0, 2)
    covariance = within.reshape(len(places), -1) + chance.T @ apart
    chance = chance.mean(axis=0)
    gains = covariance**2 @ worth / (chance * (1 - chance))
    place, level = divmod(int(gains.argmax()), len(levels))
    return int(shortlist[place]), level
