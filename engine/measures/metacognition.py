"""Meta-d′: the d′ that would give an observer's confidence ratings (Maniscalco & Lau 2012).

The evidence is normal, with an SD of 1 and a mean of ± meta-d′ / 2. The criterion between "no" and
"yes" is the observed one, scaled by meta-d′ / d′. On each side of it, further criteria part the
ratings. The likelihood is that of the ratings, given the stimulus and the response.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import Estimate, open_side
from engine.measures.detection import CRITERION, D_PRIME, SHARES, Rates, quantiles, summary

MOST_RATINGS = 12  # a finer scale is cut into bins
BINS = 6
RANGE = 5.0  # meta-d′ is sought this far from 0, or 2 beyond d′ if that is further
_STEPS = 25
_FINE_STEPS = 2001
_NEGLIGIBLE = 14.0  # a fall in log likelihood
_RULED_OUT = 1.92  # the same, at the end of a 95% interval
_TINY = 1e-100
_SIGNS = np.array([-1.0, 1.0])  # of the signal's absence and presence, and of "no" and "yes"


@dataclass(frozen=True)
class MetaFit:
    """One set of trials' sensitivity, and how well their ratings tell right from wrong.

    Attributes:
        d_prime: The sensitivity of the choices.
        meta_d_prime: That of the ratings. It is None if they cannot show it.
        m_ratio: The second over the first; censored on both sides if d′ could be 0.
        relative_criterion: The criterion over d′.
    """

    d_prime: Estimate
    meta_d_prime: Estimate | None = None
    m_ratio: Estimate | None = None
    relative_criterion: float = 0.0


def rating_counts(
    signal: Array, response: Array, confidence: Array, weights: Array, scale: Array
) -> Array:
    """Count trials by signal, response and rating, into an array of shape (2, 2, ratings).

    Args:
        signal: 0 or 1 for each row.
        response: Likewise.
        confidence: Any numbers, of which a higher one is surer.
        weights: How many trials each row stands for.
        scale: The ratings that there are, ascending. If they are more than `MOST_RATINGS`, these
            trials are cut into `BINS` bins of about the same size.
    """
    if len(scale) > MOST_RATINGS:
        _, places = np.unique(confidence, return_inverse=True)
        each = np.bincount(places, weights)
        middles = (each.cumsum() - each / 2) / each.sum()  # so that equal ratings stay together
        ratings, size = np.minimum(middles * BINS, BINS - 1).astype(int)[places], BINS
    else:
        ratings, size = np.searchsorted(scale, confidence), len(scale)
    cells = (2 * signal + response).astype(int) * size + ratings
    return np.bincount(cells, weights, 4 * size).reshape(2, 2, size)


def fit_meta_d(counts: Array, padding: float = 0.0) -> MetaFit:
    """Estimate d′, meta-d′ and their ratio.

    Meta-d′ has a uniform prior, and the criteria of the ratings are at their best for each of its
    values. Empty cells need no correction: a rating that was never given has no criterion.

    Args:
        counts: As `rating_counts` gives them, with some trials of both signals.
        padding: What is added to every cell.
    """
    rates = Rates(counts.sum(axis=2), padding * counts.shape[2])
    d_prime, criterion = rates.estimate(D_PRIME), rates.estimate(CRITERION)
    is_finite = np.isfinite(rates.observed).all()
    d, c = (e.maximum_likelihood if is_finite else e.estimate for e in (d_prime, criterion))
    if abs(d) < 1e-9 or not any(_is_telling(counts[:, response]) for response in (0, 1)):
        return MetaFit(d_prime)
    reach = max(RANGE, abs(d) + 2)
    values, profile = _profile(counts + padding, c / d, reach)
    side = open_side(
        below=values[0] == -reach and profile[0] > -_RULED_OUT,
        above=values[-1] == reach and profile[-1] > -_RULED_OUT,
    )
    weights = np.exp(profile)
    cumulative = (weights.cumsum() - weights / 2) / weights.sum()
    peak = int(profile.argmax())
    best = float(values[peak]) if is_finite and 0 < peak < len(values) - 1 else np.nan
    median, low, high = np.interp([0.5, 0.025, 0.975], cumulative, values).tolist()
    meta = Estimate(median, low, high, best, side)
    # The ratings' likelihood is conditional on the choices, so the two posteriors are independent.
    ratios = np.divide.outer(
        np.interp(SHARES, cumulative, values), quantiles(rates.posterior(D_PRIME), SHARES)
    )
    median, low, high = summary(ratios.ravel())
    could_be_zero = d_prime.low <= 0 <= d_prime.high
    below, above = side in ("below", "both"), side in ("above", "both")
    if d < 0:
        below, above = above, below
    if not is_finite:  # d′ may be any size, and the ratio as near to 0 as it likes
        below, above = below or median > 0, above or median < 0
    side = "both" if could_be_zero or d_prime.censored == "both" else open_side(below, above)
    return MetaFit(d_prime, meta, Estimate(median, low, high, best / d, side), c / d)


def observed_roc(counts: Array) -> Array:
    """Give the type-2 ROC of some `rating_counts`, for each response.

    Returns:
        The shares of wrong and of right responses whose rating was above each but the highest, of
        shape (response, wrong or right, ratings − 1). They are NaN if there were no such responses.
    """
    by_truth = np.array([counts[::-1, 0], counts[:, 1]])
    above = by_truth[..., ::-1].cumsum(axis=2)[..., ::-1]
    with np.errstate(invalid="ignore"):
        return np.asarray(above[..., 1:] / above[..., :1])


def model_roc(meta_d_prime: float, relative_criterion: float, false_alarms: Array) -> Array:
    """Give the model's type-2 hit rates at some false-alarm rates, of shape (response, rates)."""
    wrong, right = (
        meta_d_prime * (sign / 2 - _SIGNS[:, None] * relative_criterion) for sign in _SIGNS
    )
    with np.errstate(divide="ignore"):
        criteria = wrong - special.ndtri_exp(np.log(false_alarms) + special.log_ndtr(wrong))
    return np.asarray(np.exp(special.log_ndtr(right - criteria) - special.log_ndtr(right)))


def _is_telling(counts: Array) -> bool:
    """Whether one response, (signals, ratings), was right and wrong, and had several ratings."""
    return bool(counts.any(axis=1).all() and counts.any(axis=0).sum() > 1)


def _profile(counts: Array, relative_criterion: float, reach: float) -> tuple[Array, Array]:
    """Give a fine grid of meta-d′ over all that is plausible, and its log likelihood up to 0."""
    low, high = -reach, reach
    while True:
        values = np.linspace(low, high, _STEPS)
        profile = np.zeros(_STEPS)
        for response, sign in enumerate(_SIGNS):
            own = counts[:, response]
            if _is_telling(own):
                means = sign * values[:, None] * (_SIGNS / 2 - relative_criterion)
                profile += _best_log_likelihood(own[:, own.any(axis=0)], means)
        plausible = np.flatnonzero(profile > profile.max() - _NEGLIGIBLE)
        first, last = max(plausible[0] - 1, 0), min(plausible[-1] + 1, _STEPS - 1)
        low, high = values[first], values[last]
        if last - first >= _STEPS // 3:
            break
    fine = np.linspace(low, high, _FINE_STEPS)
    kept = slice(first, last + 1)
    smooth = scipy.interpolate.CubicSpline(values[kept], profile[kept])(fine)
    return fine, smooth - smooth.max()


def _best_log_likelihood(counts: Array, means: Array) -> Array:
    """Fit the criteria of one response's ratings by Newton's method, at many points at once.

    The log likelihood is concave in the criteria (Pratt 1981), so there is one peak.

    Args:
        counts: Of shape (signals, ratings), with no rating empty.
        means: The evidence's, measured outward from the criterion of the choice: (points, signals).
    """
    means = means[..., None]
    log_shares = special.log_ndtr(means)  # of the evidence that gives this response
    above = counts.sum(axis=0)[:0:-1].cumsum()[::-1] / counts.sum()
    each = means - special.ndtri_exp(np.log(above) + log_shares)
    criteria = (each * counts.sum(axis=1, keepdims=True)).sum(axis=1) / counts.sum()
    points, size = criteria.shape
    places = np.arange(size)
    tails = np.zeros((points, 2, size + 2))
    tails[..., 0] = 1
    edges = np.zeros((points, size + 1))
    hessian = np.zeros((points, size, size))
    best = np.full(points, -np.inf)
    for _ in range(40):
        z = means - criteria[:, None]
        tails[..., 1:-1] = np.exp(special.log_ndtr(z) - log_shares)
        chances = np.maximum(tails[..., :-1] - tails[..., 1:], _TINY)
        now = (counts * np.log(chances)).sum(axis=(1, 2))
        best = np.fmax(best, now)
        density = np.exp(-z * z / 2 - log_shares) / np.sqrt(2 * np.pi)
        first, second = counts / chances, counts / chances**2
        slopes = density * (first[..., :-1] - first[..., 1:])
        own = z * slopes - density**2 * (second[..., :-1] + second[..., 1:])
        shared = (density[..., :-1] * density[..., 1:] * second[..., 1:-1]).sum(axis=1)
        hessian[:, places, places] = -np.abs(own.sum(axis=1)) * (1 + 1e-9) - _TINY
        hessian[:, places[1:], places[:-1]] = hessian[:, places[:-1], places[1:]] = shared
        gradient = slopes.sum(axis=1)
        step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
        gain = np.abs((gradient * step).sum(axis=1))
        if not (gain > 1e-4)[best + 10 * gain > best.max() - 3 * _NEGLIGIBLE].any():
            break
        # A step is cut short where it would take one criterion past another.
        edges[:, 1:] = criteria
        gaps = edges[:, 1:] - edges[:, :-1]
        edges[:, 1:] = step
        closing = ((edges[:, :-1] - edges[:, 1:]) / np.maximum(gaps, _TINY)).max(axis=1)
        length = np.maximum(np.maximum(closing / 0.8, np.abs(step).max(axis=1)), 1)
        criteria = criteria + step / length[:, None]
    return best
