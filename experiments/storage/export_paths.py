"""Takes the folders of the lab's computers out of an export, and keeps its files apart."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

_STAND_IN = "elsewhere"
# Records may come from another system than the one that exports them, so both kinds are matched.
_ROOT = r"(?:[A-Za-z]:[/\\]|~?/|\\\\)"
_OUTSIDE = re.compile(rf"{_ROOT}|(?:.*[/\\])?\.\.[/\\]")
_SEPARATORS = re.compile(r"[/\\]+")
# A folder's name may have spaces, so this may take the words between two paths too.
_FOLDER_IN_TEXT = re.compile(rf"""(?<![^\s'"(=\[]){_ROOT}(?=\S)(?:[^/\\\n":;]+[/\\]+)+""")


def is_outside(name: str) -> bool:
    """Say whether a name in a config is an absolute path, or one that goes up by `..`."""
    return bool(_OUTSIDE.match(name))


def has_absolute_path(text: str) -> bool:
    """Say whether something in a text looks like an absolute path."""
    return bool(_FOLDER_IN_TEXT.search(text))


def without_folders(message: str) -> str:
    """Leave only the last part of each absolute path in a message, such as a device's error."""
    return _FOLDER_IN_TEXT.sub(f"{_STAND_IN}/", message)


def texts_in(value: Any) -> Iterator[str]:
    """Yield each text within JSON data, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Give a copy of JSON data in which each text, keys included, has been through `change`."""
    if isinstance(value, str):
        changed = change(value)
        return value if changed == value else changed  # a config's scalar keeps its class
    if isinstance(value, dict):
        return {change(key): with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return value


class StandIns:
    """Gives each of the lab's folders a stand-in, such as `elsewhere/1`, below the config.

    Two folders never share one, so designs that differed in a path still differ in the export.

    Args:
        config_texts: Every text in the config and in the records' configs.
        files: The names of the files that the study reads.
        places: Folders of this computer that may turn up anywhere, such as the user's home.
    """

    def __init__(
        self, config_texts: Iterable[str], files: Iterable[str], places: Iterable[Path]
    ) -> None:
        folders = [folder for text in config_texts if (folder := _folder_of(text))]
        for name in files:
            is_covered = any(_pattern(folder).match(name) for folder in folders)
            if not is_covered and (folder := _folder_of(name)):
                folders.append(folder)
        folders += [str(place) for place in places if place != place.parent]
        numbers = {folder: number for number, folder in enumerate(dict.fromkeys(folders), 1)}
        # The innermost first, and `a b` before `a_b`, whose pattern matches both.
        in_order = sorted(numbers, key=lambda folder: (-len(folder), folder.count("_")))
        self._replacements = [
            (_pattern(folder), f"{_STAND_IN}/{numbers[folder]}") for folder in in_order
        ]

    def in_text(self, text: str) -> str:
        """Put the stand-ins in a text."""
        if _SEPARATORS.search(text):
            for pattern, stand_in in self._replacements:
                text = pattern.sub(stand_in, text)
        return text

    def in_data(self, value: Any) -> Any:
        """Put the stand-ins in a copy of JSON data."""
        return with_texts(value, self.in_text)


def _folder_of(text: str) -> str:
    """Give the folder of a path that leads away from the config's; empty for any other text."""
    if "\n" in text or not is_outside(text) or re.fullmatch(r"/[^/]*/|/\s.*", text):
        return ""  # a label such as /ba/ is no path
    before_braces = text.partition("{")[0]  # as in faces/{sex}/{face}.png
    match = re.match(r"(.*[^/\\])[/\\]", before_braces)
    return match[1] if match else ""


def _pattern(folder: str) -> re.Pattern[str]:
    """Match a folder, whatever its separators, and also as a session's Methods text spells it."""
    as_prose = folder.replace(" - ", " − ")  # in older records, as if it were a formula
    spellings = dict.fromkeys([folder, as_prose, as_prose.replace("_", " ")])
    body = "|".join(
        _SEPARATORS.pattern.join(map(re.escape, _SEPARATORS.split(text))) for text in spellings
    )
    if not folder.strip("./\\"):  # it tells nothing, so only the names of files need change
        return re.compile(rf"^(?:{body})(?=[/\\])")
    return re.compile(rf"(?<![\w.])(?:{body})(?![\w-])")
