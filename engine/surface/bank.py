"""The prior: a bank of guesses at how smooth the surface is and how steep the psychometric curve.

Each *member* of the bank is a Gaussian process for the threshold h, with a psychometric function

    P(success) = floor + span * Φ(slope * (ease - h) + shift).

*Ease* is the unit coordinate of the stimulus, bent if its scale is linear, turned so that it rises
with performance, and centred on 0. The shift puts the declared level at an ease of h. Weighing the
members by their evidence takes the place of fitting these hyperparameters.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import ndtr, ndtri

from engine.arrays import Array
from engine.surface.model import SurfaceModel

# The median of each log-normal hyperparameter, and the factor that is one SD. Thresholds and slopes
# are in terms of the tested range, so none of these depends on a study's units.
_PRIORS = {
    "slope": (13.0, 2.0),
    "size": (0.18, 1.8),  # the SD of the threshold over the other dimensions
    "detail": (1.4, 1.9),  # the order of shape from which variance falls away
    "decay": (4.0, 1.3),  # the power by which it then falls
    "bend": (4.0, 8.0),  # from near 0, which is linear, to nearly logarithmic
    "lapse": (0.02, 2.0),
    "interaction": (0.4, 2.5),  # scales a term's variance for each further dimension in it
}
# Evidence alone would smooth away a faint notch, and the band would then miss it with confidence.
_ROUGH_PRIORS = _PRIORS | {"size": (0.25, 1.3), "detail": (6.0, 1.5)}
_RELEVANCE = 2.5  # the same factor, for each dimension's share of the variance
_FALSE_ALARMS = (0.03, 3.0)  # the median and the factor, where a fit learns their rate
_MEAN_SD = 0.3
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41])
_SMALLEST = 1e-6


def spread(count: int, dimensions: int) -> Array:
    """Give points that fill the unit cube evenly, with evenly spaced values in each dimension."""
    kronecker = np.outer(np.arange(1, count + 1), np.sqrt(_PRIMES[:dimensions])) % 1
    return np.asarray((kronecker.argsort(axis=0).argsort(axis=0) + 0.5) / count)


def prior_scores(model: SurfaceModel, members: int, false_alarms: bool = False) -> Array:
    """Give an even sample of the hyperparameters as z scores, of shape (members, scores).

    With `false_alarms`, a last score sets the lower asymptote, which otherwise follows from the
    guess rate and the lapse rate.
    """
    return np.asarray(ndtri(spread(members, len(_PRIORS) + len(model.over) + false_alarms)))


@dataclass(frozen=True)
class Bank:
    """The members. Each array has a row for each, and a single column unless it says otherwise.

    Attributes:
        slope: The psychometric function's steepness.
        shift: Its z score at the threshold.
        floor: Its lower asymptote.
        span: The distance from that to the upper one.
        bend: How far a linear scale is bent toward a logarithmic one.
        sign: 1 if performance rises along the dimension, or else -1.
        terms: Which terms of the basis it keeps, of shape (members, rank).
        sds: The prior SDs of their weights, of the same shape.
        rest: The variance of the terms that it leaves out, which it treats as noise.
    """

    slope: Array
    shift: Array
    floor: Array
    span: Array
    bend: Array
    sign: Array
    terms: Array
    sds: Array
    rest: Array

    @classmethod
    def of(cls, model: SurfaceModel, scores: Array, rank: int) -> "Bank":
        """Make the members that have these z scores, each with its `rank` greatest terms."""
        priors = _ROUGH_PRIORS if model.rough else _PRIORS
        drawn = {
            name: median * factor ** scores[:, [place]]
            for place, (name, (median, factor)) in enumerate(priors.items())
        }
        relevance, false_alarms = np.hsplit(scores[:, len(_PRIORS) :], [len(model.over)])
        variances = _term_variances(model, drawn, _RELEVANCE**relevance)
        terms = np.argsort(-variances, axis=1, kind="stable")
        ordered = np.take_along_axis(variances, terms, axis=1)
        # The asymptotes must leave the level between them.
        lapse = np.minimum(drawn["lapse"], (1 - model.level) / 2)
        floor = np.maximum(model.guess, np.minimum(lapse, model.level / 2))
        if false_alarms.size:
            median, factor = _FALSE_ALARMS
            floor = np.minimum(median * factor**false_alarms, 0.8 * model.level)
        span = 1 - lapse - floor
        return cls(
            slope=drawn["slope"],
            shift=ndtri((model.level - floor) / span),
            floor=floor,
            span=span,
            bend=np.full_like(lapse, _SMALLEST) if model.along.logarithmic else drawn["bend"],
            sign=np.full_like(lapse, -1 if model.falling else 1),
            terms=terms[:, :rank],
            sds=np.sqrt(ordered[:, :rank]),
            rest=ordered[:, rank:].sum(axis=1, keepdims=True),
        )

    def __getitem__(self, members: Array | slice) -> "Bank":
        return replace(self, **{f.name: getattr(self, f.name)[members] for f in fields(self)})

    def with_terms(self, terms: Array) -> "Bank":
        """Give every member the same further terms, whose weights have a prior SD of 1."""
        each = (len(self.terms), 1)
        return replace(
            self,
            terms=np.hstack([self.terms, np.tile(terms, each)]),
            sds=np.hstack([self.sds, np.tile(np.ones(len(terms)), each)]),
        )

    def features(self, terms: Array) -> Array:
        """Turn terms of shape (terms, places) into each member's, (members, rank, places).

        They are scaled so that their weights are standard normal under the prior.
        """
        features = terms[self.terms]
        features *= self.sds[:, :, None]
        return np.asarray(features)

    def ease(self, unit: Array) -> Array:
        """Give each member's ease at some unit coordinates. It goes straight on past the ends."""
        inside = np.clip(unit, 0, 1)
        bent = np.log1p(self.bend * inside) + (unit - inside) * self.bend / (1 + self.bend * inside)
        return np.asarray(self.sign * (bent / np.log1p(self.bend) - 0.5))

    def unit(self, ease: Array) -> Array:
        """Give the unit coordinates at which each member has some eases."""
        whole = np.log1p(self.bend)
        bent = (self.sign * ease + 0.5) * whole
        inside = np.clip(bent, 0, whole)
        return np.asarray((np.expm1(inside) + (bent - inside) * np.exp(inside)) / self.bend)

    def chance(self, ease: Array, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """Give P(success) when h is normal, and its first two derivatives in the mean of h."""
        steepness = self.slope / np.sqrt(1 + self.slope**2 * variance)
        z = steepness * (ease - mean + self.shift / self.slope)
        first = -self.span / np.sqrt(2 * np.pi) * steepness * np.exp(-0.5 * np.minimum(z * z, 200))
        return self.floor + self.span * ndtr(z), first, first * z * steepness


def _term_variances(model: SurfaceModel, drawn: dict[str, Array], relevance: Array) -> Array:
    """The prior variance of each term's weight, of shape (members, terms)."""
    orders = model.basis.orders
    shares = relevance / relevance.sum(axis=1, keepdims=True)
    variances = drawn["interaction"] ** (orders > 0).sum(axis=1)
    for place, axis in enumerate(model.over):
        own = np.arange(1, orders[:, place].max() + 1)
        fineness = np.zeros_like(own) if axis.labels else own - 0.5
        spectrum = (1 + (fineness / drawn["detail"]) ** 2) ** (-drawn["decay"] / 2)
        spectrum *= shares[:, [place]] / spectrum.sum(axis=1, keepdims=True)
        variances *= np.insert(spectrum, 0, 1, axis=1)[:, orders[:, place]]
    variances *= drawn["size"] ** 2 / drawn["interaction"]
    variances[:, 0] = _MEAN_SD**2
    return np.asarray(variances)
