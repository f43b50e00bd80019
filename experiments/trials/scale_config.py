"""A dial, a slider or an adjustment, as an experimenter writes it in a config."""

from abc import abstractmethod
from dataclasses import asdict, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator
from typing_extensions import Self, override

from engine import DesignError
from experiments.config.schema.display import Key
from experiments.config.schema.fields import Entry, Expression, Name, Positive, Text
from experiments.trials.scales import Adjustment, Dial, Scale, ScaleKeys, Slider

_OneOrMoreKeys = Annotated[
    list[Key],
    Field(min_length=1),
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value],
        json_schema_input_type=list[str | int] | str | int,
    ),
]


class ScaleKeysConfig(Entry):
    """The keys that work a scale. A text can name each in braces, such as {confirm}."""

    less: Key | None = None
    """The key for a small step down. By default it is the left arrow, or the right arrow on a
    dial."""
    more: Key | None = None
    """The key for a small step up. By default it is the right arrow, or the left arrow on a
    dial."""
    much_less: Key = "down"
    """The key for a large step down."""
    much_more: Key = "up"
    """The key for a large step up."""
    confirm: _OneOrMoreKeys = Field(default=["space", "return"])
    """The key that submits the setting as the answer, or a list of such keys."""


class ScaleConfig(Entry):
    """What every continuous answer has."""

    key: ClassVar[str]  # of its entry in a question

    step: Positive | None = None
    """The spacing of the settings that the subject can give. By default any setting is possible."""
    start: Expression | None = None
    """The setting at which the question opens, which may be an expression. By default it is random
    on each trial."""
    keys: ScaleKeysConfig = ScaleKeysConfig()
    """The keys that move the setting and confirm it. A dial, a slider and an adjustment each have
    the five that are listed under `trial.dial.keys`."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        try:
            self.build()
        except DesignError as error:
            raise ValueError(str(error)) from None
        return self

    @abstractmethod
    def build(self) -> Scale:
        """Make the scale, with no start."""

    def named_keys(self) -> dict[str, str]:
        """Give the key for each job, by the name that a text can put in braces."""
        keys = self.build().keys
        return asdict(keys) | {"confirm": keys.confirm[0]}

    def _completed(self, scale: Scale) -> Scale:
        given: dict[str, Any] = self.keys.model_dump(exclude_none=True)
        keys: ScaleKeys = replace(scale.keys, **given)
        return replace(scale, step=self.step, keys=keys)


class DialConfig(ScaleConfig):
    """A ring with a needle. The answer is in degrees, anticlockwise from rightward."""

    key = "dial"

    radius_deg: float = Field(ge=0.5, le=60)
    """The ring's radius, in degrees."""
    period: Annotated[
        Literal[180, 360],
        BeforeValidator(lambda value: {"180": 180, "360": 360}.get(str(value), value)),
    ] = 360
    """Use 360 for a direction. Use 180 for an orientation, and the needle runs right across the
    ring."""
    x_deg: float = Field(default=0, ge=-80, le=80)
    """How far the ring's centre is to the right of the fixation dot, in degrees."""
    y_deg: float = Field(default=0, ge=-80, le=80)
    """How far the ring's centre is above the fixation dot, in degrees."""

    @override
    def build(self) -> Scale:
        return self._completed(
            Dial(radius_deg=self.radius_deg, high=self.period, x_deg=self.x_deg, y_deg=self.y_deg)
        )


class _RangeConfig(ScaleConfig):
    low: float = Field(alias="from", ge=-1e12, le=1e12)
    """The lowest value that can be set."""
    high: float = Field(alias="to", ge=-1e12, le=1e12)
    """The highest value that can be set."""
    log: bool = False
    """Whether equal movements change the value by equal ratios."""


class SliderConfig(_RangeConfig):
    """A horizontal line with a handle, and with `from` at its left end."""

    key = "slider"

    labels: list[Text] | None = Field(default=None, max_length=11)
    """A list of texts to show under the line, evenly spaced from end to end. By default the values
    of the two ends are shown."""
    length_deg: float = Field(default=14, ge=1, le=120)
    """The line's length, in degrees."""
    x_deg: float = Field(default=0, ge=-80, le=80)
    """How far the line's middle is to the right of the screen's centre, in degrees."""
    y_deg: float = Field(default=0, ge=-80, le=80)
    """How far the line is above the screen's centre, in degrees."""

    @override
    def build(self) -> Scale:
        slider = Slider(
            low=self.low,
            high=self.high,
            log=self.log,
            labels=None if self.labels is None else tuple(self.labels),
            length_deg=self.length_deg,
            x_deg=self.x_deg,
            y_deg=self.y_deg,
        )
        return self._completed(slider)


class AdjustConfig(_RangeConfig):
    """The method of adjustment."""

    key = "adjust"

    name: Name
    """The name by which the stimuli's expressions use the current setting. In `response` and
    `correct`, it stands for the final one."""
    circular: bool = False
    """Whether the two ends of the range meet, as they do for an angle."""
    travel_deg: float = Field(default=20, ge=1, le=1000)
    """How far the hidden mouse pointer must move sideways to cover the whole range, in degrees."""

    @override
    def build(self) -> Scale:
        adjustment = Adjustment(
            low=self.low,
            high=self.high,
            log=self.log,
            circular=self.circular,
            travel_deg=self.travel_deg,
        )
        return self._completed(adjustment)
