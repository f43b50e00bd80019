"""Expressions of a config, worked out for one trial's values."""

import ast
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine import DesignError
from engine.models.candidates import Labels, values_in_words
from engine.models.formulas import Formula
from experiments.config.schema.fields import ConfigError, KeyPath, require_names
from experiments.config.schema.grids import int_if_whole

Values = Mapping[str, Any]  # a number or a text for each name


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use, and the texts that some of them hold."""

    names: Collection[str]
    labels: Labels


@dataclass(frozen=True)
class Term:
    """An expression, with the key at which the config has it."""

    keys: KeyPath
    formula: Formula

    @classmethod
    def checked(cls, keys: KeyPath, text: str, scope: Scope) -> "Term":
        """Parse an expression, and check the names in it.

        Args:
            keys: Where the config has it, for errors.
            text: The expression.
            scope: The names that it may use.

        Raises:
            ConfigError: If it is malformed, or uses a name that does not exist.
        """
        try:
            formula = Formula(text)
        except DesignError as error:
            raise ConfigError(keys, str(error)) from None
        require_names(keys, formula, scope.names, scope.labels)
        return cls(keys, formula)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the values that the expression uses."""
        return self.formula.names

    def __call__(self, values: Values) -> Any:
        """Evaluate the expression, as a finite number or a text."""
        try:
            result = _evaluate(self.formula, *(values[name] for name in self.names))
        except DesignError as error:
            raise ConfigError(self.keys, str(error)) from None
        if isinstance(result, float) and not math.isfinite(result):
            raise self._error(values, result, "it must be a finite number")
        return result

    def number(self, values: Values, low: float, high: float, whole: bool = False) -> Any:
        """Evaluate the expression, and refuse anything but a number from `low` to `high`."""
        result = self(values)
        if isinstance(result, str) or not low <= result <= high or (whole and result % 1):
            kind = "whole number" if whole else "number"
            raise self._error(values, result, f"it must be a {kind} from {low:g} to {high:g}")
        return result

    def _error(self, values: Values, result: Any, rule: str) -> ConfigError:
        return ConfigError(
            self.keys, f"this is {result}{where_clause(self.names, values)}, but {rule}"
        )


def derived_values(terms: Mapping[str, Term], values: Values) -> dict[str, Any]:
    """Work each derived value out in turn. One that rests on a missing value is missing too."""
    known = dict(values)
    for name, term in terms.items():
        is_missing = any(known[source] is None for source in term.names)
        known[name] = None if is_missing else term(known)
    return {name: known[name] for name in terms}


@lru_cache(100_000)
def _evaluate(formula: Formula, *values: Any) -> Any:
    result = formula(dict(zip(formula.names, values, strict=True))).item()
    # Twelve digits, so that 0.1 * 3 is recorded as 0.3.
    return result if isinstance(result, str) else int_if_whole(float(f"{result:.12g}"))


def where_clause(names: Collection[str], values: Values) -> str:
    """Word the named values as " where x=2", to go in a message; empty with no names."""
    return f" where {values_in_words({name: values[name] for name in names})}" if names else ""


_SIGNS = {" ** ": "^", "*": "×", "==": "=", "!=": "≠", ">=": "≥", "<=": "≤", " else": ", otherwise"}
_TOKENS = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")|(?P<number>\d[\d.]*(?:e[+-]\d+)?)"""
    r"|(?P<sign> \*\* |\*|[=!<>]=|-| else\b)|(?P<name>(?:previous\.)?\w+)"
)


def parsed(expression: str) -> ast.expr:
    """Give the syntax tree of an expression that is known to be sound."""
    return ast.parse(" ".join(expression.splitlines()).strip(), mode="eval").body


def algebra(expression: str, words: Callable[[str], str] = str) -> str:
    """Write an expression as a paper would set out a formula.

    Args:
        expression: In the notation of a config.
        words: Gives what is to stand for each of its names. By default, the names stay.

    Returns:
        The formula, such as "s1 × ratio^2".
    """
    names = Formula(expression).names
    tree = _Unambiguous().visit(parsed(expression))
    text = ast.unparse(tree)

    def replacement(token: re.Match[str]) -> str:
        if token["text"]:
            return f"“{token[0][1:-1]}”"
        if token["sign"]:
            return _SIGNS.get(token[0], "−")
        if token[0] not in names:
            return token[0]
        word = words(token[0])
        # Without brackets, the square of −3 would read as −3^2.
        has_a_sign = re.search(r"^[−-]| [-−+×/] ", word) and not word.startswith("“")
        return f"({word})" if has_a_sign and token[0] != text else word

    return _TOKENS.sub(replacement, text)


class _Unambiguous(ast.NodeTransformer):
    """Rewrites whatever only a reader who knows Python would understand rightly."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = (self.visit(_as_number(each)) for each in (node.left, node.right))
        if isinstance(node.op, ast.Mod):
            return ast.Call(ast.Name("mod"), [left, right], [])
        if isinstance(node.op, ast.FloorDiv):
            return ast.Call(ast.Name("floor"), [ast.BinOp(left, ast.Div(), right)], [])
        return ast.BinOp(left, node.op, right)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return ast.BoolOp(node.op, [self._bracketed(each, ast.BoolOp) for each in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return ast.UnaryOp(node.op, self._bracketed(node.operand, ast.Compare))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        arguments = [self._bracketed(each, ast.IfExp) for each in node.args]
        return ast.Call(node.func, arguments, [self.visit(each) for each in node.keywords])

    def _bracketed(self, node: ast.expr, kind: type[ast.expr]) -> ast.expr:
        visited: ast.expr = self.visit(node)
        return ast.Name(f"({ast.unparse(visited)})") if isinstance(node, kind) else visited


def is_condition(node: ast.expr) -> bool:
    """Say whether an expression is true or false by its very form."""
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return is_negation or isinstance(node, ast.Compare | ast.BoolOp)


def _as_number(node: ast.expr) -> ast.expr:
    return ast.IfExp(node, ast.Constant(1), ast.Constant(0)) if is_condition(node) else node
