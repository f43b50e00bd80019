"""The expressions of a written trial, in words where there are any, and else as formulas."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from typing_extensions import override

from engine.models.formulas import CONSTANTS, Formula
from experiments.config.schema.grids import int_if_whole
from experiments.config.terms import algebra, is_condition, parsed
from experiments.session.vocabulary import Vocabulary, amount
from experiments.trials.config import TrialStudyConfig

Level = int | float | str
_MOST_LEVELS = 30  # of a list's column; no sentence would go through more
_COMPARISONS: dict[type[ast.cmpop], str] = {
    ast.Eq: "was",
    ast.NotEq: "was not",
    ast.Gt: "was above",
    ast.GtE: "was at least",
    ast.Lt: "was below",
    ast.LtE: "was at most",
}


class Phrases(Vocabulary):
    """Words the expressions of one study.

    Args:
        config: The study's.

    Attributes:
        constants: The named values that are the same on every trial of the study.
    """

    def __init__(self, config: TrialStudyConfig) -> None:
        super().__init__(config)
        self._varied = config.trial.vary
        observed = config.observed_dimensions  # their grids are not their levels
        self._dimensions = {k: grid for k, grid in config.stimuli.items() if k not in observed}
        self._conditions = config.all_conditions.values()
        shown = [entry for phase in config.trial.phases for entry in phase.show]
        self._indices = {name for entry in shown for name in entry.indices}
        self._symbols = self._indices | {
            name for entry in shown for _, name in entry.own_names if len(self.noun(name)) <= 2
        }
        varying = config.varying_values | config.stimuli.keys()
        self.constants = {k: value for k, value in config.values.items() if k not in varying}

    @override
    def noun(self, name: str) -> str:
        # The label of `response` is for a figure's axis, which shows a proportion.
        return name if name == "response" else super().noun(name)

    @override
    def the(self, name: str, levels: Iterable[object] = (None,)) -> str:
        # An array's index is a symbol, as in "when i was 0", and so is a draw such as jx.
        return self.noun(name) if name in self._symbols else super().the(name, levels)

    def levels_of(self, name: str) -> Sequence[Level]:
        """List the values that a name takes on main trials; none if the config has no such list."""
        if name in self._varied:
            return self._varied[name]
        if name in self.constants:
            return [self.constants[name]]
        config = self._config
        if config.trial_list and name in config.trial_list.columns:
            levels = list(dict.fromkeys(config.trial_list.columns[name]))
            return levels if len(levels) <= _MOST_LEVELS else []
        if name in config.varying_values or name in config.values:
            if self._conditions and all(name in each.values for each in self._conditions):
                return list(dict.fromkeys(each.values[name] for each in self._conditions))
            return []
        if name not in self._dimensions or any(name in t.stimuli for t in config.tracks.values()):
            return []
        grid = self._dimensions[name]
        return grid.labels or [int_if_whole(level) for level in grid.array().tolist()]

    def when(self, name: str, level: Level) -> str:
        """Say on which trials a name has a level, as "when the side was −1"."""
        return f"when {self._has_level(name, level)}"

    def formula(self, expression: str) -> str:
        """Write an expression as a formula, with the study's words and constants in it."""
        # An angle's unit is stated where its values are, so its conversion need not be.
        plain = re.sub(
            r"\b(sin|cos|tan)\(radians\((\w+)\)\)",
            lambda call: f"{call[1]}({call[2]})" if self._is_in_degrees(call[2]) else call[0],
            expression,
        )
        return algebra(plain, self._symbol)

    def quantity(self, expression: str, unit: str = "") -> str:
        """Complete "The speed was …"."""
        return self._quantity(parsed(expression), unit)

    def condition(self, expression: str) -> str:
        """Complete "It was shown when …"."""
        return self._condition(parsed(expression))

    def _is_in_degrees(self, name: str) -> bool:
        return self.unit(name) == "deg" and name not in self.constants

    def _symbol(self, name: str) -> str:
        return amount(self.constants[name]) if name in self.constants else self.noun(name)

    def _quantity(self, node: ast.expr, unit: str) -> str:
        formula = Formula(ast.unparse(node))
        if self.constants.keys() >= set(formula.names):
            return amount(formula(self.constants).item(), unit)
        if isinstance(node, ast.Name):
            return self.the(node.id)
        *cases, (_, last) = _cases(_choice_outermost(node))
        if cases:
            said = (
                f"{self._quantity(value, unit)} when {self._condition(_all_of(tests))}"
                for tests, value in cases
            )
            return f"{', otherwise '.join(said)}, and otherwise {self._quantity(last, unit)}"
        text = f"given by {self.formula(formula.text)}"
        return f"{text} (in {unit})" if unit else text

    def _condition(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name) if name in CONSTANTS:
                pass
            case ast.Name(id=name) if set(self.levels_of(name)) == {0, 1}:
                return self._has_level(name, 1)
            case ast.Name(id=name):
                return f"{self.the(name)} was not 0"
            case ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=name)):
                return self._has_level(name, 0)
            case ast.Compare(
                left=ast.Name(id=name),
                ops=[ast.Eq()],
                comparators=[ast.Constant(value=int() | float() | str() as level)],
            ):
                return self._has_level(name, level)
            case ast.Compare(
                left=ast.BinOp(left=ast.Name(id=name), op=ast.Mod(), right=ast.Constant(value=2)),
                ops=[ast.Eq()],
                comparators=[ast.Constant(value=0 | 1 as remainder)],
            ):
                return f"{self.the(name)} was {'odd' if remainder else 'even'}"
            case ast.Compare(
                left=ast.Name(id=name),
                ops=[operator],
                comparators=[
                    ast.Name() | ast.Constant() | ast.UnaryOp(operand=ast.Constant()) as other
                ],
            ) if type(operator) in _COMPARISONS:
                verb = _COMPARISONS[type(operator)]
                return f"{self.the(name)} {verb} {self._quantity(other, self.unit(name))}"
            case ast.BoolOp(op=operator, values=parts):
                joint = " and " if isinstance(operator, ast.And) else " or "
                return joint.join(self._part(part, operator) for part in parts)
        verdict = "was true" if is_condition(node) else "was not 0"
        return f"the expression [{self.formula(ast.unparse(node))}] {verdict}"

    def _part(self, node: ast.expr, joint: ast.boolop) -> str:
        """One of several conditions. Words cannot show whether "and" or "or" binds first."""
        text = self._condition(node)
        is_mixed = isinstance(node, ast.BoolOp) and type(node.op) is not type(joint)
        return f"({text})" if is_mixed else text

    def _has_level(self, name: str, level: Level) -> str:
        if clause := self.clause(name, level):
            return clause
        return f"{self.the(name, self.levels_of(name) or [None])} was {self.value(name, level)}"


def _cases(node: ast.expr) -> Iterator[tuple[list[ast.expr], ast.expr]]:
    """Flatten nested choices into cases, of which the first whose tests all hold is the one."""
    if not isinstance(node, ast.IfExp):
        yield [], node
        return
    for tests, value in _cases(node.body):
        yield [node.test, *tests], value
    yield from _cases(node.orelse)


def _all_of(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if len(tests) > 1 else tests[0]


def _choice_outermost(node: ast.expr) -> ast.expr:
    """Turn `a + b * (k == 1)` into `a + b if k == 1 else a`. With several tests, it stays."""
    if is_condition(node):
        return ast.IfExp(node, ast.Constant(1), ast.Constant(0))
    parts = list(ast.walk(node))
    tests = [part for part in parts if isinstance(part, ast.expr) and is_condition(part)]
    if len(tests) != 1 or any(isinstance(part, ast.IfExp) for part in parts):
        return node
    when_true, when_false = (_Decided(truth).visit(copy.deepcopy(node)) for truth in (1, 0))
    return ast.IfExp(tests[0], when_true, when_false)


class _Decided(ast.NodeTransformer):
    """Puts 1 or 0 in the place of an expression's one test, and drops the terms that vanish."""

    def __init__(self, truth: int) -> None:
        self._truth = truth

    @override
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and is_condition(node):
            return ast.Constant(self._truth)
        node = self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(0), ast.Mult()) | ast.BinOp(_, ast.Mult(), ast.Constant(0)):
                return ast.Constant(0)
            case (
                ast.BinOp(ast.Constant(1), ast.Mult(), rest)
                | ast.BinOp(rest, ast.Mult(), ast.Constant(1))
                | ast.BinOp(ast.Constant(0), ast.Add(), rest)
                | ast.BinOp(rest, ast.Add() | ast.Sub(), ast.Constant(0))
            ):
                return rest
        return node
