"""How a study's trials are analysed. None of it bears on a session."""

from typing import Annotated, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from experiments.config.schema.fields import ConfigError, Entry, Positive
from experiments.config.schema.grids import Level

Words = Annotated[str, Field(min_length=1, max_length=100)]
MeasureName = Literal["accuracy", "response_time", "d_prime", "meta_d_prime", "error", "setting"]
MeasureColumn = Literal["correct", "response_time", "signal", "response", "confidence", "target"]
TimeUnit = Literal["s", "ms"]


class FigureConfig(Entry):
    """A figure of your own. It comes first in the report."""

    plot: str
    """What to plot: a quantity such as `threshold`, or one of `curves`, `models`, `summaries` and
    `distributions`. A surface has `surface`, `map`, `surface_differences` and `disagreements`."""
    x: str | None = None
    """What goes along the x axis: a factor, a stimulus dimension or `subject`."""
    hue: str | None = None
    """A column whose levels are drawn as series in different colours."""
    col: str | None = None
    """A column whose levels are drawn in separate panels."""
    where: dict[str, float | str] = Field(default_factory=dict)
    """Draws only the data that have these levels, as in `where: {day: 1}`."""
    caption: str = ""
    """Your words for the caption. psilab adds what the figure's marks stand for."""


class AnalysisConfig(Entry):
    """Settings of `psilab analyze`, `fit` and `pool`. They may change at any time."""

    labels: dict[str, Words] = Field(default_factory=dict)
    """The words that figures, findings and the Methods text use for a dimension, a parameter, a
    value, a column or `response`. A label named `NAME=VALUE` is a clause that says what that one
    value means."""
    units: dict[str, Words] = Field(default_factory=dict)
    """The unit of a factor or of any other name that has no grid, as in `units: {size: deg}`."""
    scales: dict[str, Literal["log", "linear"]] = Field(default_factory=dict)
    """The scale on which a numeric factor is drawn and gets its trend, as in
    `scales: {set_size: linear}`. By default it is logarithmic if the levels are spaced more nearly
    by equal ratios than by equal steps."""
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=list, max_length=10)
    """The probabilities of a response of 1 at which thresholds are read off the fitted curves. In a
    forced choice, the default is halfway from chance to 1."""
    along: str | None = None
    """The stimulus dimension along which curves are drawn and thresholds are read. A model of your
    own gets a PSE only if you give this."""
    shared: list[str] = Field(default_factory=list)
    """The parameters that are fitted with one value for all of a subject's conditions."""
    apart: list[str] = Field(default_factory=list)
    """Further columns, such as `track`, whose levels are estimated separately and compared."""
    together: list[str] = Field(default_factory=list)
    """Columns, such as `session` or `day`, whose levels are pooled into one fit."""
    measures: list[MeasureName] | None = None
    """The measures to report, which need no model: any of `accuracy`, `response_time`, `d_prime`,
    `meta_d_prime`, `error` and `setting`. A study with no model gets the first two by default, and
    `error` or `setting` too if its answer is continuous."""
    columns: dict[MeasureColumn, Level] = Field(default_factory=dict)
    """Says which of your columns a measure should read as `correct`, `response_time`, `signal`,
    `response`, `confidence` or `target`, as in `columns: {signal: present}`. The target may be a
    number, and 0 means that the response is already an error."""
    period: Positive | None = None
    """The period of a circular response, such as 360, for the measures `error` and `setting`. A
    dial's period is known without this."""
    padding: float = Field(default=0, ge=0, le=10)
    """A number that is added to the count in every cell, for `d_prime` and `meta_d_prime`."""
    ratings: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=list)
    """The confidence ratings, listed from the least sure to the most sure. Numbers that rise with
    confidence need no list."""
    yes_from: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """For a rating that runs from a sure no to a sure yes, the first rating that means yes. The
    choice is then read from the rating, and any `ratings` are listed in that order."""
    time_limits: tuple[float, float] | None = None
    """The shortest and the longest time that the measure `response_time` uses, in the unit of the
    times. By default, no time is left out."""
    time_unit: TimeUnit | None = None
    """The unit of the response times, `s` or `ms`, in a table from another program that does not
    state it."""
    deadline: Positive | Words | None = None
    """The time after which answers were lost, for a model of response times. Give it in seconds, or
    name a column that has it in the unit of the times. Trials that psilab ran for such a model
    already have their deadline."""
    sides: list[str] = Field(default_factory=list)
    """Further columns to test for a bias toward one side or interval. Those under `trial.vary` are
    always tested."""
    model: str | None = None
    """The model that the population's estimates and the figures are based on. By default it is the
    one that most subjects follow."""
    include: list[str] = Field(default_factory=list)
    """Subjects to keep in the group results even if they seem not to have done the task. List `all`
    to keep everyone."""
    exclude: dict[str, Words] = Field(default_factory=dict)
    """Subjects to leave out of the group results, each with your reason, which goes into the
    Methods text."""
    figures: list[FigureConfig] = Field(default_factory=list, max_length=50)
    """A list of figures of your own, which come first in the report."""
    style: list[str] = Field(default_factory=list, max_length=10)
    """A list of Matplotlib styles for the report's figures. Each is a style's name, or an .mplstyle
    file beside the config."""
    notes: bool = False
    """Whether the report shows the technician's notes, which may hold personal details."""
    subject_pdfs: int = Field(default=12, ge=0)
    """The number of subjects whose own figures are also saved as PDF. In a rehearsal the default is
    0."""

    @model_validator(mode="after")
    def _measures_agree(self) -> Self:
        measures = self.measures or []
        for key, names in (("measures", measures), ("ratings", self.ratings)):
            if len(set(names)) < len(names):
                raise ConfigError((key,), "an entry is listed twice; list it once")
        kinds = {"error", "setting"}.intersection(measures)
        if len(kinds) + bool({"d_prime", "meta_d_prime"}.intersection(measures)) > 1:
            problem = (
                "the measures `error`, `setting` and d′ each read `response` in a different way, "
                "so they cannot be combined; keep one"
            )
            raise ConfigError(("measures",), problem)
        for name, column in self.columns.items():
            if name != "target" and not isinstance(column, str):
                raise ConfigError(("columns", name), "give the name of a column")
        if self.time_limits and not 0 <= self.time_limits[0] < self.time_limits[1]:
            raise ConfigError(("time_limits",), "give the shortest time and then the longest")
        return self
