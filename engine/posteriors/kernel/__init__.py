"""The compiled loops under every track, live or simulated. Importing this package compiles them.

A choice has two stages. The *screen* values every candidate in float32, from the points that
matter, with a bound on its error. The few candidates that could still be best are then valued in
float64. How rough the screen is therefore changes the time taken, and never the choice.

Arrays follow `engine.posteriors.table`: weights are (linear points, core points), and
P(outcome k) = offset[k, l] + scale[l] * core[k, n]. Of two outcomes, tables hold only the second.
"""

from engine.posteriors.kernel.choosing import (
    best_rows,
    contenders,
    hypothesis_weights,
    information,
    predict,
    target_information,
)
from engine.posteriors.kernel.learning import allows, effective_share, rescale, update
from engine.posteriors.kernel.screen import (
    add_gain,
    add_offsets,
    project,
    screen_entropy,
    screen_mean,
    sum_linear,
)

__all__ = [
    "add_gain",
    "add_offsets",
    "allows",
    "best_rows",
    "contenders",
    "effective_share",
    "hypothesis_weights",
    "information",
    "predict",
    "project",
    "rescale",
    "screen_entropy",
    "screen_mean",
    "sum_linear",
    "target_information",
    "update",
]
