"""Says what group results leave out, and which of their estimates are censored."""

from collections.abc import Iterator, Mapping, Sequence

from experiments.analysis.quantities import Quantity, SubjectEstimate
from experiments.analysis.results import Results
from experiments.analysis.samples import name_of
from experiments.reports.report import Fields
from experiments.reports.wording import counted, listed, listed_names, sentence


def left_out_of(results: Results) -> dict[str, str]:
    """Give the reason for each subject, or single condition of one, that does not count."""
    reasons = {}
    for observer in results.observers:
        if observer.left_out:
            reasons[observer.name] = observer.left_out
            continue
        for result in observer.results:
            if not result.counted:
                reasons[result.sample.name] = result.finding or f"no fit exists: {result.reason}"
    return reasons


def exclusion_findings(names: Sequence[str], everyone: bool) -> list[str]:
    """Say who stays out of group results; `everyone` is whether no one is left."""
    if not names:
        return []
    if everyone:
        who = f"All {len(names)} are left out, so there are no"
    else:
        who = f"{listed_names(names)} {'are' if names[1:] else 'is'} left out of"
    return [f"{who} group results. To count a subject all the same, add --include ID."]


def exclusion_methods(left_out: Mapping[str, str]) -> Iterator[str]:
    """Say who was left out of group results, and why."""
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, own in left_out.items() if own == reason]
        yield f"Group results leave out {listed_names(names)} ({reason})."


def floor_findings(results: Results) -> Iterator[str]:
    """Say how the fits whose answers ignore the stimulus count in a group."""
    count = sum(result.at_floor for result in results.counted)
    if not count or len(results.every) == 1:
        return
    lost = "any other parameter" if results.sensitivity else "any parameter"
    if len(results.design.models) > 1:
        lost += ", or to the choice of model"
    yield (
        f"Answers that ignore the stimulus ({count} of {counted(len(results.counted), 'fit')}) "
        f"{_counts_as(results, 'count')}add nothing to {lost}. If a subject was not doing the "
        "task, list them under analysis.exclude."
    )


def _counts_as(results: Results, verb: str) -> str:
    kept = [results.config.words(name) for name in sorted(results.sensitivity)]
    return f"{verb} as censored estimates of {listed(kept)}, and " if kept else ""


def floor_methods(results: Results) -> Iterator[str]:
    """Name those fits, for the Methods text."""
    if names := [result.sample.name for result in results.counted if result.at_floor]:
        yield (
            f"The answers of {listed_names(names)} did not depend on the stimulus. They "
            f"{_counts_as(results, 'counted')}added nothing to any "
            f"{'other ' if results.sensitivity else ''}parameter."
        )


def censoring(quantity: Quantity) -> Iterator[str]:
    """Say how many of a quantity's estimates are censored, and how many fits say nothing of it."""
    total = quantity.count + len(quantity.uninformative)
    if total < 2:
        return
    parts = []
    if count := len(quantity.censored):
        place = "its posterior median" if quantity.model else "or near the end of its grid"
        parts.append(
            f"{count} of {total} estimates {'are' if count > 1 else 'is'} censored, which means "
            f"bounded on one side only. Each counts at {place}, so means and differences that "
            "rest on it are rough"
        )
    if count := len(quantity.uninformative):
        verbs = "say nothing about it, and are" if count > 1 else "says nothing about it, and is"
        parts.append(f"{count} of {total} fits {verbs} left out of its means and comparisons")
    if parts:
        yield sentence(f"for {quantity.words}, {'. Also, '.join(parts)}")


def censoring_rows(quantities: Sequence[Quantity]) -> Iterator[Fields]:
    """Yield a row for each estimate that is censored, and each fit that says nothing."""
    for quantity in quantities:
        for entry in quantity.censored:
            limit = entry.low if entry.censored == "above" else entry.high
            yield _row(quantity, entry) | {
                "censored": entry.censored,
                "limit": limit,
                "counts as": entry.value,
            }
        for entry in quantity.uninformative:
            yield _row(quantity, entry) | {"censored": "on both sides, so left out"}


def _row(quantity: Quantity, entry: SubjectEstimate) -> Fields:
    names = {"subject": entry.subject, "condition": name_of(entry.cell) if entry.cell else ""}
    return {"quantity": quantity.name} | {key: name for key, name in names.items() if name}
