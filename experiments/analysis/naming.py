"""Subjects, cells and axes in the words that the config gives them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from engine.group.contrasts import Cell
from experiments.config.schema.study import StudyConfig
from experiments.reports.wording import capitalised, listed, listed_names
from experiments.storage.versions import VERSION
from experiments.tables.numbers import loose_number

_NOUNS = ("group", "session", "condition", "track")  # whose levels are names, as in "the old group"
# Names that cannot follow "at", as in "at after 0". Most are of columns that hold 0 or 1.
_NO_NOUN = re.compile(
    r"(after|before|pre|post|at|in|on|off|with|without|is|was|has|same|(in)?(valid|correct|congruent)"
    r"|present|absent|\w+[^\We]ed)|(after|before|is|was|has|with) .*"
)


@dataclass(frozen=True)
class Naming:
    """Puts names into words, as they would stand within a sentence."""

    config: StudyConfig

    def words(self, name: str) -> str:
        """Give the words for a column, a dimension or a parameter."""
        return self.config.words(name)

    def level(self, factor: str, level: str) -> str:
        """Name one level of a factor, as "spatial frequency 4 c/deg"."""
        label = self.config.analysis.labels.get(level, level)
        if "." in label[:-4] and (value := loose_number(label)) is not None:
            label = f"{value:.4g}"  # such as a level of a grid in thirds
        return f"{self.words(factor)} {label} {self.config.unit(factor)}".strip()

    def cell(self, cell: Cell) -> str:
        """Name a cell, as "place fovea, mask on"; the name is empty if it has no levels."""
        return ", ".join(self.level(factor, level) for factor, level in cell.items() if level)

    def where(self, cell: Cell) -> str:
        """Say where something held, as "in the patient group" or "when mask was on"."""
        phrases = []
        clauses = []
        for factor, level in cell.items():
            label = self.config.analysis.labels.get(level, level)
            is_number = loose_number(label.partition(" to ")[0]) is not None
            if not level:
                continue
            if clause := self.config.analysis.labels.get(f"{factor}={level}"):
                clauses.append(clause)
            elif factor == VERSION:
                phrases.append(f"in version {level} of the design")
            elif factor.casefold() == "day":
                phrases.append(f"on day {label}")
            elif factor.casefold() in _NOUNS:
                noun = self.words(factor).lower()
                phrases.append(f"in {noun} {label}" if is_number else f"in the {label} {noun}")
            elif is_number and not _NO_NOUN.fullmatch(self.words(factor).casefold()):
                phrases.append(f"at {self.level(factor, level)}")
            else:
                clauses.append(f"{self.words(factor)} was {label}")
        return " ".join([*phrases, *([f"when {' and '.join(clauses)}"] if clauses else [])])

    def who(self, subject: str, cell: Cell) -> str:
        """Name one subject, or one cell of theirs; the name is empty if there is only one fit."""
        if subject and not subject.startswith("sub-"):
            subject = f"subject {subject}"
        return ", ".join(filter(None, [subject, self.cell(cell)]))

    def several(self, samples: Iterable[tuple[str, Cell]]) -> str:
        """Name some subjects or cells of theirs, as "subjects a and b, mask on; subject c"."""
        by_cell: dict[str, list[str]] = {}
        for subject, cell in samples:
            by_cell.setdefault(self.cell(cell), []).append(subject)
        names = []
        for cell_name, subjects in by_cell.items():
            who = self.who(subjects[0], {})
            if subjects[1:] and who:
                who = listed(subjects) if who == subjects[0] else f"subjects {listed(subjects)}"
            names.append(", ".join(filter(None, [who, cell_name])))
        return listed_names(names)

    def axis(self, words: str, unit: str) -> str:
        """Give words their capital and their unit."""
        return f"{capitalised(words)} ({unit})" if unit else capitalised(words)

    def response_axis(self, forced: bool) -> str:
        """Name the share of trials with the highest response."""
        if self.words("response") != "response":
            return self.config.axis("response")
        if forced:
            return "Proportion correct"
        return f"Proportion of responses that were {self.config.responses - 1}"
