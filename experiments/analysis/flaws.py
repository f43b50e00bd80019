"""What is said of answers that ignore the stimulus or the task, and a check with no model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.inference.answer_check import AnswerProblem, check_score, score_shows_seeing
from experiments.analysis.samples import name_of
from experiments.config.schema.analysis import AnalysisConfig
from experiments.errors import UserError, choose_from
from experiments.reports.wording import listed_names
from experiments.storage.headers import Row
from experiments.storage.record import Record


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
    "misfit": Words(
        "the best model does not describe the data",
        "Look at the curves; widen its ranges, or add a model",
    ),
}


def flaw_findings(
    flawed: Mapping[str, AnswerProblem], wording: Mapping[str, str] | None = None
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
        f"{listed_names(names)}: {words.finding}. {words.advice}."
        for words, names in having.items()
    ]


def part_name(records: Sequence[Record], record: Record, condition: str) -> str:
    """Name one condition of one of a subject's records, as briefly as tells it from the rest."""
    session = record.header.session if records[1:] else ""
    return name_of({"": f"sub-{record.header.subject}", "session": session, "condition": condition})


def plain_flaws(
    records: Sequence[Record], choices: int, failed_easy: bool
) -> dict[str, AnswerProblem]:
    """Judge one subject with no model: as a whole, or else each session and condition.

    Args:
        records: With the rows that count.
        choices: How many answers the question has.
        failed_easy: Whether the subject's easy trials were at chance.

    Returns:
        Each flaw, by the subject's name or that of the part that has it.
    """
    parts: dict[str, list[Row]] = {}
    for record in records:
        for row in (row for row in record.rows if row.trial_type == "main"):
            parts.setdefault(part_name(records, record, row.text("condition")), []).append(row)
    if not any(_shows_seeing(rows, choices) for rows in parts.values()):
        every = [row for rows in parts.values() for row in rows]
        flaw = _flaw(every, choices)
        if failed_easy and flaw in (None, "chance") and not _shows_seeing(every, choices):
            flaw = "easy trials"
        if flaw:
            return {f"sub-{records[0].header.subject}": flaw}
    flaws = {name: _flaw(rows, choices) for name, rows in parts.items()}
    # People who see nothing in one condition often keep to one key there.
    return {
        name: "chance" if flaw == "one key" else flaw
        for name, flaw in flaws.items()
        if flaw and _scores(parts[name])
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
