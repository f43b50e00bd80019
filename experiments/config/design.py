"""What every study states: stimuli, parameters, models and tracks. It needs no display."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, model_validator
from typing_extensions import Self

from engine.models.formulas import CONSTANTS, Formula
from experiments.config.analysis import AnalysisConfig
from experiments.config.fields import (
    Entry,
    Expression,
    KeyPath,
    Label,
    Misplaced,
    Name,
    Positive,
    require_known,
    require_names,
)
from experiments.config.grids import (
    Dimension,
    DimensionConfig,
    GridConfig,
    NormalPrior,
    ParameterGrid,
)
from experiments.config.models import Model
from experiments.config.tracks import TrackConfig


class SimulatedSubject(Entry):
    """How simulated subjects answer."""

    observer: str | None = None
    """A model or a built-in function; by default, the first model."""
    parameters: dict[Name, Expression] = Field(default_factory=dict)
    """Numbers, or expressions over a trial's values. By default, the middle of each grid."""
    spread: dict[Name, Positive] = Field(default_factory=dict)
    """A parameter's SD between subjects; of its natural logarithm, if its grid is logarithmic."""


class Rehearsal(SimulatedSubject):
    """The simulated subjects who sit the whole study."""

    subjects: int = Field(default=6, ge=1, le=1000)
    """How many."""
    sessions: dict[str, SimulatedSubject] = Field(default_factory=dict)
    """For sessions that are answered otherwise: `observer`, `parameters` and `spread`."""


class SimulationConfig(Entry):
    """Settings of `psilab simulate` and `psilab rehearse`."""

    observers: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Where simulated observers differ from the priors: a range with its own prior, or a number."""
    bayes_factor: float = Field(default=3, ge=1)
    """The lead over every rival at which the true model counts as found."""
    success_rate: float = Field(default=0.8, gt=0, lt=1)
    """The report gives the trials needed to find the true model this often."""
    rehearsal: Rehearsal = Rehearsal()
    """The subjects of `psilab rehearse` and `psilab simulate --power`."""
    variation: dict[Name, Positive] = Field(default_factory=dict)
    """For `--power`: a parameter's SD between one subject's conditions, in `spread`'s terms."""


class DesignConfig(Entry):
    """A study with no sessions, which can be simulated and fitted."""

    study: Label
    """Names the data set's folder."""
    task: None = None
    """With no task and no trial, a study has no display of psilab's."""
    responses: int = Field(default=2, ge=2, le=20)
    """How many outcomes a trial has."""
    stimuli: dict[Name, Dimension] = Field(min_length=1, max_length=16)
    """The stimulus dimensions. Every combination of their values is a candidate."""
    derived: dict[Name, Expression] = Field(default_factory=dict, max_length=50)
    """Named expressions, for models, trials and later entries. Each is a column in the table."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict, max_length=30)
    """Each model takes those that its function names."""
    models: dict[Name, Model] = Field(default_factory=dict, max_length=30)
    """The rival models. A study of staircases or constant stimuli needs none."""
    population_prior: str | None = None
    """A file written by `psilab pool`."""
    tracks: dict[Name, TrackConfig] = Field(default_factory=dict, max_length=100)
    """Sequences of trials, each with its own posterior."""
    simulation: SimulationConfig = SimulationConfig()
    """Settings of `psilab simulate`."""
    analysis: AnalysisConfig = AnalysisConfig()
    """Settings of `psilab analyze`, `fit` and `pool`."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        scopes: dict[tuple[str, ...], Any] = {(): self}
        for name, track in self.tracks.items():
            scopes["tracks", name] = track
            for dimension in track.stimuli:
                keys = ("tracks", name, "stimuli", dimension)
                require_known(keys, dimension, self.stimuli, "stimulus dimension")
                texts = self.stimuli[dimension].labels
                if bool(texts) != bool(track.stimuli[dimension].labels):
                    raise Misplaced(keys, "give texts where the study has texts, and else numbers")
                for text in track.stimuli[dimension].labels:
                    require_known(keys, text, texts, f"{dimension} called")
        for place, scope in scopes.items():
            for name in scope.parameters.keys() & {*self.stimuli, *self.derived}:
                problem = "a stimulus dimension or derived value has this name too; rename one"
                raise Misplaced((*place, "parameters", name), problem)
            for name, model in scope.models.items():
                for formula in model.formulas:
                    entry = (*place, "models", name, "formula")
                    require_names(entry, formula, formula.names, self.labels)
        for name in self.simulation.observers:
            require_known(("simulation", "observers", name), name, self.parameters, "parameter")
        return self

    @model_validator(mode="after")
    def _derived_agree(self) -> Self:
        known = self.given_names()
        for name, formula in self.formulas.items():
            if name in (*known, *CONSTANTS):
                raise Misplaced(("derived", name), "this name is taken; use another")
            require_names(("derived", name), formula, known, self.labels)
            known.append(name)
        return self

    @model_validator(mode="after")
    def _analysis_agrees(self) -> Self:
        analysis, numeric = self.analysis, [k for k in self.stimuli if k not in self.labels]
        for key, names, known, kind in (
            ("along", [analysis.along], numeric, "numeric stimulus dimension"),
            ("model", [analysis.model], self.models, "model"),
            ("shared", analysis.shared, self.parameters, "parameter"),
        ):
            for name in filter(None, names):
                require_known(("analysis", key), name, known, kind)
        return self

    @property
    def labels(self) -> dict[str, list[str]]:
        """The texts of each text-valued dimension."""
        return {name: grid.labels for name, grid in self.stimuli.items() if grid.labels}

    @property
    def formulas(self) -> dict[str, Formula]:
        """The derived values."""
        return {name: Formula(text) for name, text in self.derived.items()}

    def given_names(self) -> list[str]:
        """List the values from which others may be derived."""
        return list(self.stimuli)

    def lab_references(self) -> dict[KeyPath, str]:
        """List each key that may name a lab's file, with its FILE.py:NAME or built-in name."""
        scopes = {("tracks", name): track.models for name, track in self.tracks.items()}
        return {
            (*place, "models", name): model.function or ""
            for place, models in ({(): self.models} | scopes).items()
            for name, model in models.items()
        } | {("tracks", name, "rule"): track.rule for name, track in self.tracks.items()}

    def label(self, name: str) -> str:
        """Give a dimension's or parameter's name with its unit, for a table's column."""
        return f"{name} ({unit})" if (unit := self.unit(name)) else name

    def axis(self, name: str) -> str:
        """Give the words for any name, with its unit, for a figure's axis."""
        words = self.words(name)
        words = words[0].upper() + words[1:] if words[0].isascii() else words
        return f"{words} ({unit})" if (unit := self.unit(name)) else words

    def words(self, name: str) -> str:
        """Give the words for any name, as they would stand within a sentence."""
        return (self.own_words() | self.analysis.labels).get(name) or name.replace("_", " ")

    def own_words(self) -> dict[str, str]:
        """Give the words that the task has for some names, or for `response`."""
        return {}

    def response_is_correctness(self) -> bool:
        """Say whether the config declares that a response of 1 means a correct answer."""
        return False

    def grid(self, name: str) -> GridConfig | None:
        """Find the grid of a dimension or a parameter, the study's or else a track's."""
        scopes: list[Mapping[str, GridConfig]] = [self.stimuli, self.parameters]
        scopes += [track.parameters for track in self.tracks.values()]
        return next((grids[name] for grids in scopes if name in grids), None)

    def unit(self, name: str) -> str:
        """Give the unit of a dimension or a parameter; it is empty for any other name."""
        return grid.unit if (grid := self.grid(name)) else ""

    def with_fixed(self, values: Mapping[str, object]) -> Self:
        """Give the config with each dimension among these held at its value, on every track."""
        fixed = {
            name: DimensionConfig(values=[value], unit=self.stimuli[name].unit)  # type: ignore[list-item]
            for name, value in values.items()
            if name in self.stimuli
        }
        tracks = {
            k: t.model_copy(update={"stimuli": t.stimuli | fixed}) for k, t in self.tracks.items()
        }
        return self.model_copy(update={"tracks": tracks}) if fixed else self

    def session_tracks(self) -> dict[str, list[str]]:
        """List the tracks of each session that has any."""
        return {}


class PooledModel(Entry):
    """One model's part of a population prior."""

    prior: Positive
    broad_share: float = Field(gt=0, le=1)
    parameters: dict[str, NormalPrior]


class PopulationPrior(Entry):
    """The file that `psilab pool` writes."""

    data_set: str
    subjects: list[str]
    models: dict[str, PooledModel]
