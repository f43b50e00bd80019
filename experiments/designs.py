"""Turns a config into the engine's designs. It reads no file, so it also runs on a cluster."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from types import ModuleType
from typing import Any

from engine import Candidates, Design, DesignError, Model, Normal, Parameter, Stop
from engine.arrays import Array
from engine.functions import BUILT_IN
from engine.model import Population
from experiments.config.design import (
    DesignConfig,
    ModelConfig,
    PopulationPrior,
    PosteriorKind,
    TrackConfig,
)
from experiments.errors import choose_from


def model_file(model: ModelConfig) -> str:
    """Empty for a built-in function."""
    return model.function.rpartition(":")[0]


@lru_cache(32)
def _module(name: str, source: str) -> ModuleType:
    module = ModuleType(f"psilab_model_{abs(hash(source))}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, name, "exec"), vars(module))
    except Exception as error:
        raise DesignError(f"{name} does not load: {type(error).__name__}: {error}") from None
    return module


@dataclass(frozen=True, eq=False)
class Designs:
    config: DesignConfig
    sources: Mapping[str, str]  # the text of each model file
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
        built_in_curve = not model_file(entry) and "x" in function.__annotations__
        if built_in_curve and len(config.stimuli) == 1:
            inputs = {"x": next(iter(config.stimuli))} | inputs
        model = Model.bind(name, function, config.stimuli, parameters, inputs, config.responses)
        particles = entry.particles if (self.posterior or entry.posterior) == "particles" else None
        model = replace(model, prior=entry.prior, particles=particles)
        if self.prior is None or own:
            return model
        pooled = self.prior.models[name]
        learnt = {key: Normal(normal.mean, normal.sd) for key, normal in pooled.parameters.items()}
        return replace(model, prior=pooled.prior, population=Population(learnt, pooled.broad_share))

    def _candidates(self, track: TrackConfig | None) -> Candidates:
        grids = self.config.stimuli | (track.stimuli if track else {})
        return Candidates({name: grid.array() for name, grid in grids.items()})

    def _function(self, model: ModelConfig) -> Callable[..., Array]:
        file, _, name = model.function.rpartition(":")
        known = vars(_module(file, self.sources[file])) if file else BUILT_IN
        functions = {key: value for key, value in known.items() if callable(value)}
        if name not in functions:
            where = f"in {file}" if file else "built in (your own is written FILE.py:FUNCTION)"
            raise DesignError(f"no function {name} is {where}; {choose_from(name, functions)}")
        return functions[name]
