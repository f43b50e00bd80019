"""What a config says about its simulated subjects. None of it bears on a real session."""

from pydantic import Field

from experiments.config.schema.fields import Entry, Expression, Name, Positive
from experiments.config.schema.grids import ParameterGrid


class SimulatedSubject(Entry):
    """How simulated subjects answer."""

    observer: str | None = None
    """A model, a built-in function or `plain`. By default, the first model; for a list, `plain`."""
    parameters: dict[Name, Expression] = Field(default_factory=dict)
    """Numbers, or expressions over a trial's values. By default, the middle of each grid."""
    spread: dict[Name, Positive] = Field(default_factory=dict)
    """A parameter's SD between subjects; of its natural logarithm, if its grid is logarithmic."""


class Rehearsal(SimulatedSubject):
    """The simulated subjects who sit the whole study."""

    subjects: int = Field(default=6, ge=1, le=1000)
    """How many."""
    sessions: dict[str, SimulatedSubject] = Field(default_factory=dict)
    """What differs in some sessions: `parameters`, `spread`, or another `observer` altogether."""


class SimulationConfig(Entry):
    """Settings of `psilab simulate` and `psilab rehearse`."""

    observers: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Where simulated observers differ from the priors: a range with its own prior, or a number."""
    bayes_factor: float = Field(default=3, ge=1)
    """The lead over every other model at which the true model counts as found."""
    success_rate: float = Field(default=0.8, gt=0, lt=1)
    """The report gives the trials needed to find the true model this often."""
    rehearsal: Rehearsal = Rehearsal()
    """The subjects of `psilab rehearse`, and of `psilab simulate` for power or a surface."""
    variation: dict[Name, Positive] = Field(default_factory=dict)
    """A parameter's SD between one such subject's conditions, days and sessions, as in `spread`."""
