"""A written trial, as a Methods section would put it."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from engine import DesignError
from engine.models.formulas import CONSTANTS, Formula
from experiments.reports.wording import listed, sentence
from experiments.session.vocabulary import alternatives, amount, spelled
from experiments.trials.coding_text import describe_coding
from experiments.trials.config import (
    MAIN_QUESTION,
    PhaseConfig,
    QuestionConfig,
    StimulusEntry,
    TrialStudyConfig,
    stem_and_unit,
)
from experiments.trials.phrases import Phrases
from experiments.trials.scale_text import describe_scale
from stimuli.devices.keys import key_cap

_NOUNS = {"gabor": "Gabor", "dots": "patch of random dots", "text": "text item"}
_PARAMETERS = {
    "x": "horizontal position",
    "y": "vertical position",
    "frequency": "spatial frequency",
    "counterphase": "counterphase frequency",
    "ramp": "onset and offset ramp",
    "edge": "edge width",
    "count": "number of dots",
    "lifetime": "dot lifetime",
    "noise": "kind of noise",
    "signal": "signal dots",
}
_TEXT_PARAMETERS = ("text", "file", "aperture", "noise", "signal")
_SEQUELS = ("This was followed by", "Next came", "Then came")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def describe_trial(config: TrialStudyConfig) -> str:
    """Describe a written trial.

    Args:
        config: The study's.

    Returns:
        One passage, on the phases, the values that vary, the answers and their coding.
    """
    writer = _TrialWriter(config)
    parts = [*writer.phases(), *writer.values(), *writer.questions(), *describe_coding(config)]
    return " ".join(parts)


class _TrialWriter:
    """Writes the sentences on a trial. A stimulus that comes again is described only once."""

    def __init__(self, config: TrialStudyConfig) -> None:
        self._config = config
        self._trial = config.trial
        self._words = Phrases(config)
        self._names = {*config.given_names(), *config.derived, *config.trial.random, *CONSTANTS}
        self._names |= config.trial.adjusted_names.keys()
        self._described: dict[str, StimulusEntry] = {}  # the last of each kind
        self._has_directions = False

    def phases(self) -> Iterator[str]:
        config = self._config
        yield (
            f"Stimuli appeared on a background of {config.background_cd_m2:g} cd/m², with a "
            f"fixation dot {config.fixation.size_deg:g}° wide."
        )
        for place, phase in enumerate(self._trial.phases):
            opening = _SEQUELS[(place - 1) % len(_SEQUELS)] if place else "Each trial began with"
            yield from self._phase(opening, phase)
            if phase.time_from:
                yield "Response times were measured from the start of this part of the trial."
        if "gabor" in self._described:
            yield "The size of a Gabor is six SDs of its Gaussian envelope."
        if self._has_directions:
            yield "Directions are given anticlockwise from rightward."

    def values(self) -> Iterator[str]:
        words = self._words
        for name, expression in self._config.derived.items():
            yield f"The {words.noun(name)} was {words.quantity(expression)}."
        cycles = "varied from trial to trial in shuffled cycles"
        if len(self._trial.vary) == 1:
            yield sentence(f"{self._varied()[0]} was {cycles}, with no value repeated in a cycle")
        elif self._trial.vary:
            yield (
                f"The following were {cycles}, with no combination repeated within a cycle: "
                f"{'; '.join(self._varied())}."
            )
        for name, span in self._trial.random.items():
            ends = f"{words.value(name, span.low)} to {words.value(name, span.high)}"
            yield f"On each trial, the {words.noun(name)} was drawn uniformly from {ends}."

    def questions(self) -> Iterator[str]:
        for name, question in self._trial.every_question.items():
            opening = "Subjects answered"
            if name != MAIN_QUESTION:
                opening = f"They also reported their {self._words.noun(name)}"
            if question.scale:
                yield from describe_scale(opening, name, question.scale, self._words)
            else:
                yield f"{opening} by {self._ways_to_answer(name, question)}."
            if limit := question.response_window_s:
                yield f"They had {limit:g} s to do so."
            if question.no_answer is not None:
                yield f"No answer in time counted as {self._words.value(name, question.no_answer)}."

    def _phase(self, opening: str, phase: PhaseConfig) -> Iterator[str]:
        length = self._length(phase)
        dot = ", without the fixation dot" if phase.fixation.lower() == "false" else ""
        if not phase.show:
            alone = "a blank screen" if dot else "the fixation dot alone"
            if phase.until and (scale := self._trial.every_question[phase.until].scale):
                alone = f"the {scale.key}, shown" if scale.key != "adjust" else alone
            yield f"{opening} {alone} {length}."
        elif len(phase.show) == 1:
            noun, details = self._stimulus(phase.show[0])
            yield f"{opening} {noun}, shown {length}{dot}."
            yield from details
        else:
            yield f"{opening} {spelled(len(phase.show))} stimuli, shown together {length}{dot}."
            for place, shown in enumerate(phase.show):
                noun, details = self._stimulus(shown)
                which = f"The {_ORDINALS[place]}" if place < len(_ORDINALS) else "The next"
                yield f"{which} was {noun}."
                yield from details
        if phase.fixation.lower() not in ("true", "false"):
            yield f"The dot was present only when {self._words.condition(phase.fixation)}."
        if phase.tone_hz:
            pitch = self._words.quantity(phase.tone_hz, "Hz")
            yield f"A tone sounded meanwhile, whose frequency was {pitch}."
        if phase.first_seconds:
            first = self._duration(phase.first_seconds, "s")
            yield (
                f"This adaptor lasted for {first} instead on the first trial, after a break or any "
                "other interruption, and whenever it differed from the previous trial's."
            )

    def _length(self, phase: PhaseConfig) -> str:
        limit = phase.seconds or phase.frames
        duration = self._duration(limit, "s" if phase.seconds else "frames") if limit else ""
        if not phase.until:
            return f"for {duration}"
        until = f"until the {self._words.noun(phase.until)} was given"
        return f"{until} (for at most {duration})" if duration else until

    def _duration(self, expression: str, unit: str) -> str:
        quantity = self._words.quantity(expression, unit)
        if quantity == "1 frames":
            return "1 frame"
        if expression in self._names and self._varies(expression):
            return f"a time that varied ({quantity.removeprefix('the ')})"
        return f"a time that was {quantity}" if self._varies(expression) else quantity

    def _stimulus(self, shown: StimulusEntry) -> tuple[str, list[str]]:
        """Its noun with its fixed parameters, and sentences on the parameters that vary."""
        kind = _NOUNS.get(shown.kind, shown.kind.rpartition(":")[2])
        parameters = shown.parameters
        fixed = self._fixed(shown)
        earlier = self._described.get(shown.kind)
        self._described[shown.kind] = shown
        if earlier and earlier.parameters.keys() == parameters.keys():
            parameters = {k: v for k, v in parameters.items() if v != earlier.parameters[k]}
            fixed = {name: words for name, words in fixed.items() if name in parameters}
            noun = f"another such {kind}"
            opening = "but with "
        else:
            noun = f"an {kind}" if kind[0].lower() in "aeiou" else f"a {kind}"
            opening = ""
        if fixed:
            noun += f" ({opening}{', '.join(fixed.values())})"
        details = self._varying(shown, (name for name in parameters if name not in fixed))
        if shown.when:
            details.append(f"It was shown only when {self._words.condition(shown.when)}.")
        return noun, details

    def _fixed(self, shown: StimulusEntry) -> dict[str, str]:
        """The words for each parameter that is the same on every trial."""
        fixed = {}
        for name, value in shown.parameters.items():
            noun = self._parameter(shown, name)
            unit = stem_and_unit(name)[1]
            text = str(value)
            if self._is_expression(name, value):
                if not self._varies(text):
                    fixed[name] = f"{noun} {self._words.quantity(text, unit)}"
            elif not self._braced_names(text):
                quoted = name in ("text", "file")
                fixed[name] = f"{noun} {amount(text) if quoted else text}"
        return fixed

    def _varying(self, shown: StimulusEntry, names: Iterable[str]) -> list[str]:
        words = self._words
        sentences = []
        as_named = []  # "its contrast was the contrast" would say nothing
        for name in names:
            text = str(shown.parameters[name])
            stem, unit = stem_and_unit(name)
            noun = self._parameter(shown, name)
            if braced := self._braced_names(text):
                sources = listed(f"the {words.noun(each)}" for each in braced)
                verb = "was" if text == f"{{{braced[0]}}}" else "depended on"
                sentences.append(f"Its {noun} {verb} {sources}.")
            elif text in self._trial.adjusted_names:
                sentences.append(f"Its {noun} was the subject's setting.")
            elif text in self._names and words.noun(text) in (noun, stem):
                as_named.append(noun)
            else:
                sentences.append(f"Its {noun} was {words.quantity(text, unit)}.")
        if as_named:
            verb = "were" if len(as_named) > 1 else "was"
            sentences.append(f"Its {listed(as_named)} {verb} set as described below.")
        return sentences

    def _is_expression(self, name: str, value: JsonValue) -> bool:
        if name in _TEXT_PARAMETERS or str(value).lower() in ("true", "false"):
            return False
        if isinstance(value, list | dict):
            return False
        try:
            return self._names.issuperset(Formula(str(value)).names)
        except DesignError:
            return False

    def _varies(self, expression: str) -> bool:
        return not self._words.constants.keys() >= set(Formula(expression).names)

    def _parameter(self, shown: StimulusEntry, name: str) -> str:
        stem = stem_and_unit(name)[0]
        if stem == "orientation" and shown.kind in ("gabor", "grating"):
            # One angle sets both the stripes and the way that they drift.
            stem = (
                "direction of drift" if "speed_deg_s" in shown.parameters else "tilt from vertical"
            )
        self._has_directions |= stem.startswith("direction")
        return _PARAMETERS.get(stem, stem.replace("_", " "))

    def _braced_names(self, text: str) -> list[str]:
        return [name for name in re.findall(r"\{(\w+)[^}]*\}", text) if name in self._names]

    def _varied(self) -> list[str]:
        """A phrase for each name under `vary`, or for all that have the same levels."""
        words = self._words
        phrases = []
        by_levels: dict[str, list[str]] = {}
        for name, levels in self._trial.vary.items():
            clauses = [clause for level in levels if (clause := words.clause(name, level))]
            if len(clauses) == len(levels):
                phrases.append(f"whether {alternatives(clauses)}")
            else:
                by_levels.setdefault(words.levels(name, levels), []).append(words.the(name, levels))
        for text, names in by_levels.items():
            phrases.append(f"{listed(names)} ({'each ' if len(names) > 1 else ''}{text})")
        return phrases

    def _ways_to_answer(self, name: str, question: QuestionConfig) -> str:
        words = self._words
        ways = []
        if all(key_cap(key) == str(answer) for key, answer in question.answers.items()):
            keys = [key_cap(key) for key in question.answers]
        else:
            keys = [f"{key_cap(k)} for {words.value(name, v)}" for k, v in question.answers.items()]
        if keys:
            ways.append(f"pressing {alternatives(keys)}")
        if buttons := list(question.buttons_by_answer):
            ways.append(f"clicking an on-screen button for {words.levels(name, buttons)}")
        return ", or by ".join(ways)
