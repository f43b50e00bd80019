"""Conditions and axes in the words that the config gives them."""

from engine.group.differences import Cell
from experiments.config.schema.study import StudyConfig


def level_words(config: StudyConfig, factor: str, level: str) -> str:
    """Name one level of a factor, as within a sentence."""
    own = config.analysis.labels.get(level, level)
    if factor == "condition" and not level[:1].isdigit():
        return own
    return f"{config.words(factor)} {own} {config.unit(factor)}".strip()


def cell_words(config: StudyConfig, cell: Cell) -> str:
    """Name a cell; the name is empty if there are no factors."""
    return ", ".join(level_words(config, factor, level) for factor, level in cell.items() if level)


def axis_words(words: str, unit: str) -> str:
    """Give words their capital and their unit."""
    words = words[0].upper() + words[1:] if words[0].isascii() else words
    return f"{words} ({unit})" if unit else words


def response_axis(config: StudyConfig, forced: bool) -> str:
    """Name the share of trials with the highest response."""
    if config.words("response") != "response":
        return config.axis("response")
    kind = "positive" if config.responses == 2 else "highest"
    return "Proportion correct" if forced else f"Proportion of {kind} responses"
