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
    """The most trials that the track may take."""
    bayes_factor: float | None = Field(default=None, gt=1)
    """Stop once the best model leads every other by this factor, over the continuous priors too."""
    posterior_sd: dict[str, Positive] = Field(default_factory=dict)
    """Stop once each of these parameters is known to this SD, in the leading model."""
    reversals: PositiveCount | None = None
    """Stop once a staircase has reversed this often."""
    band_width: Positive | None = None
    """Stop once a surface's 95% band is on average this wide, in the units of `along`."""
    band_ratio: float | None = Field(default=None, gt=1)
    """Stop once the top of a surface's 95% band is on average this many times its bottom."""

    def build(self) -> Stop:
        """Give the engine's stopping rule."""
        return Stop(**dict(self))


@cache
def _adapter(rule: type[Rule]) -> TypeAdapter[Rule]:
    """Pydantic reads a dataclass's settings from the class, and the engine knows no pydantic."""
    settings = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)
    setattr(rule, "__pydantic_config__", settings)  # noqa: B010
    return TypeAdapter(rule)


def _add_rule_keys(schema: dict[str, Any]) -> None:
    """Add the built-in rules' keys to a track's JSON schema, from which editors complete them."""
    for name, rule in RULES.items():
        for key, entry in _adapter(rule).json_schema().get("properties", {}).items():
            schema["properties"][key] = entry | {"description": f"`{name}`: {entry['description']}"}
    schema["if"] = {"properties": {"rule": {"enum": list(RULES)}}}
    schema["then"] = {"propertyNames": {"enum": [*schema["properties"], "<<"]}}


class TrackConfig(Entry):
    """One sequence of trials. Any key beyond these is its rule's."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_add_rule_keys)

    rule: str = Field(
        json_schema_extra={"anyOf": [{"enum": [*RULES]}, {"pattern": r"\.py:\w+$"}]},
        description=f"How the next stimulus is chosen: {', '.join(f'`{r}`' for r in RULES)}, or "
        "FILE.py:CLASS with the file beside the config.",
    )
    targets: list[str] = Field(default_factory=list)
    """The parameters that psi-marginal or joint should measure."""
    stop: StopConfig
    """The track ends at whichever of these comes first."""
    max_repeats_in_a_row: PositiveCount | None = None
    """The longest run of one stimulus."""
    stimuli: dict[Name, Dimension] = Field(default_factory=dict)
    """Grids that replace the study's, on this track."""
    parameters: dict[Name, ParameterGrid] = Field(default_factory=dict)
    """Parameters that replace or add to the study's, on this track."""
    models: dict[Name, ModelEntry] = Field(default_factory=dict)
    """Models in place of the study's, on this track."""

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
            raise TrackKeyError("rule", f"every track has the key {key}; rename it in the rule")
    for key in keys:
        if key not in known:
            raise TrackKeyError(
                key, unknown_key(key, keys[key], [*known, *TrackConfig.model_fields])
            )
    try:
        return _adapter(rule).validate_python(keys)
    except PydanticUserError:
        problem = "its keys cannot be read from a config; make them numbers, texts or lists"
        raise TrackKeyError("rule", problem) from None
    except ValidationError as failure:
        error = failure.errors()[0]
        key = str(error["loc"][0]) if error["loc"] else "rule"
        if error["type"] == "missing":
            raise TrackKeyError(key, "this key is missing; add it") from None
        problem = error["msg"].replace("Input", "this").partition(", unable")[0]
        raise TrackKeyError(key, problem) from None
