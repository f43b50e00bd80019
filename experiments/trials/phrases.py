"""The expressions of a written trial, in words where there are any, and else as formulas."""

import ast
import re
from collections.abc import Iterable, Sequence

from typing_extensions import override

from engine.models.formulas import Formula
from experiments.config.schema.grids import int_if_whole
from experiments.config.terms import algebra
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
        self._dimensions = config.stimuli
        self._conditions = config.all_conditions.values()
        shown = [entry for phase in config.trial.phases for entry in phase.show]
        self._indices = {name for entry in shown for name in entry.indices}
        varying = config.varying_values | config.stimuli.keys()
        self.constants = {k: value for k, value in config.values.items() if k not in varying}

    @override
    def noun(self, name: str) -> str:
        # The label of `response` is for a figure's axis, which shows a proportion.
        return name if name == "response" else super().noun(name)

    @override
    def the(self, name: str, levels: Iterable[object] = (None,)) -> str:
        # An array's index is a symbol, as in "when i was 0".
        return self.noun(name) if name in self._indices else super().the(name, levels)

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
        plain = re.sub(r"\b(sin|cos|tan)\(radians\((\w+)\)\)", r"\1(\2)", expression)
        return algebra(plain, self._symbol)

    def quantity(self, expression: str, unit: str = "") -> str:
        """Complete "The speed was …"."""
        return self._quantity(_parsed(expression), unit)

    def condition(self, expression: str) -> str:
        """Complete "It was shown when …"."""
        return self._condition(_parsed(expression))

    def _symbol(self, name: str) -> str:
        return amount(self.constants[name]) if name in self.constants else self.noun(name)

    def _quantity(self, node: ast.expr, unit: str) -> str:
        formula = Formula(ast.unparse(node))
        if self.constants.keys() >= set(formula.names):
            return amount(formula(self.constants).item(), unit)
        match node:
            case ast.Name(id=name):
                return self.the(name)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return (
                    f"{self._quantity(body, unit)} when {self._condition(test)}, and otherwise "
                    f"{self._quantity(otherwise, unit)}"
                )
        text = f"given by {self.formula(formula.text)}"
        return f"{text} (in {unit})" if unit else text

    def _condition(self, node: ast.expr) -> str:
        match node:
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
                left=ast.Name(id=name),
                ops=[operator],
                comparators=[ast.Name() | ast.Constant() as other],
            ) if type(operator) in _COMPARISONS:
                verb = _COMPARISONS[type(operator)]
                return f"{self.the(name)} {verb} {self._quantity(other, self.unit(name))}"
            case ast.BoolOp(op=operator, values=parts) if not any(
                isinstance(part, ast.BoolOp) for part in parts
            ):
                joint = " and " if isinstance(operator, ast.And) else " or "
                return joint.join(map(self._condition, parts))
        return f"the expression [{self.formula(ast.unparse(node))}] was true"

    def _has_level(self, name: str, level: Level) -> str:
        if clause := self.clause(name, level):
            return clause
        return f"{self.the(name, self.levels_of(name) or [None])} was {self.value(name, level)}"


def _parsed(expression: str) -> ast.expr:
    return ast.parse(" ".join(expression.split("\n")).strip(), mode="eval").body
