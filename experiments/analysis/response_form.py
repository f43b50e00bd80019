"""Reads, from the expression that gives a continuous response, what kind of number it is."""

import ast
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.inference.settings import largest_pile
from engine.models.formulas import Formula
from engine.models.measured import Continuous
from experiments.analysis.rows import Caution
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.prose import phrases
from experiments.trials.config import MAIN_QUESTION, TrialConfig

_NUDGE = 1e-3  # of a scale's width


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


def settings_behind(
    study: Study, table: pd.DataFrame, expression: str
) -> tuple[Array, Array] | None:
    """Give the settings from which responses were worked out, if their scale has ends.

    A response such as `speed / reference` does not show when the subject ran out of scale.

    Args:
        study: The study.
        table: Its trials.
        expression: What the response is worked out as; empty if it comes from no scale.

    Returns:
        Each trial's setting, and the sign of the response's slope against it, which is NaN if the
        table does not say. None if there is no such scale, or if the response is the setting.
    """
    trial = getattr(study.config, "trial", None)
    if not (isinstance(trial, TrialConfig) and trial.scale and MAIN_QUESTION in table):
        return None
    scale = trial.scale.build()
    if scale.circular or expression in ("", *answer_names(trial)):
        return None
    settings = table[MAIN_QUESTION].to_numpy(float, na_value=np.nan)
    formula = Formula(expression)
    others = set(formula.names) - answer_names(trial)
    if not others <= set(table):
        return settings, np.full(len(table), np.nan)
    known = {name: np.array(table[name].tolist()) for name in others}
    step = _NUDGE * scale.width
    higher, lower = (
        formula(known | dict.fromkeys(answer_names(trial), near.clip(scale.low, scale.high)))
        for near in (settings + step, settings - step)
    )
    return settings, np.broadcast_to(np.sign(higher - lower), len(table))


def out_of_scale(study: Study, table: pd.DataFrame) -> Iterator[Caution]:
    """Warn of each subject whose settings pile up at a scale's end, unseen by a model."""
    trial = getattr(study.config, "trial", None)
    if not isinstance(trial, TrialConfig) or study.designs.overall.likelihood.discrete:
        return
    say = phrases("cautions")
    for subject, own in table.groupby("subject", sort=False):
        behind = settings_behind(study, own, trial.response_expression)
        if behind and (pile := largest_pile(behind[0])):
            detail = say.piled_up_detail(pile[1], len(own))
            yield Caution(str(subject), {}, say.piled_up(pile[0]), detail, biases=True)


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
