"""Turns a config into the engine's designs. It reads no file, so it also runs on a cluster."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine import Candidates, Design, Model, Rule
from engine.models.bins import with_likelihoods
from engine.models.formulas import model_function
from engine.models.functions import BUILT_IN, MODEL_FUNCTIONS
from engine.rules import RULES
from engine.rules.random import Random
from engine.track import check_rule
from experiments.config.lab_files import file_of, find_class, find_function, locating_lab_errors
from experiments.config.schema.models import ModelConfig, PosteriorKind
from experiments.config.schema.priors import PopulationPrior
from experiments.config.schema.study import StudyConfig
from experiments.config.schema.tracks import TrackConfig

Held = Mapping[str, int | float | str]  # the one level of each stimulus dimension that is fixed


@dataclass(frozen=True, eq=False)
class Designs:
    """A study's models and tracks, as the engine takes them.

    Attributes:
        config: The study's checked config.
        sources: The text of each of the lab's Python files, by its name in the config.
        prior: A population prior for the study's own models.
        posterior: `grid` or `particles` for every model, whatever the config says.
        balanced: The stimulus dimensions whose levels a track is given, and does not choose.
    """

    config: StudyConfig
    sources: Mapping[str, str]
    prior: PopulationPrior | None = None
    posterior: PosteriorKind | None = None
    balanced: tuple[str, ...] = ()
    _built: dict[object, Design] = field(default_factory=dict, init=False)

    @cached_property
    def overall(self) -> Design:
        """The study's own stimuli and models, apart from any track. It can weigh any trials."""
        return Design(
            self.candidates(),
            self.models(),
            Random(),
            outcomes=self.config.responses,
            balanced=self.balanced,
        )

    def track(self, name: str, held: Held | None = None) -> Design:
        """Give a track's design. Each is built once, so that its tables are shared.

        Args:
            name: The track's name in the config.
            held: Stimulus dimensions to hold at one level, in place of the track's grids.

        Raises:
            DesignError: If the track's keys do not suit its rule, or a lab's rule is unsound.
        """
        key = (name, frozenset((held or {}).items()))
        if key not in self._built:
            self._built[key] = self._build_track(self.config.tracks[name], held)
        return self._built[key]

    def model(self, name: str, track: TrackConfig | None = None) -> Model:
        """Build one of the study's models, or one of a track's, with that track's parameters."""
        return next(model for model in self.models(track) if model.name == name)

    def models(self, track: TrackConfig | None = None) -> tuple[Model, ...]:
        """Build the study's models, or a track's, each with the likelihood of what it gives."""
        names = (track.models if track else None) or self.config.models
        return with_likelihoods([self.bound(name, track) for name in names], self.candidates(track))

    def bound(self, name: str, track: TrackConfig | None = None) -> Model:
        """Match a model's arguments to the study's names, without yet calling its function."""
        config = self.config
        track_models = track.models if track else {}
        entry = (track_models or config.models)[name]
        grids = config.parameters | (track.parameters if track else {})
        parameters = [grid.build(key) for key, grid in grids.items()]
        function = self._function(entry)
        inputs = entry.inputs
        is_built_in_curve = entry.function in BUILT_IN and "x" in function.__annotations__
        if is_built_in_curve and len(config.stimuli) == 1:
            inputs = {"x": next(iter(config.stimuli))} | inputs
        elif is_built_in_curve and config.surface_along:
            inputs = {"x": config.surface_along} | inputs
        model = Model.bind(
            name,
            function,
            config.stimuli,
            parameters,
            inputs,
            config.responses,
            config.model_formulas,
        )
        particles = entry.particles if (self.posterior or entry.posterior) == "particles" else None
        model = replace(model, prior=entry.prior, particles=particles, labels=config.labels)
        if self.prior and not track_models:
            return self.prior.models[name].applied_to(model)
        return model

    def built_in(self, function: str, values: Mapping[str, float]) -> Model:
        """Make a model of a built-in function with these parameters, for a simulated observer."""
        track = TrackConfig.model_validate(
            {
                "rule": "random",
                "stop": {"trials": 1},
                "parameters": {name: {"values": [value]} for name, value in values.items()},
                "models": {function: function},
            }
        )
        return self.model(function, track)

    def candidates(self, track: TrackConfig | None = None, held: Held | None = None) -> Candidates:
        """Give the stimuli of the study, or of a track, with any dimensions held at one level."""
        labels = self.config.labels
        grids = self.config.stimuli | (track.stimuli if track else {})
        levels = {name: grid.array(labels.get(name, ())) for name, grid in grids.items()}
        for name, level in (held or {}).items():
            number = labels[name].index(str(level)) if name in labels else level
            levels[name] = np.array([number], float)
        return Candidates(levels, labels, [name for name, grid in grids.items() if grid.log])

    def free_tables(self) -> None:
        """Give up the memory of the designs' grids and tables. Any later use builds them again."""
        for design in (self.overall, *self._built.values()):
            vars(design).pop("grids", None)
        gc.collect()  # a finished track may still hold them

    def _build_track(self, track: TrackConfig, held: Held | None) -> Design:
        models = self.overall.models
        candidates = self.overall.candidates
        if track.parameters or track.models:
            models = self.models(track)
        if track.stimuli or held:
            candidates = self.candidates(track, held)
        rule_class = find_class(track.rule, self.sources, RULES, Rule)
        if rule_class is Random:  # a track could draw from more, but no analysis would follow
            candidates.require_listable(", or the rule surface, which takes more")
        with locating_lab_errors(self.sources):
            design = self.overall.varied(
                candidates=candidates,
                models=models,
                rule=track.build_rule(rule_class),
                targets=tuple(track.targets),
                stop=track.stop.build(),
                max_repeats=track.max_repeats_in_a_row,
            )
            if file_of(track.rule):
                check_rule(design)
        return design

    def _function(self, model: ModelConfig) -> Callable[..., Any]:
        if model.function:
            return find_function(model.function, self.sources, MODEL_FUNCTIONS)
        return model_function(model.formulas)
