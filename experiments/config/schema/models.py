"""A model's entry in a config."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator
from typing_extensions import Self

from engine.models.formulas import Formula
from experiments.config.schema.fields import Entry, Expression, Positive

PosteriorKind = Literal["grid", "particles"]
Expressions = Annotated[
    list[Expression], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class ModelConfig(Entry):
    """One of the candidate models of the responses."""

    function: str | None = None
    """The name of a [built-in function](../how-to/designing.md#grids-priors-and-models), or your
    own as `FILE.py:FUNCTION`."""
    formula: Annotated[Expressions | None, WithJsonSchema({"type": ["string", "array"]})] = None
    """An expression for the probability that the response is 1, in place of a `function`. It may
    instead be the density of a continuous response, or a list with the probability of each possible
    response."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """Says which dimension or parameter each of the function's arguments takes, where their names
    differ, as in `inputs: {x: s2}`."""
    prior: Positive = 1.0
    """The model's prior probability, as a weight relative to the other models' weights."""
    posterior: PosteriorKind = "grid"
    """Whether the posterior is kept on the parameters' grids or as a sample of particles. Use
    particles if the model has too many parameters for a grid."""
    particles: int = Field(default=2000, ge=100, le=100_000)
    """The number of particles, if the model has `posterior: particles`."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.function) == bool(self.formula):
            raise ValueError("give either a function or a formula")
        return self

    @property
    def formulas(self) -> list[Formula]:
        """The formula of each outcome that the model states; none if it has a function."""
        return [Formula(text) for text in self.formula or ()]


ModelEntry = Annotated[
    ModelConfig,
    BeforeValidator(
        lambda value: {"function": value} if isinstance(value, str) else value,
        json_schema_input_type=ModelConfig | str,
    ),
]
