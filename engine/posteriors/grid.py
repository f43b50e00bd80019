"""A model's parameter grid, and the posterior on it."""

import math
from functools import cached_property, reduce

import numpy as np
from typing_extensions import override

from engine.arrays import Array, Columns, log, take
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.measured import Measured
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Parameter
from engine.posteriors.posterior import Posterior
from engine.posteriors.table import LinearFactors, PredictionTable, slabs

MAX_POINTS = 10_000_000
MAX_CELLS = 500_000_000  # grid points times candidate stimuli
MAX_DENSITY_CELLS = 50_000_000  # the same, for a response that has a density
_PROBES = 256
_EXACT = 1e-10
_NOISE = 1e-13  # a smaller offset is the regression's rounding, and must leave a zero a zero
_HOPELESS = 100.0  # log weight by which a point must trail to be dropped from a huge table
_HUGE = 3000  # distinct stimuli
_MOST_LINEAR_POINTS = 2000


class Grid:
    """Every combination of a model's parameter values.

    It finds guess and lapse rates by probing the function, so a user's model gains as much from
    `engine.posteriors.table` as a built-in one.

    Attributes:
        points: Each free parameter's values on an axis of its own, the linear ones first.
        shape: The lengths of those axes.
        size: The number of points.
    """

    def __init__(self, model: Model, candidates: Candidates) -> None:
        self.model = model
        self.candidates = candidates
        self.size = math.prod(len(parameter.values) for parameter in model.free)
        has_density = isinstance(model.likelihood, Measured)
        most_cells = MAX_DENSITY_CELLS if has_density else 2 * MAX_CELLS // model.outcomes
        if self.size > MAX_POINTS or self.size * len(candidates) > most_cells:
            raise DesignError(
                f"model {model.name} has {self.size:,} grid points for {len(candidates):,} "
                f"stimuli, too many for memory (limits: {MAX_POINTS:,} points, and {most_cells:,} "
                "points times stimuli). Set `posterior: particles` for it, or use fewer steps"
            )
        linear: list[Parameter] = []
        self._probed = LinearFactors.none(model.outcomes)
        for parameter in () if has_density else model.free:
            if factors := self._probe([*linear, parameter]):
                linear.append(parameter)
                self._probed = factors
        axes = linear + [p for p in model.free if p not in linear]
        self.points = dict(
            zip([p.name for p in axes], np.ix_(*(p.values for p in axes)), strict=True)
        )
        self.shape = tuple(len(p.values) for p in axes) or (1,)

    @cached_property
    def log_prior(self) -> Array:
        """Each point's log prior probability, in the grid's shape."""
        prior = np.zeros(self.shape)
        for share, parameters in self.model.prior_components:
            marginals = (p.weights.reshape(self.points[p.name].shape) for p in parameters)
            prior += reduce(np.multiply, marginals, np.array(share))
        return log(prior)

    @cached_property
    def table(self) -> PredictionTable:
        """The predictions. Making it tries the model everywhere, and raises at any fault."""
        factors = self._probed
        for _, slab in slabs(self.model, self.candidates, self.points):
            if factors.shape and not factors.hold_for(slab):
                factors = LinearFactors.none(self.model.outcomes)
        return PredictionTable(self.model, self.candidates, self.points, factors)

    def _probe(self, linear: list[Parameter]) -> LinearFactors | None:
        """Find how these parameters shift and scale the curve; None if they seem to do more."""
        shape = tuple(len(p.values) for p in linear)
        if math.prod(shape) > _MOST_LINEAR_POINTS:
            return None
        rng = np.random.default_rng(0)
        stimuli = take(self.candidates.columns, rng.integers(len(self.candidates), size=_PROBES))
        points = {p.name: rng.choice(p.values, _PROBES) for p in self.model.free}
        mesh = np.meshgrid(*(p.values for p in linear), indexing="ij")
        points |= {p.name: axis.reshape(-1, 1) for p, axis in zip(linear, mesh, strict=True)}
        probed = self.model.predict(stimuli, points)  # (outcomes, linear points, probes)
        mean = probed.mean(axis=2)
        centred = probed - mean[..., None]
        spread = (centred**2).sum(axis=(0, 2))
        base = int(spread.argmax())
        if spread[base] < 1e-6:
            return None
        scale = (centred * centred[:, base, None]).sum(axis=(0, 2)) / spread[base]
        if np.abs(centred - scale[:, None] * centred[:, base, None]).max() > _EXACT:
            return None
        offset = mean - scale * mean[:, base, None]
        return LinearFactors(shape, base, np.where(np.abs(offset) < _NOISE, 0, offset), scale)


class GridPosterior(Posterior):
    """A posterior on a grid.

    Args:
        grid: Its points.
        log_joint: The log of prior times likelihood, in the grid's shape; by default, the prior.
    """

    def __init__(self, grid: Grid, log_joint: Array | None = None) -> None:
        super().__init__(
            grid.model, grid.points, grid.log_prior if log_joint is None else log_joint
        )
        self.grid = grid

    @property
    def table(self) -> PredictionTable:
        """The predictions at its points."""
        return self.grid.table

    @override
    def after(self, data: Observations) -> "GridPosterior":
        if len(data) <= _HUGE:
            likelihood = self.model.log_likelihood(data, self.points)
            return GridPosterior(self.grid, self.log_joint + likelihood)
        # In shuffled data a point that trails hopelessly does not come back, and skipping such
        # points is what makes a million distinct stimuli affordable.
        log_joint = self.log_joint
        for portion in data.portions(250, np.random.default_rng(0)):
            box, points = self._crop(log_joint >= log_joint.max() - _HOPELESS)
            kept = log_joint[box] + self.model.log_likelihood(portion, points)
            log_joint = np.full(self.grid.shape, -np.inf)
            log_joint[box] = kept
        return GridPosterior(self.grid, log_joint)

    def _crop(self, wanted: Array) -> tuple[tuple[slice, ...], Columns]:
        """Give the smallest box that holds the wanted points, and the parameter values in it."""
        box = []
        points = {}
        for axis, (name, values) in enumerate(self.points.items()):
            used = np.flatnonzero(wanted.reshape(len(wanted), -1).any(axis=1))
            wanted = np.asarray(wanted.any(axis=0))
            box.append(slice(used[0], used[-1] + 1))
            points[name] = values[(slice(None),) * axis + (box[-1],)]
        return tuple(box), points
