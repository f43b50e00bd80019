"""How a study's trials are analysed. None of it bears on a session."""

from typing import Annotated

from pydantic import Field

from experiments.config.schema.fields import Entry

Words = Annotated[str, Field(min_length=1, max_length=100)]


class FigureConfig(Entry):
    """A figure of your own. It comes first in the report."""

    plot: str
    """A quantity's name, such as `threshold`; or `curves`, or `models`."""
    x: str | None = None
    """The factor, dimension or `subject` along the x axis."""
    hue: str | None = None
    """The column that has a series, in a colour, for each of its levels."""
    col: str | None = None
    """The column that has a panel for each of its levels."""
    where: dict[str, float | str] = Field(default_factory=dict)
    """Only what has this level of each of these columns is drawn."""
    caption: str = ""
    """Words below the figure, ahead of those that say what its marks are."""


class AnalysisConfig(Entry):
    """Settings of `psilab analyze`, `fit` and `pool`. They may change at any time."""

    labels: dict[str, Words] = Field(default_factory=dict)
    """Words for figures, findings and the Methods text, for any dimension, parameter, value, column
    or `response`. Under `NAME=VALUE`, a clause that says what that value means."""
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=list, max_length=10)
    """Where thresholds are read. The default for a forced choice is halfway from chance to 1."""
    along: str | None = None
    """The dimension that curves run along. Naming it declares that a formula has a PSE there."""
    shared: list[str] = Field(default_factory=list)
    """Parameters that have one value in all of a subject's conditions."""
    apart: list[str] = Field(default_factory=list)
    """More columns whose levels are estimated apart and compared, such as `track`."""
    together: list[str] = Field(default_factory=list)
    """Columns to pool over, though no model uses them, such as `session` or `day`."""
    sides: list[str] = Field(default_factory=list)
    """More columns to test for a side or interval bias, beside those under `trial.vary`."""
    model: str | None = None
    """The model of the population and the figures; by default, the one that most follow."""
    include: list[str] = Field(default_factory=list)
    """Subjects who count in group results even if they seem not to have done the task; or `all`."""
    exclude: dict[str, Words] = Field(default_factory=dict)
    """Subjects who do not count in group results, each with the reason for the Methods text."""
    figures: list[FigureConfig] = Field(default_factory=list, max_length=50)
    """Figures of your own."""
    style: list[str] = Field(default_factory=list, max_length=10)
    """Matplotlib styles for the report's figures: names, or .mplstyle files beside the config."""
    notes: bool = False
    """Whether the report shows the technician's notes, which may hold personal details."""
    subject_pdfs: int = Field(default=12, ge=0)
    """How many subjects' own figures are also saved as PDF; by default, none in a rehearsal."""
