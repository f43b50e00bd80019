"""Models of speed discrimination between Gabors of unequal contrast.

A model is a plain NumPy function. Its arguments are named after the config's stimulus dimensions
and parameters, they arrive as arrays that broadcast, and it returns P(response = 1).
"""

import numpy as np
from scipy.special import ndtr


def noise_and_bias(s1, s2, c1, c2, alpha, beta, gamma, noise_gain, slowing, c50, lapse):
    """A faint Gabor is seen less precisely (noise_gain), and as slower (slowing)."""
    faint1, faint2 = c50 / (c50 + c1), c50 / (c50 + c2)  # 1 at no contrast, toward 0 at full
    seen1, seen2 = s1 * (1 - slowing * faint1), s2 * (1 - slowing * faint2)
    variance1 = (gamma**2 + (beta * s1) ** 2) * (1 + noise_gain * faint1) ** 2
    variance2 = (gamma**2 + (beta * s2) ** 2) * (1 + noise_gain * faint2) ** 2
    z = (seen2 - seen1 - alpha) / np.sqrt(variance1 + variance2)
    return lapse + (1 - 2 * lapse) * ndtr(z)


def noise_only(s1, s2, c1, c2, alpha, beta, gamma, noise_gain, c50, lapse):
    """A faint Gabor is seen less precisely, but at its true speed."""
    return noise_and_bias(s1, s2, c1, c2, alpha, beta, gamma, noise_gain, 0, c50, lapse)
