"""Small array functions that the whole engine shares."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Columns = Mapping[str, Array]

# Cells evaluated at once: temporaries of this size stay in the processor's cache.
CHUNK_CELLS = 2**17
_CACHE_LINE = 64  # bytes
_LOG_TINY = -600.0


def is_geometric(numbers: ArrayLike) -> bool:
    """Say whether three or more numbers are spaced more nearly by equal ratios than equal steps."""
    values = np.unique(numbers)
    if len(values) < 3 or values[0] <= 0:
        return False
    steps = np.diff(values)
    ratios = np.diff(np.log(values))
    return bool(ratios.std() / ratios.mean() < steps.std() / steps.mean())


def log(values: Array) -> Array:
    """Give the natural logarithm, with -inf at zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def at_least(values: Array, floor: float, out: Array | None = None) -> Array:
    """Give np.maximum against a scalar, for which np.clip has a faster loop."""
    return np.asarray(np.clip(values, floor, np.inf, out=out))


def log_sum_exp(logs: Array, axis: int | None = None) -> Array:
    """Give log(sum(exp(logs))), several times faster than SciPy's on the engine's arrays."""
    peak = logs.max(axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    return np.asarray(log(exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis=axis))


def exp(logs: Array) -> Array:
    """Give the exponential, with zero in place of subnormal results, which are slow to work on."""
    values = at_least(logs, _LOG_TINY)
    np.exp(values, out=values)
    values -= np.exp(_LOG_TINY)
    return np.asarray(values)


def normalise(logs: Array, axis: int = -1) -> Array:
    """Turn log weights into probabilities along an axis. Weights that are all zero stay zero."""
    peak = logs.max(axis=axis, keepdims=True)
    weights = exp(logs - np.where(np.isfinite(peak), peak, 0.0))
    return np.asarray(weights / np.maximum(weights.sum(axis=axis, keepdims=True), 1.0))


def entropy(probabilities: Array) -> Array:
    """Give the entropy, in nats, of probabilities that sum to 1 over the first axis."""
    terms = probabilities + 1e-30
    np.log(terms, out=terms)
    terms *= probabilities
    return np.asarray(-terms.sum(axis=0))


def chunks(rows: int, cells_a_row: int) -> Iterator[slice]:
    """Split a number of rows into slices that each cover about CHUNK_CELLS cells."""
    step = max(1, CHUNK_CELLS // max(1, cells_a_row))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def aligned_zeros(shape: tuple[int, ...], kind: DTypeLike = float) -> Array:
    """Give zeros that start on a cache line, which speeds a compiled loop over them by a third."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    space = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -space.ctypes.data % _CACHE_LINE
    return space[start : start + size].view(kind).reshape(shape)


def take(columns: Columns, rows: slice | Array) -> dict[str, Array]:
    """Give the same rows of every column."""
    return {name: values[rows] for name, values in columns.items()}


def stream(seed: int, *keys: int) -> np.random.Generator:
    """Give a random generator that depends only on the seed and the keys.

    Generators with different keys are independent, so a trial's random numbers can be had again
    from its number alone, without drawing those of the trials before it.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=keys))


def derive_seed(seed: int, *keys: int) -> int:
    """Give a new seed that depends only on this seed and the keys, as `stream` does."""
    return int(stream(seed, *keys).integers(2**63))


def wrap(angles: Array | float, period: Array | float = 360.0) -> Array:
    """Bring angles into the turn that is centred on 0: from −180 up to 180, if they are degrees."""
    return np.asarray((angles + period / 2) % period - period / 2)
