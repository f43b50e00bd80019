"""Turns a config into the engine's designs. It reads no file, so it also runs on a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from engine import Candidates, Design, Model, Normal, Parameter, Rule
from engine.arrays import Array
from engine.models.formulas import model_function
from engine.models.functions import BUILT_IN
from engine.models.model import Population
from engine.rules import RULES
from engine.rules.random import Random
from engine.track import check_rule
from experiments.config.design import DesignConfig, PopulationPrior, SimulationConfig
from experiments.config.lab_files import blaming_lab_files, file_of, find_class, find_function
from experiments.config.models import ModelConfig, PosteriorKind
from experiments.config.tracks import TrackConfig


@dataclass(frozen=True, eq=False)
class Designs:
    """A study's models and tracks, as the engine takes them.

    Attributes:
        config: The study.
        sources: The text of each of the lab's files.
        prior: A population prior for the study's own models.
        posterior: For every model, whatever the config says.
    """

    config: DesignConfig
    sources: Mapping[str, str]
    prior: PopulationPrior | None = None
    posterior: PosteriorKind | None = None
    _built: dict[str, Design] = field(default_factory=dict, init=False)

    @cached_property
    def rivals(self) -> Design:
        """The study's own models, if any, for weighing any trials."""
        models = tuple(self.model(name) for name in self.config.models)
        return Design(self.candidates(None), models, Random(), outcomes=self.config.responses)

    def track(self, name: str) -> Design:
        """Give a track's design, which is built once. A lab's rule is tried out then."""
        if name not in self._built:
            track = self.config.tracks[name]
            kind = find_class(track.rule, self.sources, RULES, Rule)
            changes: dict[str, Any] = {
                "targets": tuple(track.targets),
                "stop": track.stop.build(),
                "max_repeats": track.max_repeats_in_a_row,
            }
            if track.stimuli or track.parameters or track.models:
                names = track.models or self.config.models
                changes["models"] = tuple(self.model(key, track) for key in names)
                changes["candidates"] = self.candidates(track)
            with blaming_lab_files(self.sources):
                design = self.rivals.varied(rule=track.build_rule(kind), **changes)
                if file_of(track.rule):
                    check_rule(design)
            self._built[name] = design
        return self._built[name]

    def plain_config(self) -> dict[str, Any]:
        """Give what bears on the designs, as the JSON of a config with no task or trial."""
        whole, known = self.config.model_dump(mode="json"), {*self.config.stimuli}
        for name, formula in self.config.formulas.items():
            if known >= {*formula.names}:  # others rest on what a trial varies
                known.add(name)
        return {key: whole[key] for key in DesignConfig.model_fields if key != "task"} | {
            "derived": {name: text for name, text in whole["derived"].items() if name in known},
            "simulation": {key: whole["simulation"][key] for key in SimulationConfig.model_fields},
        }

    def of_track(self, name: str) -> "Designs":
        """Give the study in which a track's own grids and models are the study's.

        That track comes first, and is followed by those with the same models and parameters.
        """
        config = self.plain_config()
        tracks, stimuli = config["tracks"], config["stimuli"]
        own = tracks[name]
        numeric = {k: grid for k, grid in own["stimuli"].items() if k not in self.config.labels}
        config["tracks"] = {
            key: track
            | {"models": {}, "parameters": {}}
            | {"stimuli": {k: stimuli[k] for k in numeric} | track["stimuli"]}
            for key, track in ({name: own} | tracks).items()
            if all(track[part] == own[part] for part in ("models", "parameters"))
        }
        config["stimuli"] = stimuli | numeric
        config["models"] = own["models"] or config["models"]
        config["parameters"] |= own["parameters"]
        for parameter in own["parameters"]:
            config["simulation"]["observers"].pop(parameter, None)
        prior = None if own["models"] else self.prior
        return Designs(DesignConfig.model_validate(config), self.sources, prior, self.posterior)

    def model(self, name: str, track: TrackConfig | None = None) -> Model:
        """Build one of the study's models, or of a track's, with that track's parameters."""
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

    def built_in(self, function: str, values: Mapping[str, float]) -> Model:
        """Make a model of a built-in function with these parameters, for a simulated observer."""
        fixed = {name: {"values": [value]} for name, value in values.items()}
        own = {"parameters": fixed, "models": {function: function}}
        track = TrackConfig.model_validate({"rule": "random", "stop": {"trials": 1}} | own)
        return self.model(function, track)

    def candidates(self, track: TrackConfig | None) -> Candidates:
        """Give the stimuli of a track, or of the study."""
        grids, labels = self.config.stimuli | (track.stimuli if track else {}), self.config.labels
        return Candidates({k: grid.array(labels.get(k, ())) for k, grid in grids.items()}, labels)

    def _function(self, model: ModelConfig) -> Callable[..., Array]:
        if model.function:
            return find_function(model.function, self.sources, BUILT_IN)
        return model_function(model.formulas)
