"""Simulated observers who follow a true model, and sit a surface track that knows nothing of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import numpy as np
from threadpoolctl import threadpool_limits
from typing_extensions import override

from engine import Candidates, Design, Model, Track
from engine.arrays import Array, Columns, derive_seed, stream
from engine.models.candidates import labelled
from engine.models.formulas import Formula, with_derived
from engine.rules.random import Random
from engine.rules.surface import Surface
from engine.surface import SurfaceModel
from experiments.config.designs import Designs
from experiments.config.lab_files import locating_lab_errors
from experiments.simulation.job import Job, ObserverTable

_PLACES = 200  # the most at which a surface is held against the truth
_POOLED = 32  # stimuli over which the truth is averaged, of dimensions that a surface leaves out
_HALVINGS = 20  # of the range, to find a true threshold
_TRACK, _RESPONSES = range(2)  # streams of random numbers


def surface_of(design: Design) -> SurfaceModel:
    """Give the surface that a design's rule maps."""
    assert isinstance(design.rule, Surface)
    return design.rule.model(design.candidates)


def places_of(design: Design) -> dict[str, Array]:
    """Give the places at which a surface is judged: its grid, or a fixed sample of that."""
    grid = Candidates(
        {k.name: design.candidates.dimensions[k.name] for k in surface_of(design).over}
    )
    return grid.at(np.sort(stream(0).choice(len(grid), min(len(grid), _PLACES), replace=False)))


@dataclass(frozen=True)
class TrueObserver:
    """One observer, whose model's parameters may be expressions over the stimulus.

    Attributes:
        model: Gives the probability of a response of 1.
        expressions: Of each of its parameters that is stated.
        derived: The study's derived values that those need.
        known: All else that they use: the condition's values, and the observer's own numbers.
    """

    model: Model
    expressions: Mapping[str, Formula]
    derived: Mapping[str, Formula]
    known: Mapping[str, object]

    def chance(self, stimuli: Columns) -> Array:
        """Give the probability of a response of 1 at stimuli that broadcast together."""
        values = with_derived({**self.known, **labelled(stimuli, self.model.labels)}, self.derived)
        parameters = {name: formula(values) for name, formula in self.expressions.items()}
        distribution = self.model.distribution({**stimuli, **parameters}, {})
        return np.asarray(self.model.likelihood.probabilities(distribution)[1])

    def thresholds(self, design: Design) -> Array:
        """Find the true threshold at each of `places_of`; NaN where the stimuli do not span it."""
        surface = surface_of(design)
        candidates = design.candidates
        places = {name: values[:, None] for name, values in places_of(design).items()}
        pooled = candidates.at(stream(0).integers(len(candidates), size=(1, _POOLED)))

        def is_above(unit: Array) -> Array:
            stimuli = pooled | places | {surface.along.name: surface.along.from_unit(unit)}
            return np.asarray(self.chance(stimuli).mean(axis=1, keepdims=True) > surface.level)

        at_start = is_above(np.zeros((1, 1)))
        unit = np.full(at_start.shape, 0.5)
        for halving in range(2, _HALVINGS + 2):
            unit += np.where(is_above(unit) == at_start, 1, -1) / 2**halving
        is_spanned = at_start != is_above(np.ones((1, 1)))
        return np.where(is_spanned, surface.along.from_unit(unit), np.nan).ravel()


@dataclass(frozen=True, eq=False)
class SurfaceJob(Job):
    """A job whose method is one surface track, or random stimuli from which that track learns.

    In its table, the surface's `places_of` stand for parameters. The `estimates` have no SD, and
    have one more entry than `estimate_at`, which is for the track's own stop.

    Attributes:
        expressions: Of the true model's parameters. They may use `parameters` and `known`.
        derived: The expressions of the study's derived values that those need.
        known: The values of the condition that is simulated.
    """

    expressions: Mapping[str, str] = field(default_factory=dict)
    derived: Mapping[str, str] = field(default_factory=dict)
    known: Mapping[str, int | float | str] = field(default_factory=dict)

    def observer(self, designs: Designs, place: int) -> TrueObserver:
        """Give one of its observers, by their place among `observers`."""
        if self.true_model in designs.config.models:
            model = designs.model(self.true_model)
        else:
            model = designs.built_in(self.true_model, dict.fromkeys(self.expressions, 1.0))
        formulas = {name: Formula(text) for name, text in self.expressions.items()}
        derived = {name: Formula(text) for name, text in self.derived.items()}
        own = {name: values[place] for name, values in self.parameters.items()}
        return TrueObserver(model, formulas, derived, {**self.known, **own})

    @override
    def work(self) -> ObserverTable:
        threadpool_limits(1)  # more threads would compete for cores, and change the rounding
        designs = self.designs.rebuild()
        with locating_lab_errors(designs.sources):
            # With no models, whose posteriors would only cost time.
            design = designs.track(self.method.tracks[0], self.method.held).varied(models=())
            observers = [self.observer(designs, place) for place in range(len(self.observers))]
            runs = [
                self._sit(design, *each) for each in zip(self.observers, observers, strict=True)
            ]
            true_values = np.array([observer.thresholds(design) for observer in observers])
        stopped_at, estimates = map(np.array, zip(*runs, strict=True))
        columns = {each.name: np.empty((len(observers), 0)) for each in fields(ObserverTable)}
        columns |= {"true_values": true_values, "stopped_at": stopped_at, "estimates": estimates}
        return ObserverTable(**columns)

    def _sit(self, design: Design, number: int, observer: TrueObserver) -> tuple[int, Array]:
        seed = derive_seed(self.seed, _TRACK, number)
        track = Track(design, seed)
        is_random = self.method.rule == "random"
        chooser = Track(design.with_rule(Random), seed) if is_random else track
        places = places_of(design)
        estimates = []
        stopped_at = 0
        for trial, draw in enumerate(stream(self.seed, _RESPONSES, number).random(self.trials), 1):
            shown = design.candidates.values(chooser.choose())
            response = int(draw < observer.chance({k: np.array([v]) for k, v in shown.items()})[0])
            track.learn(shown, response)
            if is_random:
                chooser.learn(shown, response)
            if trial in self.estimate_at:
                estimates.append(track.thresholds(labelled(places, design.candidates.labels)))
            if not stopped_at and (track.finished or trial == self.trials):
                stopped_at = trial
                at_stop = track.thresholds(labelled(places, design.candidates.labels))
        by_place = np.reshape([*estimates, at_stop], (len(estimates) + 1, 3, -1))
        return stopped_at, by_place.swapaxes(1, 2)
