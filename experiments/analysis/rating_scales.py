"""Scales that run from a sure "no" to a sure "yes", and so hold both a choice and a confidence."""

import numpy as np

from engine.arrays import Array, Columns
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError
from experiments.tables.tidy import COUNT

_APART = 0.95  # how often a "yes" is rated on the same side of a "no", if the scale has two ends
_LEAST_TRIALS = 10  # of each response


def choices_and_ratings(ratings: Array, settings: AnalysisConfig) -> dict[str, Array]:
    """Fold a scale at the settings' `yes_from`, into a `response` and a `confidence` from 0 up.

    Args:
        ratings: Numbers, or places among the settings' `ratings`; NaN where there is none.
        settings: Of the analysis.

    Raises:
        UserError: If `yes_from` is not a rating, or the trials' all lie on one side of it.
    """
    cut = first_yes(settings)
    scale = np.unique(ratings[~np.isnan(ratings)])
    noes = int((scale < cut).sum())
    if len(scale) and noes in (0, len(scale)):
        raise UserError(
            f"with yes_from {settings.yes_from}, every rating means {'no' if noes else 'yes'}; "
            "give the first rating that means yes"
        )
    places = np.where(np.isnan(ratings), np.nan, np.searchsorted(scale, ratings) - noes + 0.5)
    return {"response": (np.sign(places) + 1) / 2, "confidence": np.abs(places) - 0.5}


def first_yes(settings: AnalysisConfig) -> float:
    """Give the settings' `yes_from` as a number, or as its place among their `ratings`."""
    text = str(settings.yes_from)
    try:
        return settings.ratings.index(text) if settings.ratings else float(text)
    except ValueError:
        raise UserError(
            f"yes_from is {text}, which is not among the ratings; list them all, from the surest "
            "no to the surest yes, with --ratings or analysis.ratings"
        ) from None


def require_ratings_of_confidence(values: Columns, settings: AnalysisConfig) -> None:
    """Refuse ratings that say which response was given, as a scale with two ends does."""
    rated = ~np.isnan(values["confidence"] + values["response"])
    scale, places = np.unique(values["confidence"][rated], return_inverse=True)
    no, yes = (
        np.bincount(places, (values[COUNT] * (values["response"] == said))[rated], len(scale))
        for said in (0, 1)
    )
    if any(own.sum() < _LEAST_TRIALS or np.count_nonzero(own) < 2 for own in (no, yes)):
        return
    higher = (yes * (no.cumsum() - no / 2)).sum() / (yes.sum() * no.sum())
    if max(higher, 1 - higher) < _APART:
        return
    names = [settings.ratings[int(k)] if settings.ratings else f"{k:g}" for k in scale]
    remedy = ""
    if higher < 0.5:
        names, no, yes = names[::-1], no[::-1], yes[::-1]
        remedy = f"--ratings {','.join(names)} "
    first = names[1 + int((no - yes).cumsum()[:-1].argmax())]
    raise UserError(
        f"the ratings seem to run from a sure no ({names[0]}) to a sure yes ({names[-1]}), since "
        "the two responses have different ones, but meta-d′ needs to know how sure each answer "
        f"was. Give the first rating that means yes, with {remedy}--yes-from {first}, or the same "
        "under `analysis` in a config"
    )
