"""The compiled loops under every track, live or simulated. Importing this package compiles them.

To choose a stimulus, every candidate's gain is *estimated* in float32, from the points that matter,
with a bound on its error. Where the bounds cannot vouch that a candidate is within 0.1% of the
best, the few that could be best have their *exact* gains worked out in float64.

Arrays follow `engine.posteriors.table`: weights are (linear points, core points), and
P(outcome k) = offset[k, l] + scale[l] * core[k, n]. Of two outcomes, tables hold only the second.
"""

from engine.posteriors.kernel.choosing import (
    best,
    contenders,
    hypothesis_weights,
    information,
    predict,
    target_information,
)
from engine.posteriors.kernel.estimating import (
    add_gain,
    entropy_given,
    estimate,
    estimate_compressed,
    mix_linear,
    sum_linear,
    weighted_mean,
)
from engine.posteriors.kernel.learning import allows, effective_share, rescale, update
from engine.posteriors.kernel.mixing import mix_bells, thin

__all__ = [
    "add_gain",
    "allows",
    "best",
    "contenders",
    "effective_share",
    "entropy_given",
    "estimate",
    "estimate_compressed",
    "hypothesis_weights",
    "information",
    "mix_bells",
    "mix_linear",
    "predict",
    "rescale",
    "sum_linear",
    "target_information",
    "thin",
    "update",
    "weighted_mean",
]
