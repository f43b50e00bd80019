"""One step of optic flow in a disc, which leaves the density of the dots even.

Flow that expands thins the dots out, and flow that contracts crowds them. So a dot that expansion
carries over the rim comes back where the thinning is, and contraction is the same run backward.
"""

import numpy as np

from stimuli.geometry import Array


def flowed(
    positions: Array, steps: Array, radius: float, is_graded: bool, rng: np.random.Generator
) -> Array:
    """Move each dot along a spiral of its own, and replace those that even density requires.

    Others are replaced at random, so that each dot has the same chance of it whichever way it goes.

    Args:
        positions: Each dot's place from the disc's centre, as x + iy.
        steps: Each dot's step. Its real part is outward, and its imaginary part anticlockwise.
        radius: The disc's, which is longer than any step.
        is_graded: Whether those are the steps at the rim, and shrink in proportion toward the
            centre. Otherwise they are as long everywhere.
        rng: The only source of random numbers.

    Returns:
        The new positions.
    """
    # All lengths are in radii. A share of the disc's area is then the square of a length.
    before = np.maximum(abs(positions) / radius, 1e-12)
    steps = steps / radius
    is_inward = steps.real < 0
    fate, place, bearing, luck = rng.random((4, len(before)))
    if is_graded:
        after = before * np.exp(steps.real)
        turns = steps.imag
        lost = -np.expm1(-2 * abs(steps.real))  # the share of such dots that must be replaced
        most_lost = -np.expm1(-2 * abs(steps))
        is_crowded_out = fate < lost
        thinned = np.sqrt(place)
    else:
        radial = np.clip(abs(steps.real), 1e-12, 1)
        after = np.maximum(before + steps.real, 1e-12)
        # The turn that makes the straight line from start to end as long as the step.
        turns = 2 * np.arcsin(np.clip(steps.imag / (2 * np.sqrt(before * after)), -1, 1))
        lost = radial * (2 - radial)
        most_lost = 1 - (1 - np.minimum(abs(steps), 1)) ** 2
        # A ring at r gains or loses dots in proportion to min(r, radial).
        is_crowded_out = fate * before < radial
        area = place * lost
        thinned = np.where(area < radial**2, np.sqrt(area), (area / radial + radial) / 2)
    must_go = np.where(is_inward, is_crowded_out, after > 1)
    may_go = luck * (1 - lost) < most_lost - lost
    entering = np.sqrt(1 - place * lost)
    radii = np.where(may_go, np.sqrt(place), after)
    radii = np.where(must_go, np.where(is_inward, entering, thinned), radii)
    angles = np.where(must_go | may_go, 2 * np.pi * bearing, np.angle(positions) + turns)
    return np.asarray(radius * radii * np.exp(1j * angles))
