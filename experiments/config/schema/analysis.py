"""How a study's trials are analysed. None of it bears on a session."""

from typing import Annotated

from pydantic import Field

from experiments.config.schema.fields import Entry

Words = Annotated[str, Field(min_length=1, max_length=100)]


class AnalysisConfig(Entry):
    """Settings of `psilab analyze`, `fit` and `pool`. They may change at any time."""

    labels: dict[str, Words] = Field(default_factory=dict)
    """Words for figures and findings, for any dimension, parameter, value, column or `response`."""
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=list, max_length=10)
    """Where thresholds are read. The default for a forced choice is halfway from chance to 1."""
    along: str | None = None
    """The dimension that curves and thresholds run along; by default, the one that matters most."""
    shared: list[str] = Field(default_factory=list)
    """Parameters that have one value in all of a subject's conditions."""
    apart: list[str] = Field(default_factory=list)
    """More columns whose levels are estimated apart and compared, such as `track`."""
    together: list[str] = Field(default_factory=list)
    """Columns to pool over, though no model uses them, such as `session` or `day`."""
    model: str | None = None
    """The model of the population and the figures; by default, the one that most follow."""
    include: list[str] = Field(default_factory=list)
    """Subjects who count in group results even if they seem not to have done the task; or `all`."""
    exclude: dict[str, Words] = Field(default_factory=dict)
    """Subjects who do not count in group results, each with the reason for the Methods text."""
    notes: bool = False
    """Whether the report shows the technician's notes, which may hold personal details."""
    subject_pdfs: int = Field(default=12, ge=0)
    """How many subjects' own figures are also saved as PDF; by default, none in a rehearsal."""
