"""What the answers of a written trial mean, as a Methods section would put it."""

import re
from collections.abc import Iterator

from engine import DesignError
from engine.models.formulas import Formula
from experiments.config.terms import is_condition, parsed
from experiments.reports.wording import listed
from experiments.session.vocabulary import alternatives, amount
from experiments.trials.config import MAIN_QUESTION, TrialStudyConfig
from experiments.trials.phrases import Level, Phrases

_MOST_CASES = 4  # levels of a value that are spelled out one by one
Codes = dict[Level, float]  # what each answer is coded as


def describe_coding(config: TrialStudyConfig) -> Iterator[str]:
    """Say which answers are correct, and how answers are coded as the response.

    Args:
        config: The study's.

    Yields:
        Sentences. The coding is worked out for every answer and put in words, or else it is given
        as a formula.
    """
    words = Phrases(config)
    trial = config.trial
    if (trial.response or trial.scale) and not config.response_is_correctness():
        yield _response(config, trial.response_expression, words)
    if trial.correct:
        # The usual way to score a response is to compare it with the stimulus.
        compared = re.fullmatch(r"response == (\w+|\([^()]+\))", trial.correct)
        if compared and config.responses == 2 and _is_true_or_false(compared[1], words):
            condition = words.condition(compared[1])
            yield f"The correct response was 1 when {condition}, and 0 otherwise."
        else:
            yield f"A trial counted as correct if {_rule(config, trial.correct, words)}."
    if trial.scored:
        yield f"An answer was right or wrong only when {words.condition(trial.scored)}."
        if trial.feedback.when != "never":
            yield "Any feedback was limited to those trials."


def _response(config: TrialStudyConfig, expression: str, words: Phrases) -> str:
    trial = config.trial
    if trial.scale and trial.adjusted_names.get(expression, expression) == MAIN_QUESTION:
        return "The response was the setting itself."
    if (trial.scale or trial.uses_response_time) and not is_condition(parsed(expression)):
        setting = trial.adjust.name if trial.adjust else MAIN_QUESTION
        pattern = rf"wrap\((?:answer|{re.escape(setting)}) ?- ?(\w+)(?:, ?(360|180))?\)"
        if error := re.fullmatch(pattern, expression):
            half = amount(int(error[2] or 360) / 2, "deg")
            return (
                f"The response was the error: the setting minus {words.quantity(error[1], 'deg')}, "
                f"from −{half} to {half}."
            )
        return f"The response was {words.quantity(expression)}."
    if config.responses == 2:
        return f"A response counted as 1 if {_rule(config, expression, words)}, and as 0 otherwise."
    if set(Formula(expression).names) == {MAIN_QUESTION}:
        codes = _codes(config, expression, {})
        if codes:
            answers = listed(words.value(MAIN_QUESTION, answer) for answer in codes)
            numbers = listed(f"{code:g}" for code in codes.values())
            return f"The answers {answers} were coded as {numbers}, respectively."
    return f"The response was {words.quantity(expression)}."


def _is_true_or_false(expression: str, words: Phrases) -> bool:
    comparison = r"\w+ [<>=!]=? [\w.\"']+"
    is_comparison = re.fullmatch(rf"\({comparison}( (and|or) {comparison})*\)", expression)
    return bool(is_comparison) or set(words.levels_of(expression)) == {0, 1}


def _rule(config: TrialStudyConfig, expression: str, words: Phrases) -> str:
    """Complete "… counted as 1 if …", by the answers for which the expression is true."""
    near = re.fullmatch(
        r"abs\((?:wrap\()?answer - (\w+)(?:, (?:360|180))?\)\)? <=? ([\d.]+)", expression
    )
    if near and config.trial.scale:
        unit = words.unit(MAIN_QUESTION)
        tolerance = amount(float(near[2]), unit)
        return f"the setting was within {tolerance} of {words.quantity(near[1], unit)}"
    names = Formula(expression).names
    others = [name for name in names if name != MAIN_QUESTION]
    if MAIN_QUESTION not in names or len(others) > 1 or config.trial.scale:
        return words.condition(expression)
    if not others:
        answers = _true_answers(config, expression, {})
        if not answers:
            return words.condition(expression)
        return f"the subject answered {_either(answers, words)}"
    (name,) = others
    cases = {k: _true_answers(config, expression, {name: k}) for k in words.levels_of(name)}
    if cases and all(answers == [level] for level, answers in cases.items()):
        return f"the answer matched the {words.noun(name)}"
    phrases = [
        f"{_either(cases[level], words)} {words.when(name, level)}"
        for level in sorted(
            (level for level, answers in cases.items() if answers),
            key=lambda level: config.trial.levels.index(cases[level][0]),
        )
    ]
    if not phrases or len(cases) > _MOST_CASES:
        return words.condition(expression)
    return f"the subject answered {', or '.join(phrases)}"


def _true_answers(
    config: TrialStudyConfig, expression: str, given: dict[str, Level]
) -> list[Level]:
    return [answer for answer, code in _codes(config, expression, given).items() if code]


def _codes(config: TrialStudyConfig, expression: str, given: dict[str, Level]) -> Codes:
    formula = Formula(expression)
    try:
        return {k: float(formula(given | {MAIN_QUESTION: k})) for k in config.trial.levels}
    except (DesignError, ValueError):  # the check of the trials tells of it, with its line
        return {}


def _either(answers: list[Level], words: Phrases) -> str:
    return alternatives(words.value(MAIN_QUESTION, answer) for answer in answers)
