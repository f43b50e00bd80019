"""The words in which a Methods text speaks of a study's names and values."""

from collections.abc import Iterable, Sequence

from experiments.config.schema.sessions import Estimate, Setting
from experiments.config.schema.study import StudyConfig

_SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class Vocabulary:
    """Words a study's names by its `analysis.labels`, and their values with their units.

    Args:
        config: The study's.
    """

    def __init__(self, config: StudyConfig) -> None:
        self._config = config
        self._implied_units = config.implied_units()

    def unit(self, name: str) -> str:
        """Give a name's unit, from its grid or else from the way that the trial uses it."""
        return self._config.unit(name) or self._implied_units.get(name, "")

    def noun(self, name: str) -> str:
        """Give the words for a name, without a unit that its label has for a figure's sake."""
        return self._config.words(name).removesuffix(f" ({self.unit(name)})")

    def the(self, name: str, levels: Iterable[object]) -> str:
        """Give "the speed". A name that is only ever 0 or 1 is seldom a noun, so it is quoted."""
        if all(level in (0, 1) for level in levels) and not self.unit(name):
            return f"the value of “{self.noun(name)}”"
        return f"the {self.noun(name)}"

    def title(self, name: str) -> str:
        """Quote the name of a condition, group, session or track, or its label if it has one."""
        return f"“{self._config.analysis.labels.get(name, name)}”"

    def value(self, name: str, value: Setting) -> str:
        """Word one value of a name, as "3 deg/s"."""
        if not isinstance(value, Estimate):
            return amount(value, self.unit(name))
        text = f"the subject's {self.noun(value.estimate)} in session {self.title(value.session)}"
        if value.otherwise is not None:
            text += f" (or {self.value(name, value.otherwise)} until that session was finished)"
        return text

    def levels(self, name: str, levels: Sequence[float | str]) -> str:
        """Word the values that a name can take, as "1, 3 or 9 deg/s"."""
        unit = self.unit(name)
        *first, last = levels
        each = "deg" if unit == "deg" else ""  # the sign for degrees goes with every number
        return alternatives([*(amount(level, each) for level in first), amount(last, unit)])

    def clause(self, name: str, level: float | str) -> str | None:
        """Give the config's own words for one level, from a label such as `side=1`."""
        return self._config.analysis.labels.get(f"{name}={level}")


def amount(value: float | str, unit: str = "") -> str:
    """Word a number with its unit, or quote a text."""
    if isinstance(value, str):
        return f"“{value}”"
    number = f"{value:.10g}"
    if value < 0:
        number = f"−{number[1:]}"
    return f"{number}°" if unit == "deg" else f"{number} {unit}".strip()


def alternatives(items: Iterable[str]) -> str:
    """Join one or more items as "a, b or c"."""
    *rest, last = items
    return f"{', '.join(rest)} or {last}" if rest else last


def spelled(number: int, noun: str = "") -> str:
    """Word a count as running text has it: "one track", "three tracks" or "12 tracks"."""
    word = _SMALL_NUMBERS[number] if number < len(_SMALL_NUMBERS) else f"{number:,}"
    if not noun:
        return word
    return f"{word} {noun}" if number == 1 else f"{word} {noun}s"
