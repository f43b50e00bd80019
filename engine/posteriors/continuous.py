"""The posterior of a track whose responses are continuous, and the information that they bring.

The information is an integral over the response and a sum over the posterior's points. Each
stimulus has its own nodes for the integral, which follow the responses that are expected of it now.
To choose, all candidates are compared on a few points that stand for the posterior, and then ever
fewer of the best on ever more points. So a choice takes a bounded time, however large the grid.
"""

import math
from collections.abc import Sequence

import numpy as np
from typing_extensions import override

from engine.arrays import Array, entropy
from engine.models.candidates import Candidates
from engine.models.densities import Density
from engine.models.likelihoods import Response
from engine.posteriors.bells import DensityTable, Sample
from engine.posteriors.grid import GridPosterior
from engine.posteriors.joint import JointPosterior
from engine.posteriors.loading import kernel
from engine.posteriors.posterior import Posterior
from engine.posteriors.running import PriorPoints, Shown

_ROUND = 1_500_000  # densities that are worked out in one round of a choice
_LAST_ROUND = 3_000_000  # it has to tell the best from the nearly best
_GROUP_COST = 2  # the entropy of a group takes as long as this many points
_SLOWER = 10  # a density that is no bell has this many times fewer points in a round
_FEWEST_POINTS = 48
_FEWEST_GROUPS = 48
_FEWEST_IN_GROUPS = 450  # with fewer, chance differences between groups pass for information
_KEPT = 5  # one candidate in this many goes on to the next round
_FINALISTS = 9  # a round with no more candidates than this is the last
_PILOT = 24  # points of each model that place the nodes
_NODE_STEP = 1.1  # the widest, in SDs of the narrower densities
_LANES = 32  # nodes come in whole numbers of vector registers
_MOST_NODES = 256
_LEAST_DOUBT = 2e-3  # the rest of the weight, past which one group's lead is lost in rounding
_ALIKE = 1e-5  # the greatest difference between the predictions for two equivalent stimuli
_TIE = 1e-4  # relative


class ContinuousPosterior(JointPosterior):
    """Each model's posterior, for models whose likelihood is a density."""

    def __init__(
        self, priors: Sequence[PriorPoints], log_priors: Array, candidates: Candidates
    ) -> None:
        super().__init__([], log_priors, candidates)
        self.models = [prior.model for prior in priors]
        self._posteriors = list(priors)
        self._every_point = (1 + _GROUP_COST) * max(model.points for model in self.models)

    @property
    @override
    def posteriors(self) -> list[Posterior]:
        return list(self._posteriors)

    @override
    def posterior(self, model: int) -> Posterior:
        return self._posteriors[model]

    @property
    @override
    def log_evidence(self) -> list[float]:
        return [posterior.log_evidence for posterior in self._posteriors]

    @override
    def learn(self, stimulus: Shown, response: Response) -> bool:
        with np.errstate(all="ignore"):  # a wild response may overflow, or be outside the support
            learnt = [self._after(posterior, stimulus, response) for posterior in self._posteriors]
        if not np.max([posterior.peak for posterior in learnt]) > -np.inf:  # NaN too
            return False
        self._posteriors = learnt
        self._weights = None
        return True

    @override
    def information(
        self, about_model: bool, targets: tuple[str, ...], rows: Array | None = None
    ) -> Array:
        rows = np.arange(len(self._candidates)) if rows is None else np.array(rows, np.int64)
        return self._gains(about_model, targets, _MOST_NODES).of(rows, self._every_point)[0]

    @override
    def most_informative(
        self, about_model: bool, targets: tuple[str, ...], allowed: Array
    ) -> Array:
        rows = np.flatnonzero(allowed)
        stands_for = np.where(allowed, np.arange(len(allowed)), -1)
        offered = self._gains(about_model, targets, _LANES)
        while True:
            is_last = len(rows) <= _FINALISTS
            budget = _LAST_ROUND if is_last else _ROUND
            count = max(int(budget / offered.cost / len(rows)), _FEWEST_POINTS)
            gains, predictions = offered.of(rows, count)
            order = np.argsort(-gains, kind="stable")
            rows, gains, predictions = rows[order], gains[order], predictions[order]
            # Stimuli that only shift or scale the response are equivalent. One stands for the rest.
            is_new = np.ones(len(rows), bool)
            is_new[1:] = np.abs(np.diff(predictions, axis=0)).max(axis=1) > _ALIKE
            bands = (gains[0] - gains) // (10 * _TIE * abs(gains[0]) + 1e-300)
            is_new[1:] |= bands[1:] > bands[:-1]  # or small steps could add up to a large one
            firsts = np.full(len(allowed) + 1, -1)
            firsts[rows] = rows[is_new][is_new.cumsum() - 1]
            stands_for = firsts[stands_for]
            if is_last or count >= self._every_point or is_new.sum() == 1:
                best = rows[gains >= gains[0] - _TIE * abs(gains[0])]
                return np.flatnonzero(np.isin(stands_for, best))
            rows = rows[is_new][: max(len(rows) // _KEPT, _KEPT)]

    def _after(self, posterior: PriorPoints, stimulus: Shown, response: Response) -> PriorPoints:
        model = posterior.model
        columns = {name: np.array([value]) for name, value in stimulus.items()}
        if isinstance(posterior, GridPosterior) and self._candidates.find(stimulus) is not None:
            # The model was checked here. Its own arrays are far smaller than the broadcast ones.
            density = model.result(columns, posterior.points)
            if isinstance(density, Density):
                log_density = np.fmax(density.log_density(np.array(response, float)), -np.inf)
                return GridPosterior(posterior.grid, posterior.log_joint + log_density)
        return posterior.after(model.likelihood.observations(columns, np.array([response])))

    def _gains(self, about_model: bool, targets: tuple[str, ...], fewest_nodes: int) -> "_Gains":
        weights = self._model_weights()
        measured = self._models_with(targets)
        alive = np.flatnonzero(weights).tolist()
        return _Gains(
            [self._posteriors[index] for index in alive],
            weights[alive],
            about_model and len(alive) > 1,
            [targets if index in measured else () for index in alive],
            fewest_nodes,
        )


class _Gains:
    """Works out the gains that candidates offer on one trial.

    Args:
        posteriors: Of the models that still count.
        weights: Those models' probabilities.
        about_model: Whether information about which of them is true counts.
        targets: The parameters to measure, for each of them.
        fewest_nodes: For each candidate's integral.
    """

    def __init__(
        self,
        posteriors: list[PriorPoints],
        weights: Array,
        about_model: bool,
        targets: list[tuple[str, ...]],
        fewest_nodes: int,
    ) -> None:
        self._tables = [posterior.table.densities for posterior in posteriors]
        self._weights = weights
        self._about_model = about_model
        self._whole = [_Sampler(posterior, ()) for posterior in posteriors]
        self._grouped = {
            index: _Sampler(posteriors[index], names)
            for index, names in enumerate(targets)
            if names
        }
        pilots = [sampler.sample(_PILOT) for sampler in self._whole]
        self._nodes, self._widths = _nodes(self._tables, pilots, fewest_nodes)

    @property
    def cost(self) -> float:
        """The time for one candidate and one point of each model, in densities of a bell."""
        mixtures = len(self._tables) * self._about_model + len(self._grouped)
        slower = 1 if all(table.has_bells for table in self._tables) else _SLOWER
        return float(max(mixtures, 1) * slower * self._nodes.shape[1])

    def of(self, rows: Array, count: int) -> tuple[Array, Array]:
        """Give some candidates' gains, from about `count` points of each model.

        Returns:
            The gains, and all the predictions on which each rests, of shape (rows, any).
        """
        nodes = self._nodes[rows], self._widths[rows]
        gains = np.zeros(len(rows))
        predictions = []
        if self._about_model:
            for table, sampler in zip(self._tables, self._whole, strict=True):
                predictions.append(table.mix(rows, sampler.sample(count), *nodes)[0])
            by_node = np.ascontiguousarray(np.swapaxes(predictions, 1, 2))
            gains += kernel().information(self._weights, by_node)
        for index, sampler in self._grouped.items():
            sample, scale = _with_doubt(sampler.sample(count))
            prediction, left = self._tables[index].mix(rows, sample, *nodes)
            predictions.append(prediction)
            gains += self._weights[index] * scale * (entropy(prediction.T) - left)
        return gains, np.hstack(predictions or [gains[:, None]])


class _Sampler:
    """Lets a few points stand for a posterior, grouped by the values of the targets."""

    def __init__(self, posterior: PriorPoints, targets: tuple[str, ...]) -> None:
        self._members = posterior.table.neighbours(targets)
        self._weights = np.append(posterior.weights, 0)[self._members]
        self._of_groups = np.einsum("ij->i", self._weights)[None]
        self._points = posterior.weights.size

    def sample(self, count: int) -> Sample:
        groups, size = self._members.shape
        if groups > 1 and size > 1:
            count = max(count, _FEWEST_IN_GROUPS)
        if count < self._points + _GROUP_COST * groups:
            size = min(size, max(math.isqrt(count), count // groups - _GROUP_COST))
            groups = max(count // (size + _GROUP_COST), _FEWEST_GROUPS if size == 1 else 1)
        kept, shares, _ = kernel().thin(self._of_groups, np.zeros(1, np.int64), groups)
        places, within, ends = kernel().thin(self._weights, kept, size)
        weights = within * shares[kept.searchsorted(places // self._members.shape[1])]
        return Sample(self._members.take(places), weights / weights.sum(), ends)


def _with_doubt(sample: Sample) -> tuple[Sample, float]:
    """Cap one group's lead, and give the factor that makes up for it.

    Past the cap, the information is in proportion to the weight of the other groups.
    """
    groups = sample.ends.searchsorted(np.arange(len(sample.points)), "right")
    trails = groups != np.bincount(groups, sample.weights).argmax()
    doubt = float(sample.weights[trails].sum())
    if not 0 < doubt < _LEAST_DOUBT:
        return sample, float(doubt > 0)
    factors = np.where(trails, _LEAST_DOUBT / doubt, (1 - _LEAST_DOUBT) / (1 - doubt))
    return Sample(sample.points, sample.weights * factors, sample.ends), doubt / _LEAST_DOUBT


def _nodes(tables: list[DensityTable], pilots: list[Sample], fewest: int) -> tuple[Array, Array]:
    """Place each candidate's nodes, and give them with their widths, of shape (candidates, nodes).

    They are evenly spaced in u, where the response is centre + core × sinh(u), or the like on a
    circle. That is densest where the responses are, and keeps the trapezium rule's accuracy.
    """
    outlines = [t.outline(pilot.points) for t, pilot in zip(tables, pilots, strict=True)]
    centres, sds, lows, highs = np.concatenate(outlines, axis=2)
    # Every density counts, however improbable: one that would surprise has the most to tell.
    weights = np.concatenate([pilot.weights + 1 / len(pilot.weights) for pilot in pilots])
    weights = (weights / weights.sum()).astype(centres.dtype)
    narrow = (sds**-2 @ weights) ** -0.5
    if period := tables[0].period:
        centre = np.arctan2(np.sin(centres) @ weights, np.cos(centres) @ weights)
        spread = (2 - 2 * np.cos(centres - centre[:, None])) @ weights
        core = np.minimum(np.sqrt(2 * spread + 4 * narrow**2), 1)
        first, last = np.full_like(core, -np.pi), np.full_like(core, np.pi)
    else:
        centre = centres @ weights
        spread = (centres - centre[:, None]) ** 2 @ weights
        core = np.sqrt(2 * spread + 4 * narrow**2)
        first = np.arcsinh((lows.min(axis=1) - centre) / core - 1)
        last = np.arcsinh((highs.max(axis=1) - centre) / core + 1)
    needed = np.max((last - first) * np.sqrt(core**2 + 2 * spread) / (_NODE_STEP * narrow))
    if not all(table.has_bells for table in tables):
        fewest = _MOST_NODES  # it may have corners or edges
    count = _LANES * math.ceil(np.clip(needed, fewest, _MOST_NODES) / _LANES)
    centre, core, step = centre[:, None], core[:, None], (last - first)[:, None] / count
    u = first[:, None] + step * (np.arange(count, dtype=step.dtype) + 0.5)
    if period:
        cosine, sine = np.cos(u / 2), core * np.sin(u / 2)
        return centre + 2 * np.arctan2(sine, cosine), step * core / (cosine**2 + sine**2)
    return centre + core * np.sinh(u), step * core * np.cosh(u)
