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
    """A built-in name, or FILE.py:FUNCTION with the file beside the config."""
    formula: Annotated[Expressions | None, WithJsonSchema({"type": ["string", "array"]})] = None
    """In place of a function: P(response = 1), a density, or a list of the outcomes' chances."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """The dimension or parameter that feeds an argument, where their names differ."""
    prior: Positive = 1.0
    """The model's prior weight against the other models."""
    posterior: PosteriorKind = "grid"
    """How the posterior is held. Particles have no limit on the number of parameters."""
    particles: int = Field(default=2000, ge=100, le=100_000)
    """How many particles there are, with `posterior: particles`."""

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
