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
    """A quantity, such as `threshold`; or `curves`, `models`, `summaries` or `distributions`."""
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
    measures: list[MeasureName] | None = None
    """Measures that need no model. A study with no model has `accuracy` and `response_time` by
    default, and `error` or `setting` too if its answer is continuous."""
    columns: dict[MeasureColumn, Level] = Field(default_factory=dict)
    """The trials' own name for a measure's column, as in `{signal: present}`. The `target` may be a
    number instead: 0 says that the response is already an error."""
    period: Positive | None = None
    """For `error` and `setting`, the period of a circular response. A dial's is known."""
    padding: float = Field(default=0, ge=0, le=10)
    """For `d_prime` and `meta_d_prime`, what is added to the count in every cell."""
    ratings: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=list)
    """The confidence ratings from the least sure to the surest, unless they are rising numbers."""
    yes_from: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """If the ratings run from a sure no to a sure yes, the first that means yes. The choice is then
    read from the rating, and any `ratings` are listed in that order."""
    time_limits: tuple[float, float] | None = None
    """The least and the greatest time that `response_time` uses. By default, none is trimmed."""
    time_unit: TimeUnit | None = None
    """The unit of the response times in a table from another program, if it does not state one."""
    deadline: Positive | Words | None = None
    """For a model of response times, the seconds after which an answer was lost, or the column that
    has that in the unit of the times. Trials that psilab ran for such a model have their own."""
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

    @model_validator(mode="after")
    def _measures_agree(self) -> Self:
        measures = self.measures or []
        for key, names in (("measures", measures), ("ratings", self.ratings)):
            if len(set(names)) < len(names):
                raise ConfigError((key,), "one is listed twice; list it once")
        kinds = {"error", "setting"}.intersection(measures)
        if len(kinds) + bool({"d_prime", "meta_d_prime"}.intersection(measures)) > 1:
            problem = "`error`, `setting` and d′ each take `response` for something else; keep one"
            raise ConfigError(("measures",), problem)
        for name, column in self.columns.items():
            if name != "target" and not isinstance(column, str):
                raise ConfigError(("columns", name), "give the name of a column")
        if self.time_limits and not 0 <= self.time_limits[0] < self.time_limits[1]:
            raise ConfigError(("time_limits",), "give the least time and then the greatest")
        return self
