"""A lab's own Python files, which a config names as FILE.py:NAME."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from engine import DesignError, TrackKeyError
from experiments.errors import choose_from
from experiments.files import read_limited

MAX_MEGABYTES = 1
Sources = Mapping[str, str]  # the text of each file, by its name in the config
_T = TypeVar("_T")


def file_of(reference: str) -> str:
    """Give the FILE.py of a reference FILE.py:NAME, or "" for a built-in name."""
    return reference.rpartition(":")[0]


def beside(folder: Path, name: str) -> Path:
    """Find a file that a config in `folder` names.

    Raises:
        DesignError: If there is no such file.
    """
    path = folder / name
    if not path.is_file():
        raise DesignError(f"there is no file {path}; paths are relative to the config")
    return path


def read_source(folder: Path, file: str) -> str:
    """Read a Python file that a config in `folder` names, by Python's rule for its encoding.

    Raises:
        DesignError: If it is missing, or does not decode.
    """
    try:
        return decode_source(read_limited(beside(folder, file), MAX_MEGABYTES))
    except (SyntaxError, UnicodeError):
        raise DesignError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def find_function(
    reference: str, sources: Sources, built_in: Mapping[str, Callable[..., _T]]
) -> Callable[..., _T]:
    """Find a function that a config names.

    Args:
        reference: A built-in name, or FILE.py:NAME.
        sources: The text of the lab's files.
        built_in: psilab's functions of this kind, by name.

    Returns:
        The function.

    Raises:
        DesignError: If there is none of that name, or its file does not load.
    """
    function: Callable[..., _T] = _find(reference, sources, built_in, "function", callable)
    return function


def find_class(
    reference: str, sources: Sources, built_in: Mapping[str, type[_T]], base: Any
) -> type[_T]:
    """Find a class that a config names.

    Args:
        reference: A built-in name, or FILE.py:NAME.
        sources: The text of the lab's files.
        built_in: psilab's classes of this kind, by name.
        base: The class that it must inherit from.

    Returns:
        The class.

    Raises:
        DesignError: If there is none of that name, its file does not load, or it lacks an
            abstract method of `base`.
    """

    def is_wanted(value: object) -> bool:
        return isinstance(value, type) and issubclass(value, base) and value is not base

    cls: type[_T] = _find(reference, sources, built_in, base.__name__.lower(), is_wanted)
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise DesignError(f"{reference} lacks {', '.join(missing)}; define that in the class")
    return cls


@contextmanager
def locating_lab_errors(sources: Sources) -> Iterator[None]:
    """Turn an exception that passed through a lab's file into a message with its line there."""
    try:
        yield
    except TrackKeyError:
        raise  # it names a line of the config
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in sources]
        if not frames:
            raise
        place = f"{frames[-1].filename}:{frames[-1].lineno}"
        raise DesignError(f"{place}: {type(error).__name__}: {error}") from None


def _find(
    reference: str,
    sources: Sources,
    built_in: Mapping[str, object],
    kind: str,
    is_wanted: Callable[[object], bool],
) -> Any:
    file, _, name = reference.rpartition(":")
    members = vars(_module(file, sources[file])) if file else built_in
    known = {key: value for key, value in members.items() if is_wanted(value)}
    if name not in known:
        where = f"in {file}" if file else "built in (your own is written FILE.py:NAME)"
        raise DesignError(f"no {kind} {name} is {where}; {choose_from(name, known)}")
    return known[name]


@lru_cache(32)
def _module(file: str, source: str) -> ModuleType:
    """Run a lab's file under a private name, so that a file called stimuli.py hides nothing."""
    module = ModuleType(f"psilab_lab_{hashlib.sha256(source.encode()).hexdigest()[:16]}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        with locating_lab_errors({file: source}):
            exec(compile(source, file, "exec"), vars(module))
    except (DesignError, SyntaxError, ValueError) as error:
        raise DesignError(f"{file} does not load: {error}") from None
    return module
