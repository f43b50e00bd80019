"""Writes a config's text: afresh from its data, or with one value changed and its comments kept."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from engine.models.formulas import is_numeral
from experiments.config.document import Document
from experiments.config.schema.fields import Unquoted
from experiments.errors import UserError

Keys = tuple[str, ...]


class _AsTyped(yaml.SafeDumper):
    """Writes a config's scalars so that numbers stay numbers, and texts stay texts."""


def _unquoted(dumper: yaml.SafeDumper, text: Unquoted) -> yaml.Node:
    tag = dumper.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return dumper.represent_scalar(tag, str(text))


def _quoted(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    node = dumper.represent_str(text)
    if is_numeral(text):  # PyYAML would not quote 008, which psilab would then read as 8
        node.style = '"'
    elif "\n" in text:
        node.style = "|"
    return node


_AsTyped.add_representer(Unquoted, _unquoted)
_AsTyped.add_representer(str, _quoted)


def config_text(data: Mapping[str, Any]) -> str:
    """Write the `data` of a `Document` as YAML. It has no comments."""
    return yaml.dump(
        data, Dumper=_AsTyped, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def with_value(text: str, keys: Keys, value: Mapping[str, str] | str, remark: str) -> str:
    """Set one value of a config, and put a comment above it.

    Args:
        text: A valid config.
        keys: The path to the value, from the top level down. Missing keys are added.
        value: The new value, with each number as the text to write.
        remark: The comment, without its #.

    Returns:
        The new text. It has all the old comments, but its spacing may differ.

    Raises:
        UserError: If the edit would change any other value.
    """
    from ruamel.yaml.error import YAMLError

    expected = _updated(Document(Path(), text).data, keys, value)
    # Editing in place keeps the anchors, but it also changes every alias of what is edited.
    for in_place in (True, False):
        with suppress(YAMLError, UserError):
            edited = _round_trip(text.replace("\r\n", "\n"), keys, value, in_place)
            # ruamel.yaml drops the comments inside the old value, and some between brackets.
            dropped = _comments(text) - _comments(edited)
            edited = _with_comments(edited, keys, [f"# {remark}", *dropped.elements()])
            if Document(Path(), edited).data == expected:
                return edited.replace("\n", "\r\n") if "\r\n" in text else edited
    raise UserError(
        f"{'.'.join(keys)} cannot be changed without changing other keys; write it, and the keys "
        "above it, without anchors or aliases"
    )


def _round_trip(text: str, keys: Keys, value: Mapping[str, str] | str, in_place: bool) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap
    from ruamel.yaml.resolver import VersionedResolver

    class ScalarsAsText(VersionedResolver):
        """Resolves no number, date or boolean, so that `007` and `1e-3` stay as typed."""

        def add_version_implicit_resolver(
            self, version: Any, tag: Any, regexp: Any, first: Any
        ) -> None:
            if tag.endswith((":null", ":merge")):
                super().add_version_implicit_resolver(version, tag, regexp, first)

    editor = YAML()
    editor.Resolver = ScalarsAsText
    editor.preserve_quotes = True
    editor.width = len(text) + 1000  # so that no line is folded
    editor.indent(mapping=2, sequence=4, offset=2)
    config = parent = editor.load(text)
    for key in keys[:-1]:
        child = parent.get(key) or CommentedMap()
        parent[key] = child if in_place else child.copy()
        parent = parent[key]
    if isinstance(value, str):
        parent[keys[-1]] = value
    else:
        parent[keys[-1]] = CommentedMap(value)
        parent[keys[-1]].fa.set_flow_style()
    stream = io.StringIO()
    editor.dump(config, stream)
    return stream.getvalue()


def _updated(data: Mapping[str, Any], keys: Keys, value: Any) -> dict[str, Any]:
    if len(keys) > 1:
        value = _updated(data.get(keys[0]) or {}, keys[1:], value)
    return {**data, keys[0]: value}


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in re.findall(r"(?<!\S)#.*", text))


def _with_comments(text: str, keys: Keys, comments: list[str]) -> str:
    lines = text.split("\n")
    index = Document(Path(), text).line_of(keys) - 1
    indent = " " * (len(lines[index]) - len(lines[index].lstrip(" ")))
    lines[index:index] = [indent + comment for comment in comments]
    return "\n".join(lines)
