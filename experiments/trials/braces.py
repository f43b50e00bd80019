"""Names and expressions in braces, within a stimulus's text."""

import ast
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from engine import DesignError
from engine.models.formulas import Formula
from experiments.config.terms import Values, parsed


@dataclass(frozen=True)
class BracedName:
    """A value's name in braces. Its value is shown exactly as it is recorded."""

    name: str

    @property
    def names(self) -> tuple[str, ...]:
        """The name alone, as a `Formula` would give it."""
        return (self.name,)

    def __call__(self, values: Values) -> Any:
        """Look the name up among a trial's values."""
        return values[self.name]


def split_at_braces(text: str, known: Collection[str]) -> list[str | BracedName | Formula]:
    """Cut a text into its plain parts, and what stands in braces between them.

    Braces stay in the text, as those of "{a, b}" do, unless they hold a name, a choice with `if`,
    or an expression that uses one of the trial's values.

    Args:
        text: As the config has it.
        known: The names of the trial's values.

    Returns:
        The pieces in order. The first and the last are plain, and may be empty.
    """
    pieces: list[str | BracedName | Formula] = []
    end = 0
    for match in re.finditer(r"\{([^{}]+)\}", text):
        formula = _formula(match[1])
        piece: BracedName | Formula
        if re.fullmatch(r"(previous\.)?\w+", match[1]):
            piece = BracedName(match[1])
        elif formula and (_is_a_choice(formula) or any(k in known for k in formula.names)):
            piece = formula
        else:
            continue
        pieces += [text[end : match.start()], piece]
        end = match.end()
    return [*pieces, text[end:]]


def is_bare_expression(text: str, known: Collection[str]) -> bool:
    """Say whether a text is plainly an expression that has lost its braces.

    That is a choice with `if` that depends on the trial's values, or arithmetic on those values
    alone. Words such as "left or right" and "red/green" are not.
    """
    formula = _formula(text)
    if formula is None or not any(name in known for name in formula.names):
        return False
    tree = parsed(text)
    if isinstance(tree, ast.IfExp):
        return all(name in known for name in Formula(ast.unparse(tree.test)).names)
    is_arithmetic = isinstance(tree, ast.Call) or (isinstance(tree, ast.BinOp) and " " in text)
    return is_arithmetic and all(name in known for name in formula.names)


def _is_a_choice(formula: Formula) -> bool:
    return isinstance(parsed(formula.text), ast.IfExp)


def _formula(text: str) -> Formula | None:
    try:
        with warnings.catch_warnings():  # Python warns of ordinary words such as "1or 2"
            warnings.simplefilter("ignore")
            return Formula(text)
    except DesignError:
        return None
