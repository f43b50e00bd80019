"""Finds where a subject ran out of scale, which a response that is worked out may hide."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.inference.settings import largest_pile
from engine.models.formulas import Formula
from experiments.analysis.response_form import answer_names
from experiments.analysis.rows import Caution
from experiments.config.study import Study
from experiments.reports.prose import phrases
from experiments.trials.config import MAIN_QUESTION, TrialConfig

_NUDGE = 1e-3  # of a scale's width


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
