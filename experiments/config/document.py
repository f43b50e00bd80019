"""A YAML file that remembers the line of every key, so that errors can point to it.

Every scalar stays text until the schema says what it is. `1e-3` thus becomes a number where a
number is due, and `no`, `1` and `007` stay as typed everywhere else.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from engine import DesignError, TrackKeyError
from experiments.config.schema.fields import ConfigError, KeyPath, Unquoted
from experiments.errors import UserError
from experiments.files import decoded, read_limited

MAX_MEGABYTES = 1
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 20
_M = TypeVar("_M", bound=BaseModel)
_REMEDIES = {
    "missing": "this key is missing; add it",
    "model_type": "this needs `key: value` entries, indented below it",
    "dict_type": "this needs `key: value` entries, indented below it",
    "list_type": "this needs a list, such as [a, b]",
    "too_short": "this is empty; give at least one entry",
    "float_parsing": "{input!r} is not a number; write it with a decimal point and no unit",
    "int_parsing": "{input!r} is not a whole number",
    "string_pattern_mismatch": "{input!r} is not allowed here; it must match {ctx[pattern]}",
}


class Document:
    """A YAML file that has been read, and can give the line of any key in a message.

    Args:
        path: The file.
        text: What to read in place of the file's content.

    Attributes:
        path: The file.
        text: The YAML that was read.
        data: Its dictionaries and lists. A scalar is None, `Unquoted` or, if quoted, a `str`.
        warnings: A warning for each list whose numbers are probably not what their author meant.

    Raises:
        UserError: If it is not a YAML mapping, repeats a key, or is past a limit.
    """

    def __init__(self, path: Path, text: str | None = None) -> None:
        self.path = path
        self.text = decoded(read_limited(path, MAX_MEGABYTES), path) if text is None else text
        self.warnings: list[str] = []
        self._lines: dict[KeyPath, int] = {(): 1}
        self._value_count = 0
        try:
            root = yaml.compose(self.text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = "indent with spaces, close every bracket, and quote text that holds a colon"
            if "\u00a0" in "".join(self.text.splitlines()[max(0, line - 2) : line]):
                remedy = (
                    "this line or the one before has a no-break space; retype it as a plain space"
                )
            raise UserError(f"{path}:{line}: not valid YAML ({error.problem}); {remedy}") from None
        except yaml.reader.ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise UserError(
                f"{path}:{line}: this line has a control character; retype it"
            ) from None
        except RecursionError:
            raise UserError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels") from None
        if not isinstance(root, yaml.MappingNode):
            raise UserError(f"{path}:1: the file needs `key: value` lines")
        self.data: dict[str, Any] = self._data_of(root, ())

    def validated(self, model: type[_M], data: dict[str, Any] | None = None) -> _M:
        """Check the data against a schema.

        Args:
            model: The schema.
            data: In place of the file's own, if the content of another file has been added to it.

        Returns:
            The data as an instance of it.

        Raises:
            UserError: With the line and the remedy of each of the first ten errors.
        """
        try:
            return model.model_validate(data or self.data)
        except ValidationError as failure:
            messages = [self._explained(dict(error)) for error in failure.errors()[:10]]
            raise UserError("\n".join(dict.fromkeys([*self.warnings, *messages]))) from None

    def line_of(self, keys: KeyPath) -> int:
        """Give a key's line, from 1. For a missing key, give that of the nearest key above it."""
        while keys not in self._lines:
            keys = keys[:-1]
        return self._lines[keys]

    def message(self, keys: KeyPath, problem: str) -> str:
        """Put the file, the line and the name of a key in front of a problem with that key."""
        if name := ".".join(map(str, keys)):
            problem = f"{name}: {problem}"
        return f"{self.path}:{self.line_of(keys)}: {problem}"

    @contextmanager
    def errors_at(self, *keys: str | int) -> Iterator[None]:
        """Report the config errors that a `with` block raises at a key of this file.

        Args:
            *keys: The path to the key that the block works on. An error may name one below it.

        Raises:
            UserError: In place of a `DesignError` or a `ConfigError`, with the file and the line.
        """
        try:
            yield
        except TrackKeyError as error:
            raise UserError(self.message((*keys, *error.key.split(".")), error.problem)) from None
        except ConfigError as error:
            raise UserError(self.message((*keys, *error.keys), str(error))) from None
        except DesignError as error:
            raise UserError(self.message(keys, str(error))) from None

    def _explained(self, error: dict[str, Any]) -> str:
        keys = tuple(key for key in error["loc"] if key != "[key]")
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, ConfigError):
            return self.message(keys + cause.keys, str(cause))
        if error["input"] is None:
            return self.message(keys, "this has no value; give one")
        remedy = _REMEDIES.get(error["type"], "").format(**error)
        return self.message(keys, remedy or str(cause or error["msg"].replace("Input", "this")))

    def _data_of(self, node: yaml.Node, keys: KeyPath) -> Any:
        self._value_count += 1
        if self._value_count > MAX_VALUES or len(keys) > MAX_DEPTH:
            limit = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise UserError(
                self.message(
                    keys[:1], f"with its YAML aliases expanded, this exceeds the limit of {limit}"
                )
            )
        if isinstance(node, yaml.ScalarNode):
            if node.style:
                return node.value
            return None if node.value in ("", "~", "null") else Unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            if not _holds_names(keys) and (problem := _mistyped_numbers(node)):
                self.warnings.append(self.message(keys, problem))
            for index, item in enumerate(node.value):
                self._lines[(*keys, index)] = item.start_mark.line + 1
            return [self._data_of(item, (*keys, index)) for index, item in enumerate(node.value)]
        return self._mapping(node, keys)

    def _mapping(self, node: yaml.Node, keys: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        entries: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(self.message(keys, "a key must be plain text; quote it"))
            place = (*keys, key.value)
            earlier = self._lines.get(place)
            self._lines[place] = key.start_mark.line + 1
            if key.value in entries:
                problem = f"this key is repeated (first on line {earlier}); remove one of them"
                raise UserError(self.message(place, problem))
            if key.value != "<<":
                entries[key.value] = self._data_of(value, place)
                continue
            sources = self._data_of(value, place)
            for source in sources if isinstance(sources, list) else [sources]:
                if not isinstance(source, dict):
                    raise UserError(self.message(place, "only `key: value` entries can be merged"))
                merged = source | merged
        return merged | entries


def _holds_names(keys: KeyPath) -> bool:
    """Whether the list is of subjects, sessions or choices, which stay as they are typed."""
    names = {"analysis", "subjects", "participants", "counterbalancing", "buttons"}
    return bool(names & {*keys}) or keys[-1] in ("sessions", "tracks", "conditions")


def _mistyped_numbers(node: yaml.SequenceNode) -> str | None:
    """Find decimal commas, as in [0,2, 0,4], and a leading zero that a number would lose."""
    items = node.value
    if not all(isinstance(item, yaml.ScalarNode) and not item.style for item in items):
        return None
    if not all(re.fullmatch(r"[-+]?\d+", item.value) for item in items):
        return None
    # For each comma, whether the next number follows it with no space.
    touching = [one.end_mark.index + 1 == two.start_mark.index for one, two in pairwise(items)]
    # [0,90,180] is a list typed tightly. Only pairs that are set apart by spaces look decimal.
    in_pairs = not all(touching) and not any(one and two for one, two in pairwise(touching))
    for place, item in enumerate(items):
        leading_zero = re.match(r"[-+]?0\d", item.value)
        if place and touching[place - 1] and (in_pairs or leading_zero):
            whole = items[place - 1].value
            return (
                f"{whole},{item.value} is read as two numbers, since commas separate a list. Write "
                f"decimals with a point, as in {whole}.{item.value}; or put a space after "
                "every comma"
            )
        if leading_zero:
            return (
                f"{item.value} is read as the number {int(item.value)}. Write that, or keep its "
                f'zeros by quoting it: "{item.value}"'
            )
    return None
