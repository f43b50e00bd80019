"""Turns a config into the engine's designs. It reads no file, so it also runs on a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from engine import Candidates, Design, Model, Normal, Parameter, Stop
from engine.arrays import Array
from engine.models.formulas import model_function
from engine.models.functions import BUILT_IN
from engine.models.model import Population
from experiments.config.design import DesignConfig, PopulationPrior
from experiments.config.lab_files import find_function
from experiments.config.models import ModelConfig, PosteriorKind
from experiments.config.tracks import TrackConfig


@dataclass(frozen=True, eq=False)
class Designs:
    config: DesignConfig
    sources: Mapping[str, str]  # the text of each of the lab's files
    prior: PopulationPrior | None = None
    posterior: PosteriorKind | None = None  # for every model, whatever the config says
    _built: dict[str, Design] = field(default_factory=dict, init=False)

    @cached_property
    def rivals(self) -> Design:
        """The study's own models, for weighing any trials."""
        models = tuple(self.model(name) for name in self.config.models)
        return Design(self._candidates(None), models, "random")

    def track(self, name: str) -> Design:
        if name not in self._built:
            track = self.config.tracks[name]
            rules: dict[str, Any] = {
                "rule": track.rule,
                "targets": tuple(track.targets),
                "stop": Stop(track.stop.trials, track.stop.bayes_factor, track.stop.posterior_sd),
                "max_repeats": track.max_repeats_in_a_row,
            }
            if track.stimuli or track.parameters or track.models:
                models = tuple(self.model(key, track) for key in track.models or self.config.models)
                self._built[name] = Design(self._candidates(track), models, **rules)
            else:
                self._built[name] = self.rivals.varied(**rules)
        return self._built[name]

    def model(self, name: str, track: TrackConfig | None = None) -> Model:
        config = self.config
        own = track.models if track else {}
        entry = (own or config.models)[name]
        grids = config.parameters | (track.parameters if track else {})
        parameters: list[Parameter] = [grid.build(key) for key, grid in grids.items()]
        function, inputs = self._function(entry), entry.inputs
        built_in_curve = entry.function in BUILT_IN and "x" in function.__annotations__
        if built_in_curve and len(config.stimuli) == 1:
            inputs = {"x": next(iter(config.stimuli))} | inputs
        model = Model.bind(
            name, function, config.stimuli, parameters, inputs, config.responses, config.formulas
        )
        particles = entry.particles if (self.posterior or entry.posterior) == "particles" else None
        model = replace(model, prior=entry.prior, particles=particles, labels=config.labels)
        if self.prior is None or own:
            return model
        pooled = self.prior.models[name]
        learnt = {key: Normal(normal.mean, normal.sd) for key, normal in pooled.parameters.items()}
        return replace(model, prior=pooled.prior, population=Population(learnt, pooled.broad_share))

    def _candidates(self, track: TrackConfig | None) -> Candidates:
        grids, labels = self.config.stimuli | (track.stimuli if track else {}), self.config.labels
        return Candidates({k: grid.array(labels.get(k, ())) for k, grid in grids.items()}, labels)

    def _function(self, model: ModelConfig) -> Callable[..., Array]:
        if model.function:
            return find_function(model.function, self.sources, BUILT_IN)
        return model_function(model.formulas)
