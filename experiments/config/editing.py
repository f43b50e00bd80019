"""Changes one value in a YAML file's text, and leaves its layout and comments alone."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from experiments.config.document import Document
from experiments.errors import UserError

Keys = tuple[str, ...]
Edit = tuple[int, int, str]  # what replaces the text from one place to another


@dataclass
class _Node:
    """Where a value stands in the text. Unlike PyYAML's nodes, an alias has a place of its own."""

    event: Any
    end: int
    entries: dict[str, tuple["_Node", "_Node"]] = field(default_factory=dict)


def with_value(text: str, keys: Keys, value: Mapping[str, str] | str, remark: str) -> str:
    """Give the text with a new value at these keys, and a comment above it.

    Args:
        text: A valid config.
        keys: From the top level down. Those that are missing are added.
        value: With its scalars as they are to be written.
        remark: The comment.

    Raises:
        UserError: If no edit would leave every other value as it was.
    """
    wanted = _updated(Document(Path(), text).data, keys, value)
    nodes: list[_Node] = []
    path = [_read(yaml.parse(text, yaml.BaseLoader), nodes)]
    data = wanted[keys[0]]
    while len(path) < len(keys) and (entry := path[-1].entries.get(keys[len(path) - 1])):
        if not entry[1].entries:
            break
        data = data[keys[len(path)]]
        path.append(entry[1])
    edits = _edits(text, path[-1], keys[len(path) - 1], _flow(data), remark)
    # An alias of what changes must keep the old value, so it may have to be written out.
    start, end, _ = edits[0]
    touched = [*path, *(node for node in nodes if start <= node.event.start_mark.index < end)]
    for more in ([], [*_written_out(text, nodes, touched, range(start, end))]):
        edited = text
        for start, end, new in sorted(edits + more, reverse=True):
            edited = edited[:start] + new + edited[end:]
        with suppress(UserError):
            if Document(Path(), edited).data == wanted:
                return edited
    raise UserError(
        f"{'.'.join(keys)} cannot be changed without changing other keys; write it, and the keys "
        "above it, without anchors or aliases"
    )


def _updated(data: Mapping[str, Any], keys: Keys, value: Any) -> dict[str, Any]:
    first, *rest = keys
    return {**data, first: _updated(data.get(first) or {}, tuple(rest), value) if rest else value}


def _read(events: Iterator[Any], nodes: list[_Node]) -> Any:
    """Give the next node, or the event that ends a collection. Every node joins `nodes`."""
    event: Any = next(e for e in events if isinstance(e, yaml.NodeEvent | yaml.CollectionEndEvent))
    if isinstance(event, yaml.CollectionEndEvent):
        return event
    nodes.append(node := _Node(event, event.end_mark.index))
    if isinstance(event, yaml.CollectionStartEvent):
        items = []
        while isinstance(item := _read(events, nodes), _Node):
            items.append(item)
        node.end = item.end_mark.index if event.flow_style else items[-1].end
        if isinstance(event, yaml.MappingStartEvent):
            pairs = zip(items[::2], items[1::2], strict=True)
            node.entries = {getattr(key.event, "value", ""): (key, own) for key, own in pairs}
    return node


def _edits(text: str, parent: _Node, name: str, written: str, remark: str) -> list[Edit]:
    """Replace the parent's entry of this name, or add it before the first; and then comment."""
    newline = "\r\n" if "\r\n" in text else "\n"
    key, old = parent.entries.get(name) or next(iter(parent.entries.values()))
    start = key.event.start_mark
    line, comments = start.index - start.column, [f"# {remark}"]
    indent = " " * (len(text[line : start.index]) - len(text[line : start.index].lstrip(" ")))
    if name in parent.entries:
        edit = (key.end, old.end, f": {written}")
        marks = [(t.start_mark.index, t.end_mark.index) for t in yaml.scan(text, yaml.BaseLoader)]
        gaps = (text[a:b] for (_, a), (b, _) in pairwise(marks) if key.end <= a <= b < old.end)
        comments += [comment for gap in gaps for comment in re.findall(r"#[^\r\n]*", gap)]
    else:
        separator = ", " if parent.event.flow_style else newline + indent
        edit = (start.index, start.index, f"{name}: {written}{separator}")
    above = "".join(f"{indent}{comment}{newline}" for comment in comments)
    return [edit, (line, line, above)]


def _written_out(
    text: str, nodes: list[_Node], touched: list[_Node], replaced: range
) -> Iterator[Edit]:
    anchors = {n.event.anchor for n in touched if not isinstance(n.event, yaml.AliasEvent)}
    for node in nodes:
        start, anchor = node.event.start_mark.index, node.event.anchor
        if isinstance(node.event, yaml.AliasEvent) and anchor in anchors and start not in replaced:
            with suppress(UserError):  # a further key is the simplest way to read an anchor
                old = Document(Path(), f"{text}\n_: *{anchor}").data["_"]
                yield start, node.end, _flow(old)


def _flow(data: Any) -> str:
    """Write a document's data, in which every scalar is a text, on one line."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(map(_flow, data)) + "]"
    plain = data is not None and data != "null" and re.fullmatch(r"-?[\w./+]+([ -][\w./+]+)*", data)
    return data if plain else json.dumps(data, ensure_ascii=False)
