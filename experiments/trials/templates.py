"""Parts of a trial whose numbers are expressions, worked out for each trial's values."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, get_args

import numpy as np
from pydantic import JsonValue, ValidationError
from typing_extensions import override

from engine import DesignError
from engine.models.formulas import Formula
from experiments.config.lab_files import Sources, find_class
from experiments.config.schema.fields import ConfigError, KeyPath, require_known
from experiments.config.schema.grids import int_if_whole
from experiments.config.terms import Scope, Term, Values, where_clause
from experiments.errors import choose_from
from experiments.trials.braces import BracedName, is_bare_expression, split_at_braces
from experiments.trials.config import BESIDE_KIND, StimulusEntry
from stimuli.colour import NAMES, Colour, Dkl
from stimuli.library import BUILT_IN, Adjusted, Canvas, Stimulus
from stimuli.library.stimulus import Frames

_Piece = str | BracedName | Term


@dataclass(frozen=True)
class _TextTemplate:
    """A text in which each name or expression in braces stands for its value."""

    pieces: list[_Piece]

    @property
    def names(self) -> list[str]:
        return [name for each in self.pieces if not isinstance(each, str) for name in each.names]

    def __call__(self, values: Values) -> str:
        return "".join(
            each if isinstance(each, str) else str(int_if_whole(each(values)))
            for each in self.pieces
        )


@dataclass(frozen=True)
class _ListTemplate:
    items: list["_Parameter"]

    @property
    def names(self) -> list[str]:
        return [name for item in self.items for name in item.names]

    def __call__(self, values: Values) -> tuple[Any, ...]:
        return tuple(item(values) for item in self.items)


@dataclass(frozen=True)
class _MappingTemplate:
    parts: dict[str, "_Parameter"]

    @property
    def names(self) -> list[str]:
        return [name for part in self.parts.values() for name in part.names]

    def __call__(self, values: Values) -> dict[str, Any]:
        return {key: part(values) for key, part in self.parts.items()}


_Parameter = Term | _TextTemplate | _ListTemplate | _MappingTemplate


class Absent(Stimulus):
    """Stands in for a stimulus that is left out, so that the trial keeps its onset and duration."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        return [[]]


class StimulusTemplate:
    """Makes the stimulus of one entry under `show`, from each trial's values.

    Args:
        keys: Where the config has the entry.
        shown: The entry.
        scope: The names that its expressions may use.
        sources: The text of the lab's files, one of which may define its kind.
        adjusted: Each value that the subject adjusts, with the name of its question.

    Attributes:
        names: The names of the values that it uses, apart from any that the subject adjusts.
        terms: All its expressions.
        follows: The adjusted value that it uses, if any.

    Raises:
        ConfigError: If its kind, a parameter or a name in an expression does not exist.
    """

    def __init__(
        self,
        keys: KeyPath,
        shown: StimulusEntry,
        scope: Scope,
        sources: Sources,
        adjusted: Mapping[str, str],
    ) -> None:
        scope = Scope([*scope.names, *adjusted], scope.labels)
        self._keys = (*keys, shown.kind)
        self._entry = shown.model_dump_json()
        try:
            self._kind = find_class(shown.kind, sources, BUILT_IN, Stimulus)
        except DesignError as error:
            raise ConfigError(self._keys, str(error)) from None
        fields = self._kind.model_fields
        for name, value in shown.parameters.items():
            if name not in fields:
                remedy = choose_from(name, fields)
                if name.isdigit() and value is None:  # YAML reads {x: 0,5} as {x: 0, 5: null}
                    remedy = "write decimals with a point"
                if name in BESIDE_KIND:
                    remedy = f"write it beside `{shown.kind}`, and not among its parameters"
                raise ConfigError((*self._keys, name), f"unknown key; {remedy}")
        for name, declared in fields.items():
            if declared.is_required() and name not in shown.parameters:
                raise ConfigError((*self._keys, name), "this key is missing; add it")
        if shown.kind in BUILT_IN:
            _refuse_bare_expressions(self._keys, shown, scope)
        self._parameters = {
            name: _parameter((*self._keys, name), value, fields[name].annotation, scope)
            for name, value in shown.parameters.items()
        }
        self._when = Term.checked((*keys, "when"), shown.when or "true", scope)
        parts = (self._when, *self._parameters.values())
        names = dict.fromkeys(name for part in parts for name in part.names)
        self.names = tuple(name for name in names if name not in adjusted)
        self.follows, *others = [name for name in names if name in adjusted] or [""]
        if others:
            problem = f"a stimulus can follow one adjustment, but this has {self.follows} too"
            raise ConfigError(self._keys, f"{problem}; remove {others[0]} from it")
        self._question = adjusted.get(self.follows, "")
        self.terms = [term for part in parts for term in _terms_in(part)]
        self._make_cached = lru_cache(10_000)(self._make)

    def __call__(self, values: Values) -> Stimulus:
        """Make the stimulus for one trial's values."""
        return self._make_cached(*(values[name] for name in self.names))

    def _make(self, *used_values: Any) -> Stimulus:
        values = dict(zip(self.names, used_values, strict=True))
        if self.follows:
            return Adjusted(
                make=_AtSetting(self._entry, tuple(values.items()), self), question=self._question
            )
        return self.stimulus(values)

    def stimulus(self, values: Values) -> Stimulus:
        """Make the stimulus for values that include any setting which it follows."""
        if not self._when.number(values, -math.inf, math.inf):
            return Absent()
        try:
            parameters = {name: part(values) for name, part in self._parameters.items()}
            return self._kind.model_validate(parameters)
        except ValidationError as failure:
            error = failure.errors()[0]
        rule = error["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if not error["loc"] or (name := str(error["loc"][0])) not in self._parameters:
            raise ConfigError(self._keys, rule + where_clause(list(values), values))
        place = where_clause(self._parameters[name].names, values)
        raise ConfigError((*self._keys, name), f"this is {error['input']}{place}, but {rule}")


@dataclass(frozen=True)
class _AtSetting:
    """Makes a stimulus for a setting. Two are equal if they are written alike, and so run on."""

    entry: str
    values: tuple[tuple[str, Any], ...]
    template: StimulusTemplate = field(compare=False)

    def __call__(self, setting: float) -> Stimulus:
        return self.template.stimulus({**dict(self.values), self.template.follows: setting})


def _refuse_bare_expressions(keys: KeyPath, shown: StimulusEntry, scope: Scope) -> None:
    """They would be drawn letter for letter."""
    for name in ("text", "file"):
        text = shown.parameters.get(name)
        if isinstance(text, str) and is_bare_expression(text, scope.names):
            example = text.strip().replace("'", '"')
            raise ConfigError(
                (*keys, name),
                "this looks like an expression, but would be used letter for letter. To have it "
                f"worked out, put it in braces, as in {name}: '{{{example}}}'",
            )


def _terms_in(part: _Parameter) -> Iterator[Term]:
    if isinstance(part, Term):
        yield part
    elif isinstance(part, _TextTemplate):
        yield from (piece for piece in part.pieces if isinstance(piece, Term))
    elif isinstance(part, _ListTemplate):
        for item in part.items:
            yield from _terms_in(item)
    elif isinstance(part, _MappingTemplate):
        for item in part.parts.values():
            yield from _terms_in(item)


def _colour(keys: KeyPath, value: JsonValue, scope: Scope) -> _Parameter:
    """A colour's numbers are expressions, and so is any text but the name of a colour."""
    if isinstance(value, dict):
        if list(value.values()) == [None]:  # YAML's reading of {name} without its quotes
            raise ConfigError(keys, f"write {next(iter(value))} without the braces")
        return _MappingTemplate({k: _colour((*keys, k), v, scope) for k, v in value.items()})
    if isinstance(value, str) and value.lower() in NAMES and keys[-1] not in Dkl.model_fields:
        return _TextTemplate([value])
    if (
        isinstance(value, str)
        and re.fullmatch(r"#\w*|[^\W\d]\w*", value)
        and value not in scope.names
    ):
        remedy = choose_from(value, [*NAMES, *scope.names])
        raise ConfigError(keys, f"there is no colour or value called {value}; {remedy}")
    return _parameter(keys, value, float, scope)


def _parameter(keys: KeyPath, value: JsonValue, annotation: Any, scope: Scope) -> _Parameter:
    """Text is an expression if the parameter takes numbers, unless it is one of its words."""
    if Colour in (annotation, *get_args(annotation)):
        return _colour(keys, value, scope)
    if isinstance(value, list):
        return _ListTemplate(
            [_parameter((*keys, i), v, annotation, scope) for i, v in enumerate(value)]
        )
    if value is None or isinstance(value, dict):
        raise ConfigError(keys, "give this a value; quote a text that starts with a brace")
    accepted = list(_accepted_by(annotation))
    takes_numbers = str not in accepted and any(kind in accepted for kind in (int, float, bool))
    pieces = split_at_braces(str(value), scope.names)
    if not takes_numbers or value in accepted or len(pieces) > 1:
        return _TextTemplate([_piece(keys, piece, scope) for piece in pieces])
    return Term.checked(keys, str(value), scope)


def _piece(keys: KeyPath, piece: str | BracedName | Formula, scope: Scope) -> _Piece:
    if isinstance(piece, Formula):
        return Term.checked(keys, piece.text, scope)
    if isinstance(piece, BracedName):
        require_known(keys, piece.name, scope.names, "value")
    return piece


def _accepted_by(annotation: Any) -> Iterator[Any]:
    """Every type and literal within an annotation."""
    for part in get_args(annotation):
        yield from _accepted_by(part)
    if annotation in (int, float, bool, str) or isinstance(annotation, str):
        yield annotation
