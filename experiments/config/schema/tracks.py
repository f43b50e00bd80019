"""A track's entry in a config."""

from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import (
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from engine import Rule, Stop
from engine.errors import TrackKeyError
from engine.rules import RULES
from experiments.config.lab_files import file_of
from experiments.config.schema.fields import (
    ConfigError,
    Entry,
    Name,
    Positive,
    PositiveCount,
    require_known,
    unknown_key,
)
from experiments.config.schema.grids import Dimension, ParameterGrid
from experiments.config.schema.models import ModelEntry


class StopConfig(Entry):
    """When a track ends."""

    trials: PositiveCount
    """The greatest number of trials that the track may run."""
    bayes_factor: float | None = Field(default=None, gt=1)
    """Stops the track once one model leads every other by this Bayes factor."""
    posterior_sd: dict[str, Positive] = Field(default_factory=dict)
    """Stops the track once each parameter that you name has at most this posterior SD, in its own
    units and in the leading model."""
    reversals: PositiveCount | None = None
    """Stops a staircase after this many reversals."""
    band_width: Positive | None = None
    """Stops a surface track once its 95% band is on average this wide, in the units of `along`."""
    band_ratio: float | None = Field(default=None, gt=1)
    """Stops a surface track once the top of its 95% band is on average this many times the
    bottom."""

    def build(self) -> Stop:
        """Give the engine's stopping rule."""
        return Stop(**dict(self))


@cache
def adapter_of(rule: type[Rule]) -> TypeAdapter[Rule]:
    """Give the validator of a rule's keys."""
    # Pydantic reads a dataclass's settings from the class, and the engine knows no pydantic.
    settings = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)
    setattr(rule, "__pydantic_config__", settings)  # noqa: B010
    return TypeAdapter(rule)


def _add_rule_keys(schema: dict[str, Any]) -> None:
    """Add the built-in rules' keys to a track's JSON schema, from which editors complete them."""
    for name, rule in RULES.items():
        for key, entry in adapter_of(rule).json_schema().get("properties", {}).items():
            schema["properties"][key] = entry | {"description": f"`{name}`: {entry['description']}"}
    schema["if"] = {"properties": {"rule": {"enum": list(RULES)}}}
    schema["then"] = {"propertyNames": {"enum": [*schema["properties"], "<<"]}}


class TrackConfig(Entry):
    """One sequence of trials. Any key beyond these is its rule's."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_add_rule_keys)

    rule: str = Field(
        json_schema_extra={"anyOf": [{"enum": [*RULES]}, {"pattern": r"\.py:\w+$"}]},
        description="The [rule](../how-to/designing.md) that chooses each stimulus: "
        f"{', '.join(f'`{r}`' for r in RULES)}, or your own as `FILE.py:CLASS`.",
    )
    targets: list[str] = Field(default_factory=list)
    """The parameters that the rule `psi-marginal` or `joint` should measure. By default, `joint`
    measures them all."""
    stop: StopConfig
    """When the track ends. If you give several limits, it ends at the first that it reaches."""
    max_repeats_in_a_row: PositiveCount | None = None
    """The greatest number of times in a row that the track may show the same stimulus. By default
    there is no limit."""
    stimuli: dict[Name, Dimension] = Field(default_factory=dict)
    """Grids that this track uses in place of the study's grids of the same names."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Parameters that this track uses in place of the study's, or in addition to them."""
    models: dict[Name, ModelEntry] = Field(default_factory=dict)
    """Models that this track uses in place of all the study's models."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """A built-in rule's keys are typed and filled in here; a lab's once its file is read."""
        name = data.get("rule") if isinstance(data, dict) else None
        if not isinstance(name, str) or file_of(name):
            return data
        require_known(("rule",), name, RULES, "rule")
        rule_keys = {key: value for key, value in data.items() if key not in cls.model_fields}
        try:
            rule = _rule_from_keys(RULES[name], rule_keys)
        except TrackKeyError as error:
            raise ConfigError((error.key,), error.problem) from None
        return {**data, **{field.name: getattr(rule, field.name) for field in fields(rule)}}  # type: ignore[arg-type]

    def build_rule(self, rule: type[Rule]) -> Rule:
        """Make the rule that the entry names, with the entry's keys."""
        return _rule_from_keys(rule, self.model_extra or {})


def _rule_from_keys(rule: type[Rule], keys: dict[str, Any]) -> Rule:
    """Make a rule from a config's keys, or raise a `TrackKeyError` for the first that is wrong."""
    known = [field.name for field in fields(rule)]  # type: ignore[arg-type]
    for key in known:
        if key in TrackConfig.model_fields:
            raise TrackKeyError(
                "rule",
                f"the rule has a key named {key}, which every track already has; rename the "
                "rule's key",
            )
    for key in keys:
        if key not in known:
            raise TrackKeyError(
                key, unknown_key(key, keys[key], [*known, *TrackConfig.model_fields])
            )
    try:
        return adapter_of(rule).validate_python(keys)
    except PydanticUserError:
        problem = (
            "the rule's keys have types that a config cannot give; make them numbers, texts or "
            "lists"
        )
        raise TrackKeyError("rule", problem) from None
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0]) if error["loc"] else "rule"
        if error["type"] == "missing":
            raise TrackKeyError(key, "this key is missing; add it") from None
        problem = error["msg"].replace("Input", "this").partition(", unable")[0]
        raise TrackKeyError(key, problem) from None
