"""What a config says about its simulated subjects. None of it bears on a real session."""

from pydantic import Field

from experiments.config.schema.fields import Entry, Expression, Name, Positive
from experiments.config.schema.grids import ParameterGrid


class SimulatedSubject(Entry):
    """How simulated subjects answer."""

    observer: str | None = None
    """What the simulated subjects answer by: one of the study's models, a built-in function, or
    `plain` for a fixed accuracy. The default is the first model, or `plain` if the study has
    neither models nor tracks."""
    parameters: dict[Name, Expression] = Field(default_factory=dict)
    """The typical subject's parameters. Each is a number, or an expression that may depend on the
    trial's values. By default, each is at the middle of its grid."""
    spread: dict[Name, Positive] = Field(default_factory=dict)
    """The SD of each parameter between subjects. If the parameter's grid is logarithmic, this is
    the SD of its natural logarithm."""


class Rehearsal(SimulatedSubject):
    """The simulated subjects who sit the whole study."""

    subjects: int = Field(default=6, ge=1, le=1000)
    """The number of simulated subjects in a rehearsal."""
    sessions: dict[str, SimulatedSubject] = Field(default_factory=dict)
    """For any session by name, the `parameters`, `spread` or `observer` that differ there."""


class SimulationConfig(Entry):
    """Settings of `psilab simulate` and `psilab rehearse`."""

    observers: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """For any parameter, a number or a grid with a prior, from which `psilab simulate` draws its
    observers. By default they are drawn from the study's priors."""
    bayes_factor: float = Field(default=3, ge=1)
    """The Bayes factor by which the true model must lead every other to count as found."""
    success_rate: float = Field(default=0.8, gt=0, lt=1)
    """The rate of success to aim for. Reports give the trials needed to find the true model this
    often, and the subjects needed for this power."""
    rehearsal: Rehearsal = Rehearsal()
    """Describes the subjects that you expect. `psilab rehearse` uses them, and so does
    `psilab simulate` for power or for a surface."""
    variation: dict[Name, Positive] = Field(default_factory=dict)
    """The SD of each parameter between one simulated subject's conditions, days and sessions, on
    the same scale as `spread`."""
