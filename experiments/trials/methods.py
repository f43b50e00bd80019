"""A written trial, as a Methods section would put it."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from engine import DesignError
from engine.models.formulas import CONSTANTS, Formula, needed_for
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
from experiments.trials.definitions import definitions
from experiments.trials.phrases import Level, Phrases
from experiments.trials.scale_text import describe_scale
from stimuli.colour import Colour
from stimuli.devices.keys import key_cap
from stimuli.library import BUILT_IN
from stimuli.library.stimulus import Figure

_NOUNS = {
    "gabor": "Gabor",
    "dots": "patch of random dots",
    "text": "text item",
    "noise": "patch of noise",
    "glass": "Glass pattern",
}
# Defaults without which a reader could not picture the stimulus.
_STATED_DEFAULTS = {
    "dots": ("aperture", "dot_size_deg", "luminance_cd_m2", "coherence", "noise", "signal"),
    "noise": ("distribution", "aperture"),
    "glass": ("pattern", "pairs", "separation_deg", "dot_size_deg", "luminance_cd_m2", "coherence"),
    **dict.fromkeys(("ring", "line"), ("width_deg", "luminance_cd_m2")),
    **dict.fromkeys(("disc", "rectangle", "polygon", "arrow"), ("luminance_cd_m2",)),
    "text": ("height_deg", "luminance_cd_m2"),
}
_PARAMETERS = {
    "x": "horizontal position",
    "y": "vertical position",
    "frequency": "spatial frequency",
    "counterphase": "counterphase frequency",
    "counterphase_start": "starting temporal phase",
    "ramp": "onset and offset ramp",
    "edge": "edge width",
    "count": "number of dots",
    "lifetime": "dot lifetime",
    "noise": "kind of noise",
    "signal": "signal dots",
    "direction_sd": "SD of directions",
    "speed_sd": "SD of speeds",
    "flow": "flow angle",
    "rms_contrast": "RMS contrast",
    "grain": "grain width",
    "update": "update rate",
    "pairs": "number of dot pairs",
    "pattern": "form",
    "separation": "separation within a pair",
    "sides": "number of sides",
    "outline": "outline thickness",
    "head": "head length and width",
}
_TEXT_PARAMETERS = (
    "flow_speed",
    "text",
    "file",
    "aperture",
    "noise",
    "signal",
    "pattern",
    "distribution",
)
_EXTREMES = ("black", "white")
_CHOICES = {
    ("luminance_cd_m2", "white"): "at the monitor's white",
    ("luminance_cd_m2", "black"): "at the monitor's black",
    ("opaque", "True"): "covering the stimuli listed before it",
    ("opaque", "False"): "added to the other stimuli",
    ("aperture", "circle"): "circular aperture",
    ("aperture", "square"): "square aperture",
    ("flow_speed", "even"): "flow of even speed",
    ("flow_speed", "graded"): "graded flow",
    ("distribution", "gaussian"): "Gaussian",
    ("distribution", "binary"): "binary",
    ("noise", "direction"): "each noise dot keeping a random direction",
    ("noise", "walk"): "noise dots on a random walk",
    ("noise", "position"): "noise dots in new places on each frame",
    ("signal", "same"): "the same signal dots throughout",
    ("signal", "different"): "signal dots drawn afresh on each step",
}
_COLOUR_PARTS = {
    "shares": "red, green and blue shares",
    "xy": "CIE 1931 xy",
    "cone_contrast": "L, M and S cone contrasts",
    "dkl": "DKL",
    "azimuth_deg": "azimuth (in degrees)",
    "elevation_deg": "elevation (in degrees)",
}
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
    return " ".join([*parts, *writer.records()])


def _noun(shown: StimulusEntry) -> str:
    noun = _NOUNS.get(shown.kind, shown.kind.rpartition(":")[2])
    given = shown.parameters
    if shown.kind == "noise":
        spectrum = "band-pass" if "frequency_c_deg" in given else "white"
        noun = f"patch of {'' if 'update_hz' in given else 'still '}{spectrum} noise"
        if "grain_deg" not in given:
            noun += " with grains of one pixel"
    if not shown.indices:
        return noun
    first, *rest = noun.partition(" of ")
    return f"array of {first}{'es' if first == 'patch' else 's'}{''.join(rest)}"


def _with_stated_defaults(shown: StimulusEntry) -> StimulusEntry:
    names = list(_STATED_DEFAULTS.get(shown.kind, ()))
    given = shown.parameters
    if "colour" in given:  # which sets the luminance, unless that is a number
        given = {k: v for k, v in given.items() if k != "luminance_cd_m2" or v not in _EXTREMES}
        names = [name for name in names if name != "luminance_cd_m2"]
    if shown.kind == "dots" and "coherence" not in given:  # there are no noise dots
        names = [name for name in names if name not in ("noise", "signal")]
    if shown.kind == "dots" and "flow_deg" in given:
        names.append("flow_speed")
    if shown.kind == "noise" and "frequency_c_deg" in given:
        names.append("bandwidth_octaves")
        if "orientation_deg" in given:
            names.append("orientation_bandwidth_deg")
    defaults = {k: BUILT_IN[shown.kind].model_fields[k].default for k in names if k not in given}
    return shown.model_copy(update={"parameters": given | defaults})


def _is_another(shown: StimulusEntry, earlier: StimulusEntry) -> bool:
    """Whether all that was said of an earlier one holds for this, unless it is said afresh."""
    if earlier.when and not shown.when:
        return False
    has_same_draws = {*shown.random, *shown.shuffled} == {*earlier.random, *earlier.shuffled}
    has_same_keys = shown.parameters.keys() == earlier.parameters.keys()
    return _noun(shown) == _noun(earlier) and has_same_keys and has_same_draws


def _overlaps(phases: Iterable[PhaseConfig]) -> Iterator[str]:
    """Say what coloured figures did to what lay under them, where no `opaque` has said it."""
    for phase in phases:
        for place, shown in enumerate(phase.show):
            is_figure = issubclass(BUILT_IN.get(shown.kind, object), Figure)
            colour = shown.parameters.get("colour") if is_figure else None
            if not colour or "opaque" in shown.parameters or not (place or shown.indices):
                continue
            if isinstance(colour, dict) and colour.keys() & {"cone_contrast", "dkl"}:
                yield (
                    "Dots or a figure whose colour is given relative to the background added that "
                    "difference to anything that they overlapped."
                )
            else:
                yield (
                    "Dots or a figure with a colour of their own covered any stimulus that they "
                    "overlapped, if it is listed before them."
                )


def _plain_colour(written: JsonValue) -> Colour | None:
    """The colour, unless it has an expression."""
    try:
        return Colour.model_validate(written)
    except ValueError:
        return None


class _TrialWriter:
    """Writes the sentences on a trial. A stimulus that comes again is described only once."""

    def __init__(self, config: TrialStudyConfig) -> None:
        self._config = config
        self._trial = config.trial
        self._words = Phrases(config)
        self._names = {*config.given_names(), *config.derived, *config.trial.random, *CONSTANTS}
        self._names |= config.trial.adjusted_names.keys()
        self._shown = [shown for phase in config.trial.phases for shown in phase.show]
        self._names |= {name for shown in self._shown for _, name in shown.own_names}
        self._described: dict[str, StimulusEntry] = {}  # the last of each kind
        self._has_directions = False

    def phases(self) -> Iterator[str]:
        config = self._config
        colour = f" (colour {config.fixation.colour})" if config.fixation.colour else ""
        yield (
            f"Stimuli appeared on a background of {config.background_in_words()}, with a "
            f"fixation dot {config.fixation.size_deg:g}° wide{colour}."
        )
        for place, phase in enumerate(self._trial.phases):
            opening = _SEQUELS[(place - 1) % len(_SEQUELS)] if place else "Each trial began with"
            yield from self._phase(opening, phase)
            if phase.time_from:
                yield "Response times were measured from the start of this part of the trial."
        yield from dict.fromkeys(text for shown in self._shown for text in definitions(shown))
        yield from dict.fromkeys(_overlaps(self._trial.phases))
        if config.grey_pictures:
            if any(shown.kind == "image" for shown in self._shown):
                yield "Images were converted to grey."
            if any(shown.kind not in BUILT_IN for shown in self._shown):
                yield "Any stimulus that PsychoPy drew was converted to grey."
        if self._has_directions:
            yield "Directions are given anticlockwise from rightward."

    def values(self) -> Iterator[str]:
        words = self._words
        for name, expression in self._config.derived.items():
            if name not in self._only_recorded():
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

    def records(self) -> Iterator[str]:
        words = self._words
        for name in self._only_recorded():
            formula = words.formula(self._config.derived[name])
            yield f"For the analysis, “{words.noun(name)}” was recorded on each trial as {formula}."

    def _only_recorded(self) -> list[str]:
        """The derived values that bear neither on what is shown nor on the coding of answers."""
        config = self._config
        written = re.findall(r"\w+", config.trial_names().expressions)
        used = needed_for(written, config.formulas)
        return [name for name in config.derived if name not in used]

    def questions(self) -> Iterator[str]:
        for name, question in self._trial.every_question.items():
            opening = "Subjects answered"
            if name != MAIN_QUESTION:
                prompt = " ".join(question.prompt.split())
                about = f"({amount(prompt)})" if prompt else f"on {amount(self._words.noun(name))}"
                opening = f"They also answered a further question {about},"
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
        kind = _noun(shown)
        shown = _with_stated_defaults(shown)
        parameters = shown.parameters
        fixed = self._fixed(shown)
        earlier = self._described.get(shown.kind)
        self._described[shown.kind] = shown
        if earlier and _is_another(shown, earlier):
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
        if shown.indices:
            return noun, [self._elements(shown, details)]
        sentences = [sentence(clause) for clause in details]
        if shown.when:
            sentences.append(f"It was shown only when {self._words.condition(shown.when)}.")
        return noun, sentences

    def _elements(self, shown: StimulusEntry, varying: list[str]) -> str:
        """One sentence on an array, however many elements it has."""
        words = self._words
        indices = (f"each {words.noun(k)} {self._among(k, v)}" for k, v in shown.indices.items())
        clauses = []
        for name, span in shown.random.items():
            ends = f"{words.value(name, span.low)} to {words.value(name, span.high)}"
            clauses.append(f"{words.the(name)} was drawn uniformly from {ends}")
        for name, levels in shown.shuffled.items():
            among = self._among(name, levels)
            clauses.append(f"{words.the(name)} was drawn without replacement {among}")
        clauses += varying
        if shown.when:
            clauses.append(f"it was shown only when {words.condition(shown.when)}")
        on_each = f": for each element, {'; '.join(clauses)}" if clauses else ""
        return f"It had one element for {listed(indices)}{on_each}."

    def _among(self, name: str, levels: str | list[Level]) -> str:
        if isinstance(levels, list):
            return f"from among {listed(self._words.value(name, level) for level in levels)}"
        if self._varies(levels):
            return (
                f"from 0 to one less than {self._words.quantity(levels).replace('given by ', '')}"
            )
        return f"from 0 to {self._words.quantity(f'({levels}) - 1')}"

    def _fixed(self, shown: StimulusEntry) -> dict[str, str]:
        """The words for each parameter that is the same on every trial."""
        fixed = {}
        for name, value in shown.parameters.items():
            noun = self._parameter(shown, name)
            unit = stem_and_unit(name)[1]
            text = str(value)
            if name == "colour" and (colour := _plain_colour(value)):
                fixed[name] = f"colour {colour}"
            elif name == "colour" and isinstance(value, list | dict):
                continue
            elif self._is_expression(name, value):
                if not self._varies(text):
                    quantity = self._words.quantity(text, unit)
                    fixed[name] = f"{noun} {'1 octave' if quantity == '1 octaves' else quantity}"
            elif (name, text) in _CHOICES:
                fixed[name] = _CHOICES[name, text]
            elif not self._braced_names(text):
                quoted = name in ("text", "file")
                fixed[name] = f"{noun} {amount(text) if quoted else text}"
        return fixed

    def _varying(self, shown: StimulusEntry, names: Iterable[str]) -> list[str]:
        """A clause on each of these parameters."""
        words = self._words
        sentences = []
        as_named = []  # "its contrast was the contrast" would say nothing
        for name in names:
            text = str(shown.parameters[name])
            stem, unit = stem_and_unit(name)
            noun = self._parameter(shown, name)
            if name == "colour" and isinstance(shown.parameters[name], list | dict):
                sentences.append(f"its colour was given by {self._parts(shown.parameters[name])}")
            elif braced := self._braced_names(text):
                sources = listed(amount(words.noun(each)) for each in braced)
                sources = f"the value{'s' if len(braced) > 1 else ''} of {sources}"
                verb = "was given by" if text == f"{{{braced[0]}}}" else "depended on"
                sentences.append(f"its {noun} {verb} {sources}")
            elif text in self._trial.adjusted_names:
                sentences.append(f"its {noun} was the subject's setting")
            elif text in self._names and words.noun(text) in (noun, stem):
                if text not in (own for _, own in shown.own_names):  # or the array's clause says it
                    as_named.append(noun)
            else:
                sentences.append(f"its {noun} was {words.quantity(text, unit)}")
        if as_named:
            verb = "were" if len(as_named) > 1 else "was"
            sentences.append(f"its {listed(as_named)} {verb} set as described below")
        return sentences

    def _parts(self, colour: JsonValue, is_whole: bool = True) -> str:
        """A colour whose numbers are expressions."""
        if isinstance(colour, dict):
            parts = ((_COLOUR_PARTS.get(key, key), part) for key, part in colour.items())
            return ", ".join(f"{key} {self._parts(part, False)}" for key, part in parts)
        if isinstance(colour, list):
            numbers = f"({', '.join(self._parts(part, False) for part in colour)})"
            return f"{_COLOUR_PARTS['shares']} {numbers}" if is_whole else numbers
        return self._words.formula(str(colour))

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
        if stem == "width" and shown.kind == "arrow":
            return "shaft thickness"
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

    def _key(self, key: str, name: str, answer: Level) -> str:
        """A bare number is only a code. A text, or a number with a unit, is what the key means."""
        value = self._words.value(name, answer)
        if isinstance(answer, str) or self._words.unit(name):
            return f"{key_cap(key)} for {value}"
        return f"{key_cap(key)} (coded as {value})"

    def _ways_to_answer(self, name: str, question: QuestionConfig) -> str:
        words = self._words
        ways = []
        if all(key_cap(key) == str(answer) for key, answer in question.answers.items()):
            keys = [key_cap(key) for key in question.answers]
        else:
            keys = [self._key(key, name, answer) for key, answer in question.answers.items()]
        if keys:
            ways.append(f"pressing {alternatives(keys)}")
        if buttons := list(question.buttons_by_answer):
            ways.append(f"clicking an on-screen button for {words.levels(name, buttons)}")
        return ", or by ".join(ways)
