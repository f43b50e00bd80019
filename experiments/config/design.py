"""What every study states: stimuli, parameters, models and tracks. It needs no display."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from engine.selection import RULES
from experiments.config.fields import (
    Entry,
    Label,
    Misplaced,
    Name,
    Positive,
    PositiveCount,
    require_known,
)
from experiments.config.grids import Grid, NormalPrior, ParameterGrid

PosteriorKind = Literal["grid", "particles"]


class ModelConfig(Entry):
    function: str
    """A built-in name, or FILE.py:FUNCTION with the file beside the config."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """The dimension or parameter that feeds an argument, where their names differ."""
    prior: Positive = 1.0
    """The model's prior weight against its rivals."""
    posterior: PosteriorKind = "grid"
    """Particles have no limit on the number of parameters."""
    particles: int = Field(default=2000, ge=100, le=100_000)
    """How many, with `posterior: particles`."""


Model = Annotated[
    ModelConfig,
    BeforeValidator(
        lambda value: {"function": value} if isinstance(value, str) else value,
        json_schema_input_type=ModelConfig | str,
    ),
]


class StopConfig(Entry):
    trials: PositiveCount
    """The most trials that the track may take."""
    bayes_factor: float | None = Field(default=None, gt=1)
    """Stop once the best model leads every rival by this factor."""
    posterior_sd: dict[str, Positive] = Field(default_factory=dict)
    """Stop once each of these parameters is known to this SD, in the leading model."""


class TrackConfig(Entry):
    rule: str = Field(json_schema_extra={"enum": [*RULES]})
    """How the next stimulus is chosen."""
    targets: list[str] = Field(default_factory=list)
    """The parameters that psi-marginal or joint should measure."""
    stop: StopConfig
    """The track ends at whichever of these comes first."""
    max_repeats_in_a_row: PositiveCount | None = None
    """The longest run of one stimulus."""
    stimuli: dict[Name, Grid] = Field(default_factory=dict)
    """Grids that replace the study's, on this track."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Parameters that replace or add to the study's, on this track."""
    models: dict[Name, Model] = Field(default_factory=dict)
    """Models in place of the study's, on this track."""


class SimulationConfig(Entry):
    observers: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Where simulated observers differ from the priors: a range with its own prior, or a number."""
    bayes_factor: float = Field(default=3, ge=1)
    """The lead over every rival at which the true model counts as found."""
    success_rate: float = Field(default=0.8, gt=0, lt=1)
    """The report gives the trials needed to find the true model this often."""


class DesignConfig(Entry):
    study: Label
    """Names the data set's folder."""
    task: None = None
    """With no task, a study can be simulated and fitted but not run."""
    responses: int = Field(default=2, ge=2, le=20)
    """How many outcomes a trial has."""
    stimuli: dict[Name, Grid] = Field(min_length=1, max_length=16)
    """The stimulus dimensions. Every combination of their values is a candidate."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict, max_length=30)
    """Each model takes those that its function names."""
    models: dict[Name, Model] = Field(min_length=1, max_length=30)
    """The rival models."""
    population_prior: str | None = None
    """A file written by `psilab pool`."""
    tracks: dict[Name, TrackConfig] = Field(default_factory=dict, max_length=100)
    """Sequences of trials, each with its own posterior."""
    simulation: SimulationConfig = SimulationConfig()
    """Settings of `psilab simulate`."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        scopes: dict[tuple[str, ...], Any] = {(): self}
        for name, track in self.tracks.items():
            scopes["tracks", name] = track
            require_known(("tracks", name, "rule"), track.rule, RULES, "rule")
            for dimension in track.stimuli:
                keys = ("tracks", name, "stimuli", dimension)
                require_known(keys, dimension, self.stimuli, "stimulus dimension")
        for place, scope in scopes.items():
            for name in scope.parameters.keys() & self.stimuli.keys():
                problem = "a stimulus dimension has this name too; rename one of them"
                raise Misplaced((*place, "parameters", name), problem)
        for name in self.simulation.observers:
            require_known(("simulation", "observers", name), name, self.parameters, "parameter")
        return self

    def label(self, name: str) -> str:
        """A dimension or parameter with its unit, for an axis or a column."""
        grid = self.stimuli.get(name) or self.parameters.get(name)
        return f"{name} ({grid.unit})" if grid and grid.unit else name

    def session_tracks(self) -> dict[str, list[str]]:
        return {}


class PooledModel(Entry):
    prior: Positive
    broad_share: float = Field(gt=0, le=1)
    parameters: dict[str, NormalPrior]


class PopulationPrior(Entry):
    """The file that `psilab pool` writes."""

    data_set: str
    subjects: list[str]
    models: dict[str, PooledModel]
