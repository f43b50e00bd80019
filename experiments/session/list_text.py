"""A list of trials, as a Methods section would put it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from experiments.config.schema.lists import ListCell, TrialList
from experiments.config.terms import algebra
from experiments.reports.wording import counted
from experiments.session.vocabulary import Vocabulary, alternatives, spelled

Rows = tuple[int, ...]  # places in the list, counted from 1
_MOST_LEVELS = 8  # of a column; more are only counted
_MOST_LETTERS = 30  # of a text that is quoted


def describe_list(
    trial_list: TrialList, main: Collection[Rows], practice: Collection[Rows], words: Vocabulary
) -> Iterator[str]:
    """Say which rows a session uses, what their columns hold, and in what order they come.

    Args:
        trial_list: The study's.
        main: The different sets of rows that the main trials use, over conditions and days.
        practice: The same for practice; none if the session has no practice.
        words: The study's.

    Yields:
        Sentences.
    """
    used = {row for rows in main for row in rows}
    whole = f"a list of {counted(trial_list.length, 'row')}"
    part = "" if len(used) == trial_list.length else f"{len(used):,} of the rows in "
    yield f"The main trials came from {part}{whole}."
    practised = {row for rows in practice for row in rows}
    if practised and practised != used:
        noun = "row" if practised & used else "other row"
        yield f"The practice trials came from {counted(len(practised), noun)}."
    if trial_list.where:
        rule = algebra(trial_list.where, words.noun)
        yield f"A row was used only where the expression [{rule}] was true."
    for name, cells in trial_list.columns.items():
        # Shares of the rows are shares of the trials only if all of them use the same rows.
        yield _column(name, [cells[row - 1] for row in sorted(used)], len(main) == 1, words)
    order = "the order listed" if trial_list.order == "written" else "a fresh random order"
    yield f"The rows came in cycles, each in {order}."


def _column(name: str, cells: Sequence[ListCell], with_shares: bool, words: Vocabulary) -> str:
    counts = Counter(cells)
    holds_texts = isinstance(cells[0], str)
    levels = list(counts) if holds_texts else sorted(counts)
    the = words.the(name, levels)
    opening = f"T{the[1:]}"
    is_long = any(len(str(level)) > _MOST_LETTERS or "\n" in str(level) for level in levels)
    if len(levels) > _MOST_LEVELS or is_long:
        count = spelled(len(levels), "value" if len(levels) == 1 else "different value")
        low, high = (words.value(name, level) for level in (levels[0], levels[-1]))
        return f"{opening} took {count}{'' if holds_texts else f', from {low} to {high}'}."
    if len(levels) == 1 or not with_shares:
        return f"{opening} was {words.levels(name, levels)}."
    if len(set(counts.values())) == 1:
        return f"{opening} was {words.levels(name, levels)}, equally often."
    shares = (
        f"{words.value(name, level)} ({100 * counts[level] / len(cells):.3g}%"
        f"{' of the rows' if level == levels[0] else ''})"
        for level in levels
    )
    return f"{opening} was {alternatives(shares)}."
