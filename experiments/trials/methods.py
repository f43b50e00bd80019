"""A written trial, as a Methods section would put it."""

import re

from pydantic import JsonValue

from experiments.config.terms import algebra
from experiments.trials.config import PhaseConfig, QuestionConfig, StimulusEntry, TrialStudyConfig
from stimuli.devices.keys import key_cap

# The unit that each ending of a parameter's name stands for. Longer endings come first.
_UNITS = {
    "_cd_m2": " cd/m²",
    "_cycles": " cycles",
    "_c_deg": " c/deg",
    "_deg_s": " deg/s",
    "_deg": "°",
    "_hz": " Hz",
    "_s": " s",
}
_NOUNS = {"gabor": "a Gabor", "dots": "random dots", "text": "text", "image": "an image"}


def describe_trial(config: TrialStudyConfig) -> str:
    """Describe the phases, the values that vary, the answers and their coding."""
    trial = config.trial
    phases = "; then ".join(map(_PhaseDescriber(config).describe, trial.phases))
    sentences = [
        f"On a background of {config.background_cd_m2:g} cd/m², with a "
        f"{config.fixation.size_deg:g}° fixation dot, each trial showed {phases}."
    ]
    if derived := [f"{name} was {algebra(text)}" for name, text in config.derived.items()]:
        sentences.append(f"Here {'; '.join(derived)}.")
    if trial.vary:
        levels = (f"{k} ({', '.join(map(str, v))})" for k, v in trial.vary.items())
        sentences.append(
            f"On each track, the values of {' and '.join(levels)} were drawn in shuffled cycles, "
            "with no combination twice in a cycle. Where the planned trials did not fill a cycle, "
            "each value came as evenly as their number allowed."
        )
    sentences += [
        f"The value of {name} was drawn uniformly from {span.low:g} to {span.high:g}."
        for name, span in trial.random.items()
    ]
    sentences += [_question(name, question) for name, question in trial.every_question.items()]
    rule = algebra(trial.response or trial.correct or "")
    kind = "An answer was correct" if not trial.response else "A response counted as positive"
    opening = f"{kind} where" if config.responses == 2 else "The response was coded as"
    sentences.append(f"{opening} {rule}.")
    if trial.scored:
        sentences.append(f"Answers were right or wrong only where {algebra(trial.scored)}.")
    return " ".join(sentences)


class _PhaseDescriber:
    """Puts a study's constants in place of their names, and says that the rest varied."""

    def __init__(self, config: TrialStudyConfig) -> None:
        overridden = config.varying_values
        self._constants = {k: v for k, v in config.values.items() if k not in overridden}
        self._names = {*config.given_names(), *config.derived, *config.trial.random}

    def describe(self, phase: PhaseConfig) -> str:
        shown = " and ".join(map(self._stimulus, phase.show))
        if phase.fixation == "false":
            shown = f"{shown}, without the dot," if shown else "a blank"
        shown = shown or "the dot alone"
        if phase.tone_hz:
            shown += f" with a tone of {self._amount(phase.tone_hz, ' Hz', 'a pitch set by ')}"
        unit = " s" if phase.seconds else " frames"
        length = self._amount(phase.seconds or phase.frames, unit, "a time set by ")
        if phase.first_seconds:
            first = self._amount(phase.first_seconds, " s", "a time set by ")
            return f"{shown} for {length} ({first} at first, and after each break or pause)"
        if not phase.until:
            return f"{shown} for {length}"
        limit = f" (at most {length})" if phase.seconds or phase.frames else ""
        return f"{shown} until the {phase.until}{limit}"

    def _stimulus(self, shown: StimulusEntry) -> str:
        parameters = []
        for name, value in shown.parameters.items():
            ending = next((ending for ending in _UNITS if name.endswith(ending)), "")
            stem = name.removesuffix(ending)
            varied = value == stem and stem not in self._constants
            amount = self._amount(value, _UNITS.get(ending, ""), "set by ")
            words = stem.replace("_", " ")
            parameters.append(f"varying {words}" if varied else f"{words} {amount}")
        if shown.when:
            parameters.append(f"only where {algebra(shown.when)}")
        noun = _NOUNS.get(shown.kind, f"a {shown.kind.rpartition(':')[2]}")
        return f"{noun} ({', '.join(parameters)})" if parameters else noun

    def _amount(self, value: JsonValue, unit: str, lead: str) -> str:
        """A constant with its unit, or else `lead` and the expression that varies."""
        text = str(self._constants.get(str(value), value))
        if self._names & {*re.findall(r"\w+", text)}:
            return lead + algebra(text).replace("_", " ")
        return text if text in ("black", "white") else f"{algebra(text)}{unit}"


def _question(name: str, question: QuestionConfig) -> str:
    ways = [", ".join(f"{key_cap(key)} for {answer}" for key, answer in question.answers.items())]
    if question.buttons:
        ways.append(f"on-screen buttons for {', '.join(question.buttons)}")
    limit = f", within {question.response_window_s:g} s" if question.response_window_s else ""
    return f"The {name} was given with {' or '.join(filter(None, ways))}{limit}."
