"""The rule that maps a threshold over the other stimulus dimensions, with no parametric model."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from typing_extensions import Self, override

from engine.arrays import Array, Columns, stream
from engine.errors import DesignError, TrackKeyError
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.rules.rule import Rule, TrackState
from engine.stopping import band_ratio, band_width
from engine.surface import Axis, SurfaceModel, SurfacePosterior, Thresholds
from engine.surface.bank import spread
from engine.surface.choosing import most_useful

_PLACES = 128  # the most combinations of the other dimensions that are weighed on a trial
_SAMPLES = 8  # if there are more, each trial weighs one of this many even samples of them
_STREAM = 2  # the first key of this rule's random streams


class Surface(Rule):
    """Shows the stimulus that should most narrow the band of a threshold surface.

    A response of 1 is a success.

    Attributes:
        posterior: The `SurfacePosterior` of its track's trials, once the track has begun.
    """

    lists_candidates = False
    estimate_name = "surface threshold"

    along: str
    """The dimension on which the threshold lies, such as contrast."""
    guess: float
    """The probability of a response of 1 by chance: 0.5 for two choices, and 0 for yes or no."""
    level: float = 0.75
    """The probability of a response of 1 that defines the threshold."""
    over: list[str] | None = None
    """The dimensions on which the threshold depends. By default, all the others that vary. Any
    that are left out are drawn at random, and their trials are pooled."""
    falling: bool = False
    """Responses of 1 become rarer as `along` rises, as they do with noise."""

    def model(self, candidates: Candidates) -> SurfaceModel:
        """Give the surface that its keys declare over a track's stimuli.

        Raises:
            TrackKeyError: If a key does not suit the stimuli.
        """
        varied = _varied(candidates)
        over = [name for name in varied if name != self.along] if self.over is None else self.over
        for key, names in (("along", [self.along]), ("over", over)):
            for name in names:
                if name not in varied:
                    known = ", ".join(varied) or "one that has"
                    problem = f"{name} is not a dimension with several values; use {known}"
                    raise TrackKeyError(key, problem)
        axes = tuple(Axis.of(candidates, name) for name in over)
        along = Axis.of(candidates, self.along)
        return SurfaceModel(along, axes, self.guess, self.level, self.falling)

    @override
    def check(
        self, candidates: Candidates, models: Sequence[Model], targets: tuple[str, ...]
    ) -> None:
        self.model(candidates)

    @override
    def begin(self, state: TrackState) -> None:
        model = self.model(state.candidates)
        self.posterior = SurfacePosterior(model)
        self._levels = model.along.to_unit(state.candidates.dimensions[self.along])
        grids = {axis.name: state.candidates.dimensions[axis.name] for axis in model.over}
        sizes = [len(grid) for grid in grids.values()]
        if math.prod(sizes) <= _PLACES:
            samples = [np.array(list(np.ndindex(*sizes)), int)]
        else:
            samples = np.split(
                (spread(_SAMPLES * _PLACES, len(sizes)) * sizes).astype(int), _SAMPLES
            )
        self._samples: list[tuple[Columns, Array]] = []
        for places in samples:
            contexts = {name: grid[places[:, i]] for i, (name, grid) in enumerate(grids.items())}
            self._samples.append((contexts, model.basis.at(contexts, len(places))))
        self._contexts = self._samples[0][0]

    @override
    def choose(self, state: TrackState) -> int:
        # Not `state.draw`: a script's observer with the track's seed would draw the same numbers,
        # and its answers would then depend on which place was chosen.
        rng = stream(state.seed, _STREAM, len(state.history))
        contexts, terms = self._samples[rng.integers(len(self._samples))]
        if given := state.given.keys() & contexts.keys():
            count = terms.shape[1]
            contexts = {**contexts, **{name: np.full(count, state.given[name]) for name in given}}
            terms = self.posterior.model.basis.at(contexts, count)
        place, level = most_useful(self.posterior, terms, self._levels, rng.random())
        candidates = state.candidates
        stimulus = candidates.values(int(rng.integers(len(candidates)))) | state.given
        stimulus |= {name: values[place] for name, values in contexts.items()}
        row = candidates.find(stimulus | {self.along: candidates.dimensions[self.along][level]})
        assert row is not None  # the candidates are every combination
        return row

    @override
    def learn(self, state: TrackState, stimulus: dict[str, float], response: int) -> None:
        self.posterior.learn(stimulus, response == 1)

    @override
    def thresholds(self, contexts: Columns) -> Thresholds:
        if self.along in contexts:
            raise DesignError(f"the thresholds are values of {self.along}; leave it out")
        return self.posterior.thresholds(contexts)

    @override
    def band(self) -> tuple[Array, Array]:
        _, low, high = self.posterior.thresholds(self._contexts)
        return low, high

    @override
    def result(self) -> dict[str, Any]:
        estimate, low, high = self.posterior.thresholds(self._contexts)
        result: dict[str, Any] = {}
        if self._contexts:
            result["threshold_range"] = [float(estimate.min()), float(estimate.max())]
        else:
            result["surface_threshold"] = float(estimate)
            result["surface_threshold_95"] = [float(low), float(high)]
        along = self.posterior.model.along
        if along.logarithmic:
            result["band_ratio"] = band_ratio(low, high)
        else:
            result["band_width"] = band_width(low, high)
        sides = along.side(estimate)
        for name, side in (("share_below_range", -1), ("share_above_range", 1)):
            if (sides == side).any():
                result[name] = float(np.mean(sides == side))
        return result

    @override
    def describe(self, candidates: Candidates) -> str:
        return "chosen adaptively to narrow the credible band of a threshold surface"

    @override
    def details(self, candidates: Candidates, words: Callable[[str], str] = str) -> list[str]:
        sentences = [
            f"The threshold was the {words(self.along)} at which the probability of a success was "
            f"{self.level:g}, on a cumulative normal with a guess rate of {self.guess:g} whose "
            "slope and lapse rate were estimated."
        ]
        if self.falling:
            sentences.append(f"Successes were taken to become rarer as {words(self.along)} rose.")
        over = [axis.name for axis in self.model(candidates).over]
        if over:
            names = _listed([words(name) for name in over])
            sentences.append(
                f"The threshold's prior was a mixture of Gaussian processes over {names}."
            )
        if pooled := [name for name in _varied(candidates) if name not in (self.along, *over)]:
            names = _listed([words(name) for name in pooled])
            sentences.append(f"Trials were pooled over {names}, which the rule did not choose.")
        return sentences

    @classmethod
    @override
    def suited_to(cls, candidates: Candidates, models: Sequence[Model]) -> Self:
        raise DesignError("the rule surface needs along and guess; give them on one of the tracks")


def _varied(candidates: Candidates) -> list[str]:
    return [name for name, values in candidates.dimensions.items() if np.ptp(values) > 0]


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
