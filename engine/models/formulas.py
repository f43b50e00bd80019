"""The expression language of configs, worked out over whole NumPy arrays at once."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from inspect import Parameter, Signature
from itertools import product
from typing import Any, cast

import numpy as np
from scipy.special import expit, ndtr, ndtri
from simpleeval import InvalidExpression, SimpleEval

from engine.arrays import Array, wrap
from engine.errors import DesignError
from engine.models.densities import Density, Distribution
from engine.models.functions import MODEL_FUNCTIONS
from engine.models.mixtures import Mixture

MAX_LENGTH = 1000  # characters
_MAX_DEPTH = 100
_SAME = 1e-9  # relative; the middle of a log grid from 0.5 to 2 must count as 1

PREVIOUS = "previous."  # ahead of a name, for its value on the trial before
CONSTANTS = {"pi": np.pi, "true": 1.0, "false": 0.0}
_OF_ONE = ("sqrt", "exp", "log", "log2", "log10", "abs", "sign", "floor", "ceil", "round", "tanh")
_OF_AN_ANGLE = ("sin", "cos", "tan", "radians", "degrees")


def _of_one(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Allow one argument only. NumPy would take a second for the place to write its result."""
    return lambda x: function(x)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "wrap": wrap,
    **{name: _of_one(getattr(np, name)) for name in (*_OF_ONE, *_OF_AN_ANGLE)},
    "Phi": _of_one(ndtr),
    "probit": _of_one(ndtri),
    "expit": _of_one(expit),
    "hypot": lambda x, y: np.hypot(x, y),
    "atan2": lambda y, x: np.arctan2(y, x),
    "min": lambda first, *rest: reduce(np.minimum, rest, first),
    "max": lambda first, *rest: reduce(np.maximum, rest, first),
    **MODEL_FUNCTIONS,
}


def is_text(value: Any) -> bool:
    """Say whether a value, or an array of them, is text and not a number."""
    return np.asarray(value).dtype.kind == "U"


def is_numeral(text: str) -> bool:
    """Say whether a text spells a number, as "007" does."""
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text))


def _are_numerals(texts: Any) -> bool:
    return all(map(is_numeral, np.unique(texts).tolist()))


def _number(value: Any) -> Array:
    if isinstance(value, Distribution):
        raise TypeError(
            "a density must be the whole of a model's one formula. Densities of settings may also "
            "be mixed, as in (1 - w) * von_mises(a, kappa) + w * von_mises(b, kappa)"
        )
    if is_text(value) and not _are_numerals(value):
        raise TypeError("text is used where a number is expected")
    return np.asarray(value, float)


def _equal(left: Any, right: Any) -> Array:
    if is_text(left) != is_text(right):
        text, number = (left, right) if is_text(left) else (right, left)
        if not _are_numerals(text):
            raise TypeError("text is compared with a number")
        return np.asarray(np.char.mod("%.12g", number) == text)  # "12" is 12, but "007" is not 7
    if is_text(left):
        return np.asarray(np.equal(left, right))
    return np.asarray(np.isclose(left, right, rtol=_SAME, atol=1e-14))


def _less(left: Any, right: Any) -> Array:
    return np.asarray((_number(left) < _number(right)) & ~_equal(left, right))


def _among(value: Any, options: Sequence[Any]) -> Array:
    return np.asarray(reduce(np.logical_or, (_equal(value, option) for option in options)))


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function refuse text in place of a number."""

    def checked(*given: Any, **named: Any) -> Any:
        named = {key: _number(value) for key, value in named.items()}
        return function(*map(_number, given), **named)

    return checked


def _add(left: Any, right: Any) -> Array | Mixture:
    if isinstance(left, Density) and isinstance(right, Density):
        return Mixture.of(left).plus(Mixture.of(right))
    return _number(left) + _number(right)


def _multiply(left: Any, right: Any) -> Array | Mixture:
    density, weight = (left, right) if isinstance(left, Density) else (right, left)
    if isinstance(density, Density):
        return Mixture.of(density).times(_number(weight))
    return _number(left) * _number(right)


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: _of_numbers(operator.sub),
    ast.Mult: _multiply,
    ast.Div: _of_numbers(operator.truediv),
    ast.FloorDiv: _of_numbers(operator.floordiv),
    ast.Mod: _of_numbers(operator.mod),
    ast.Pow: _of_numbers(operator.pow),
    ast.USub: _of_numbers(operator.neg),
    ast.UAdd: _number,
    ast.Not: _of_numbers(np.logical_not),
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: ~_equal(left, right),
    ast.In: _among,
    ast.NotIn: lambda value, options: ~_among(value, options),
    ast.Lt: _less,
    ast.Gt: lambda left, right: _less(right, left),
    ast.LtE: lambda left, right: _less(left, right) | _equal(left, right),
    ast.GtE: lambda left, right: _less(right, left) | _equal(left, right),
}
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.UnaryOp, ast.BinOp, ast.Compare, ast.IfExp),
    *(ast.BoolOp, ast.And, ast.Or, ast.Call, ast.keyword, ast.List, *_OPERATORS),
)


class _ArrayEvaluator(SimpleEval):  # type: ignore[misc]
    """Decides `if`, `and`, `or` and comparisons element by element."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        super().__init__(_OPERATORS, _CHECKED_FUNCTIONS, names)
        self.nodes[ast.List] = lambda node: [self._eval(option) for option in node.elts]

    def _eval_constant(self, node: ast.Constant) -> Array:
        return np.asarray(node.value, str if isinstance(node.value, str) else float)

    def _eval_ifexp(self, node: ast.IfExp) -> Array:
        then = self._eval(node.body)
        otherwise = self._eval(node.orelse)
        if not (is_text(then) or is_text(otherwise)):
            return np.where(_number(self._eval(node.test)), _number(then), _number(otherwise))
        if is_text(then) != is_text(otherwise):
            raise TypeError("it gives text in one case and a number in the other")
        return np.where(_number(self._eval(node.test)), then, otherwise)

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
        return reduce(join, (_number(self._eval(value)) for value in node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        terms = [self._eval(term) for term in (node.left, *node.comparators)]
        links = zip(node.ops, terms, terms[1:], strict=False)
        return reduce(np.logical_and, (_OPERATORS[type(op)](a, b) for op, a, b in links))


class _PreviousAsNames(ast.NodeTransformer):
    """Makes `previous.side` one name, so that it is checked and looked up as any other is."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        if name != PREVIOUS + node.attr:
            return node
        return ast.copy_location(ast.Name(name, ast.Load()), node)


_CHECKED_FUNCTIONS = {name: _of_numbers(function) for name, function in FUNCTIONS.items()}


@dataclass(frozen=True)
class Formula:
    """An expression in Python's notation, such as `s2 if probe_first else 2 * s1`.

    Attributes:
        text: The expression.

    Raises:
        DesignError: If the text is not such an expression.
    """

    text: str

    def __post_init__(self) -> None:
        if len(self.text) > MAX_LENGTH or _depth(self._tree) > _MAX_DEPTH:
            raise DesignError(
                f"an expression may have {MAX_LENGTH:,} characters and {_MAX_DEPTH} levels; "
                "put parts of it under derived"
            )
        nodes = list(ast.walk(self._tree))
        for node in nodes:
            if problem := _problem(node):
                raise DesignError(f"{self.text!r} {problem}")
        if not _lists_follow_in(nodes):
            raise DesignError(
                f"{self.text!r} needs a list of one or more values after each `in`, and nowhere "
                "else, as in x in [1, 2]"
            )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the values that the expression needs, in the order in which they appear."""
        nodes = list(ast.walk(self._tree))
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        used = [node for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
        used.sort(key=lambda node: node.col_offset)
        return tuple(dict.fromkeys(node.id for node in used if node.id not in CONSTANTS))

    @cached_property
    def compared_texts(self) -> list[tuple[str, str]]:
        """Each name that is compared with a quoted text, and that text."""
        pairs: list[tuple[str, str]] = []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                terms = [node.left, *node.comparators]
                terms += [each for term in terms for each in getattr(term, "elts", ())]
                names = [term.id for term in terms if isinstance(term, ast.Name)]
                constants = [term.value for term in terms if isinstance(term, ast.Constant)]
                pairs += product(names, [value for value in constants if isinstance(value, str)])
        return pairs

    def __call__(self, values: Mapping[str, Any]) -> Array:
        """Work the expression out.

        Args:
            values: A number, a text or an array for each of `names`. The arrays broadcast.

        Returns:
            Floats, with 1 for true and 0 for false, or texts; of the broadcast shape.

        Raises:
            DesignError: If it mixes text with numbers, or gives a function the wrong arguments.
        """
        return cast(Array, self.evaluate(values, may_be_density=False))

    def evaluate(self, values: Mapping[str, Any], may_be_density: bool) -> Array | Distribution:
        """Work the expression out as a call does. A model's formula may give a density too."""
        names = CONSTANTS | {name: values[name] for name in self.names}
        try:
            if isinstance(self._tree, ast.Name):  # most are, and an evaluator is slow to make
                result = names[self._tree.id]
            else:
                with np.errstate(all="ignore"):  # callers report a NaN with its place
                    result = _ArrayEvaluator(names).eval(self.text, self._tree)
            if may_be_density and isinstance(result, Distribution):
                return result
            return np.asarray(result) if is_text(result) else _number(result)
        except (TypeError, OverflowError, InvalidExpression) as error:
            cause = "a function has the wrong arguments" if "argument" in str(error) else error
            raise DesignError(f"{self.text!r} cannot be evaluated: {cause}") from None

    @cached_property
    def _tree(self) -> ast.expr:
        try:
            tree = ast.parse(" ".join(self.text.splitlines()).strip(), mode="eval")
            return cast(ast.expr, _PreviousAsNames().visit(tree.body))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise DesignError(
                f"{self.text[:200]!r} is not a number or an expression; write numbers with a "
                "decimal point and no unit, products with *, and comparisons with =="
            ) from None


def _depth(node: ast.AST) -> int:
    level = [node]
    depth = 0
    while level:
        level = [child for parent in level for child in ast.iter_child_nodes(parent)]
        depth += 1
    return depth


def _lists_follow_in(nodes: Sequence[ast.AST]) -> bool:
    options = []
    for node in nodes:
        if isinstance(node, ast.Compare):
            links = zip(node.ops, node.comparators, strict=True)
            options += [term for op, term in links if isinstance(op, ast.In | ast.NotIn)]
    lists = [node for node in nodes if isinstance(node, ast.List)]
    return set(options) == set(lists) and all(each.elts for each in lists)


def _problem(node: ast.AST) -> str | None:
    if isinstance(node, ast.BitXor):
        return "has ^; write a power as **"
    if isinstance(node, ast.Tuple):
        return "has a comma; write decimals with a point, and a list in square brackets"
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) not in FUNCTIONS:
        return f"calls {ast.unparse(node.func)}; the functions are {', '.join(FUNCTIONS)}"
    odd_constant = isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
    if odd_constant or not isinstance(node, _SYNTAX):
        return "may hold only numbers, names, arithmetic, comparisons, and, or, not, and if … else"
    return None


def model_function(formulas: Sequence[Formula]) -> Callable[..., Array | Distribution]:
    """Make a model's function from its one formula, or from one for each outcome."""

    def function(**values: Array) -> Array | Distribution:
        if len(formulas) == 1:
            return formulas[0].evaluate(values, may_be_density=True)
        return np.stack(np.broadcast_arrays(*(formula(values) for formula in formulas)), -1)

    names = dict.fromkeys(name for formula in formulas for name in formula.names)
    if earlier := [name for name in names if name.startswith(PREVIOUS)]:
        raise DesignError(f"the formula uses {earlier[0]}, but {previous_remedy(earlier[0])}")
    arguments = [Parameter(name, Parameter.KEYWORD_ONLY) for name in names]
    vars(function)["__signature__"] = Signature(arguments)
    return function


def previous_remedy(name: str) -> str:
    """Say how a model can get at a value of the trial before, such as `previous.tilt`."""
    own = f"last_{name.removeprefix(PREVIOUS)}"
    return (
        f"a value of the previous trial needs a name of its own. Write `{own}: {name}` under "
        f"`derived`, list {own} under `stimuli` with a grid that spans its values, and use that "
        "name in the model"
    )


def needed_for(names: Iterable[str], derived: Mapping[str, Formula]) -> dict[str, Formula]:
    """Pick the derived values that these names rest on, in the order in which they are defined."""
    wanted = set(names)
    for name in reversed(list(derived)):
        if name in wanted:
            wanted.update(derived[name].names)
    return {name: formula for name, formula in derived.items() if name in wanted}


def with_derived(values: Mapping[str, Any], derived: Mapping[str, Formula]) -> dict[str, Any]:
    """Add each derived value in turn, so that one may use those before it."""
    known = dict(values)
    for name, formula in derived.items():
        known[name] = formula(known)
    return known
