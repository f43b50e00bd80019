"""What is said of answers that ignore the stimulus or the task, and a check with no model."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.inference.screening import LEAST_TRIALS, ONE_KEY, Flaw, score_flaw, score_shows_seeing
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
    "flat": Words(
        "answers do not depend on the stimulus",
        "Check that the task was understood and the range of stimuli is wide enough",
    ),
    "easy trials": Words(
        "answers are at chance, even on the easy trials", "Check that the task was understood"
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


def flaw_findings(
    flawed: Mapping[str, Flaw], wording: Mapping[str, str] | None = None
) -> list[str]:
    """Name everyone who has each flaw, however many they are.

    Args:
        flawed: The flaw of each subject or fit, by its name.
        wording: For some of those names, words in place of the flaw's usual ones.
    """
    having: dict[Words, list[str]] = {}
    for flaw, usual in FLAWS.items():
        for name in (name for name, own in flawed.items() if own == flaw):
            words = Words((wording or {}).get(name, usual.finding), usual.advice)
            having.setdefault(words, []).append(name)
    return [
        f"{'; '.join(names) if any(',' in name for name in names) else listed(names)}: "
        f"{words.finding}. {words.advice}."
        for words, names in having.items()
    ]


def plain_flaw(rows: Sequence[Row], choices: int, failed_easy: bool) -> Flaw | None:
    """Judge a subject's main trials with no model, by their keys and by how many were correct.

    Args:
        rows: The main trials.
        choices: How many answers the question has.
        failed_easy: Whether the subject's easy trials were at chance.
    """
    if len(rows) < LEAST_TRIALS:
        return None
    # A lab's own script need not name the key. Its responses cannot stand in, since those that are
    # all alike may be all correct.
    keys = Counter(filter(None, (row.text("answer") or row.key for row in rows)))
    scores = [row.number("correct") for row in rows if row.get("correct") is not None]
    flaw = score_flaw(int(sum(scores)), len(scores), 1 / choices) if scores else None
    if max(keys.values(), default=0) >= (ONE_KEY if flaw else 0.98) * len(rows):
        return "one key"
    if flaw == "reversed" or not failed_easy:
        return flaw
    seeing = scores and score_shows_seeing(int(sum(scores)), len(scores), 1 / choices)
    return flaw if seeing else "easy trials"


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
