"""Reads, from the expression that gives a continuous response, what kind of number it is."""

import ast
import math
from typing import NamedTuple

from engine.models.formulas import Formula
from engine.models.measured import Continuous
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.trials.config import MAIN_QUESTION, TrialConfig


class ResponseForm(NamedTuple):
    """What an expression says of a response.

    Attributes:
        period: One turn, if the response is an angle.
        is_error: Whether a target has been taken from it already.
        keeps_unit: Whether it is surely in the unit of the answer.
    """

    period: float | None
    is_error: bool
    keeps_unit: bool


def answer_names(trial: TrialConfig) -> set[str]:
    """Give the names by which expressions know the answer to the main question."""
    return {MAIN_QUESTION, *([trial.adjust.name] if trial.adjust else [])}


def response_form(trial: TrialConfig, expression: str) -> ResponseForm:
    """Read the form of an expression of a trial's answer."""
    answers = answer_names(trial)
    period: float | None = trial.dial.period if trial.dial else None
    node = ast.parse(expression, mode="eval").body
    turn: float | None = None
    match node:
        case ast.Call(ast.Name("wrap"), [inner]):
            node = inner
            turn = 360
            period = period or turn
        case ast.Call(ast.Name("wrap"), [inner, ast.Constant(int(given) | float(given))]):
            node = inner
            period = turn = given
    has_target = bool(turn and set(Formula(expression).names) - answers)
    first, *others = _terms(node)
    if first in answers and not any(answers & set(Formula(term).names) for term in others):
        is_difference = bool(others) and others[0].startswith("-")
        return ResponseForm(period, is_difference or has_target, True)
    if turn and any(term.removeprefix("-") in answers for term in others):
        return ResponseForm(period, has_target, True)
    return ResponseForm(turn, has_target, False)  # such as the size of an error, which is no angle


def require_same_period(study: Study) -> None:
    """Refuse models of angles whose period is not that of the trial's response."""
    trial = getattr(study.config, "trial", None)
    likelihood = study.designs.overall.likelihood
    if isinstance(trial, TrialConfig) and isinstance(likelihood, Continuous) and likelihood.period:
        period = response_form(trial, trial.response_expression).period
        if period and not math.isclose(period, likelihood.period, rel_tol=0.001):
            problem = (
                f"the trial's response has a period of {period:g}, but the models have a period of "
                f"{likelihood.period:g}; give the models the same period, as in `von_mises(0, "
                f"kappa, guess, {period:g})`"
            )
            raise UserError(study.document.message(("models",), problem))


def _terms(node: ast.expr) -> list[str]:
    """Split a sum into its terms, with a minus sign before those that are taken away."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        sign = "-" if isinstance(node.op, ast.Sub) else ""
        return [*_terms(node.left), sign + ast.unparse(node.right)]
    return [ast.unparse(node)]
