"""What is said when answers mean nothing, and the check of records that no model describes."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.inference.screening import LEAST_TRIALS, ONE_KEY, Flaw, score_flaw
from experiments.config.analysis import AnalysisConfig
from experiments.errors import UserError, choose_from
from experiments.reports.wording import listed
from experiments.storage.headers import Row


class Words(NamedTuple):
    """A flaw as a finding, and what to do about it."""

    finding: str
    advice: str


FLAWS: dict[Flaw, Words] = {
    "chance": Words(
        "answers are at chance", "Check that the task was understood and the stimuli could be seen"
    ),
    "reversed": Words(
        "the keys look reversed", "Check the instructions, and how answers are coded"
    ),
    "one key": Words(
        "one key or answer was given throughout", "Check the keys and the instructions"
    ),
    "misfit": Words(
        "the best model does not describe the data",
        "Look at the curves; widen its ranges, or add a model",
    ),
}


def flaw_findings(flawed: Mapping[str, Flaw]) -> list[str]:
    """Name everyone who has each flaw, however many they are."""
    return [
        f"{'; '.join(names) if any(',' in name for name in names) else listed(names)}: "
        f"{words.finding}. {words.advice}."
        for flaw, words in FLAWS.items()
        if (names := [name for name, own in flawed.items() if own == flaw])
    ]


def plain_flaw(rows: Sequence[Row], choices: int) -> Flaw | None:
    """Judge main trials with no model, by their keys and by how many were correct."""
    if len(rows) < LEAST_TRIALS:
        return None
    keys = Counter(row.text("answer") or row.key or row.text("response") for row in rows)
    scores = [row.number("correct") for row in rows if row.get("correct") is not None]
    flaw = score_flaw(int(sum(scores)), len(scores), 1 / choices, odds=20) if scores else None
    one_key = max(keys.values()) >= (ONE_KEY if flaw else 0.98) * len(rows)
    return "one key" if one_key else flaw


def chosen(labels: Iterable[str], names: Collection[str]) -> str | None:
    """Find which of the names means an observer with these labels; `all` means anyone."""
    own = {"all", *(label.removeprefix("sub-") for label in labels)}
    return next((name for name in names if name.removeprefix("sub-") in own), None)


def require_subjects(settings: AnalysisConfig, subjects: Collection[str]) -> None:
    """Refuse a subject to include or exclude who does not exist, since that is likely a slip."""
    known = [subject.removeprefix("sub-") for subject in subjects]
    for name in (*settings.include, *settings.exclude):
        if not chosen(known, [name]):
            raise UserError(
                f"there is no subject {name} to include or exclude; {choose_from(name, known)}"
            )
