"""What is said of answers that ignore the stimulus or the task, and a check with no model."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from engine.inference.answer_check import AnswerProblem, check_score, score_shows_seeing
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError, choose_from
from experiments.storage.headers import Row
from experiments.storage.record import Record

Part = tuple[str, str]  # a session's label and a condition
WHOLE: Part = ("", "")  # stands for all of a subject's trials


class Words(NamedTuple):
    """A flaw as a finding, and what to do about it."""

    finding: str
    advice: str


FLAWS: dict[AnswerProblem, Words] = {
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
}


def plain_flaws(
    records: Sequence[Record], choices: int, failed_easy: bool
) -> dict[Part, AnswerProblem]:
    """Check one subject's answers with no model: as a whole, or else by session and condition.

    Args:
        records: With the rows that count.
        choices: How many answers the question has.
        failed_easy: Whether the subject's easy trials were at chance.

    Returns:
        Each flaw, by the part that has it.
    """
    if choices < 2:  # in a simple reaction, there is only the one key to press
        return {}
    parts: dict[Part, list[Row]] = {}
    for record in records:
        for row in (row for row in record.rows if row.trial_type == "main"):
            parts.setdefault((record.header.session, row.text("condition")), []).append(row)
    if not any(_shows_seeing(rows, choices) for rows in parts.values()):
        every = [row for rows in parts.values() for row in rows]
        flaw = _flaw(every, choices)
        if failed_easy and flaw in (None, "chance") and not _shows_seeing(every, choices):
            flaw = "easy trials"
        if flaw:
            return {WHOLE: flaw}
    flaws = {part: _flaw(rows, choices) for part, rows in parts.items()}
    # People who see nothing in one condition often keep to one key there.
    return {
        part: "chance" if flaw == "one key" else flaw
        for part, flaw in flaws.items()
        if flaw and _scores(parts[part])
    }


def _scores(rows: Sequence[Row]) -> list[bool]:
    return [bool(row["correct"]) for row in rows if row.get("correct") is not None]


def _shows_seeing(rows: Sequence[Row], choices: int) -> bool:
    scores = _scores(rows)
    return bool(scores) and score_shows_seeing(sum(scores), len(scores), 1 / choices)


def _flaw(rows: Sequence[Row], choices: int) -> AnswerProblem | None:
    # A lab's own script need not name the key. Its responses cannot stand in, since those that are
    # all alike may be all correct.
    keys = [row.text("answer") or row.key or "" for row in rows]
    return check_score(_scores(rows), keys, 1 / choices)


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
