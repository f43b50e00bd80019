"""A track's entry in a config."""

from pydantic import Field

from engine.rules.selection import RULES
from experiments.config.fields import Entry, Name, Positive, PositiveCount
from experiments.config.grids import Dimension, ParameterGrid
from experiments.config.models import Model


class StopConfig(Entry):
    trials: PositiveCount
    """The most trials that the track may take."""
    bayes_factor: float | None = Field(default=None, gt=1)
    """Stop once the best model leads every rival by this factor, over the continuous priors too."""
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
    stimuli: dict[Name, Dimension] = Field(default_factory=dict)
    """Grids that replace the study's, on this track."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Parameters that replace or add to the study's, on this track."""
    models: dict[Name, Model] = Field(default_factory=dict)
    """Models in place of the study's, on this track."""
