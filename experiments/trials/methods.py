"""A written trial, as a Methods section would put it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from engine import DesignError
from engine.models.formulas import CONSTANTS, Formula, is_numeral, needed_for
from experiments.reports.wording import listed, sentence
from experiments.session.vocabulary import alternatives, amount, spelled
from experiments.trials.braces import split_at_braces
from experiments.trials.coding_text import describe_coding
from experiments.trials.config import (
    MAIN_QUESTION,
    PhaseConfig,
    QuestionConfig,
    StimulusEntry,
    TrialStudyConfig,
    Uniform,
    stem_and_unit,
)
from experiments.trials.definitions import definitions, has_peak_colour
from experiments.trials.overlap_text import overlapping_entries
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
    "temporal_sd": "temporal SD",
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
    ("phase_cycles", "None"): "random spatial phase",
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
_WAYS = {0: "rightward", 90: "upward", 180: "leftward", 270: "downward"}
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
    parts += writer.records()
    if any("wrap(" in part for part in parts):
        parts.append("Here, wrap brings an angle into the period that is centred on 0.")
    return " ".join(parts)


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
    if shown.kind == "dots":
        names.append("flow_speed" if "flow_deg" in given else "direction_deg")
    if shown.kind in ("gabor", "grating"):
        names += ["orientation_deg", "phase_cycles"]
    if shown.kind == "grating" and "size_deg" in given:
        names.append("aperture")
    if str(given.get("opaque")).lower() in ("true", "false"):  # `_overlaps` says what it did
        given = {name: value for name, value in given.items() if name != "opaque"}
    if has_peak_colour(shown):
        given = {name: value for name, value in given.items() if name != "contrast"}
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


def _covers(shown: StimulusEntry) -> bool | None:
    """Whether it hides what it overlaps; None if that varies, or is up to a lab's own code."""
    if shown.kind not in BUILT_IN:
        return None
    if "opaque" in shown.parameters:
        return {"true": True, "false": False}.get(str(shown.parameters["opaque"]).lower())
    colour = shown.parameters.get("colour")
    return _is_figure(shown) and bool(colour) and not _is_relative(colour)


def _is_figure(shown: StimulusEntry) -> bool:
    return issubclass(BUILT_IN.get(shown.kind, object), Figure)


def _is_relative(colour: JsonValue) -> bool:
    return isinstance(colour, dict) and bool(colour.keys() & {"cone_contrast", "dkl"})


def _extreme(shown: StimulusEntry) -> JsonValue:
    """Black or white, if it is a figure at that end of the monitor's range; or else None."""
    if not _is_figure(shown) or "colour" in shown.parameters:
        return None
    default = BUILT_IN[shown.kind].model_fields["luminance_cd_m2"].default
    luminance = shown.parameters.get("luminance_cd_m2", default)
    return luminance if luminance in _EXTREMES else None


def _overlaps(phase: PhaseConfig, place: int, pairs: set[tuple[int, int]]) -> Iterator[str]:
    """Say what one of a phase's stimuli did to those that lay under it."""
    shown = phase.show[place]
    covers = _covers(shown)
    under = sorted(earlier for earlier, later in pairs if later == place)
    if not covers and _extreme(shown):  # black on black looks like one figure
        under = [each for each in under if _extreme(phase.show[each]) != _extreme(shown)]
    if covers is None:
        return
    if place in under:
        under.remove(place)
        did = "one covered the other" if covers else "their differences from the background added"
        yield f"Where its elements overlapped, {did}."
    if not under:
        return
    others = "an earlier one"
    if under[-1] < len(_ORDINALS):
        others = f"the {alternatives(_ORDINALS[each] for each in under)}"
    if covers:
        yield f"It covered {others} where they overlapped."
        return
    text = f"Where it overlapped {others}, their differences from the background added"
    if _is_figure(shown) and not _is_relative(shown.parameters.get("colour")):
        stated = "colour" if "colour" in shown.parameters else "luminance"
        text += f", so its stated {stated} is the one that it would have on the bare background"
    yield f"{text}."


def _has_no_contrast(shown: StimulusEntry) -> bool:
    """Whether it is a grating whose colour stands in for its contrast."""
    return shown.kind in ("gabor", "grating") and "contrast" not in shown.parameters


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
        self._drawn: dict[str, Uniform | str | list[Level]] = {}  # by the arrays so far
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
        vary = self._trial.vary
        cycles = "varied from trial to trial, in shuffled cycles"
        if len(vary) > 1:
            cycles += " of all their combinations"
        if len(vary) == 1:
            yield sentence(f"{self._varied()[0]} {cycles}")
        elif vary:
            yield f"The following {cycles}: {'; '.join(self._varied())}."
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
        pairs = overlapping_entries(self._config, phase)
        if not phase.show:
            alone = "a blank screen" if dot else "the fixation dot alone"
            if phase.until and (scale := self._trial.every_question[phase.until].scale):
                alone = f"the {scale.key}, shown" if scale.key != "adjust" else alone
            yield f"{opening} {alone} {length}."
        elif len(phase.show) == 1:
            noun, details = self._stimulus(phase.show[0])
            yield f"{opening} {noun}, shown {length}{dot}."
            yield from details
            yield from _overlaps(phase, 0, pairs)
        else:
            yield f"{opening} {spelled(len(phase.show))} stimuli, shown together {length}{dot}."
            for place, shown in enumerate(phase.show):
                noun, details = self._stimulus(shown)
                which = f"The {_ORDINALS[place]}" if place < len(_ORDINALS) else "The next"
                yield f"{which} was {noun}."
                yield from details
                yield from _overlaps(phase, place, pairs)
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
        if expression in self._names:
            quantity = quantity.removeprefix("the ")
        return f"a time that varied ({quantity})" if self._varies(expression) else quantity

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
            return noun, list(self._elements(shown, details))
        sentences = [sentence(clause) for clause in details]
        if shown.when:
            sentences.append(f"It was shown only when {self._words.condition(shown.when)}.")
        return noun, sentences

    def _elements(self, shown: StimulusEntry, varying: list[str]) -> Iterator[str]:
        """The sentences on an array, however many elements it has."""
        words = self._words
        indices = (f"each {words.noun(k)} {self._among(k, v)}" for k, v in shown.indices.items())
        yield f"It had one element for {listed(indices)}."
        yield from self._draws(shown)
        for clause in varying:
            yield sentence(clause.replace("its", "an element's", 1))
        if shown.when:
            yield f"An element was shown only when {words.condition(shown.when)}."

    def _draws(self, shown: StimulusEntry) -> Iterator[str]:
        """Arrays that use one name for a draw get the same random numbers, element for element."""
        words = self._words
        shared = []
        fresh: dict[str, list[str]] = {}  # the names that are drawn in each way
        draws: dict[str, Uniform | str | list[Level]] = {**shown.random, **shown.shuffled}
        for name, source in draws.items():
            earlier = self._drawn.get(name)
            self._drawn[name] = source
            if source == earlier:
                shared.append(words.the(name))
                continue
            if isinstance(source, Uniform):
                ends = f"{words.value(name, source.low)} to {words.value(name, source.high)}"
                way = f"drawn uniformly from {ends}"
            else:
                way = f"drawn without replacement {self._among(name, source)}"
            if earlier:
                way += ", with the same random numbers as in the earlier array"
            fresh.setdefault(way, []).append(words.the(name))
        if fresh:
            clauses = (
                f"{listed(names)} {'were each' if len(names) > 1 else 'was'} {way}"
                for way, names in fresh.items()
            )
            yield f"For each element on each trial, {'; '.join(clauses)}."
        if shared:
            verb = "were" if len(shared) > 1 else "was"
            yield (
                f"For each element, {listed(shared)} {verb} the same as for the corresponding "
                "element of the earlier array."
            )

    def _among(self, name: str, levels: str | list[Level]) -> str:
        if isinstance(levels, list):
            return f"from among {listed(self._words.value(name, level) for level in levels)}"
        if self._varies(levels):
            count = self._words.quantity(levels)
            if levels in self._names:
                return f"from 0 to one less than {count}"
            return f"from 0 to n − 1 (where n was {count})"
        return f"from 0 to {self._words.quantity(f'({levels}) - 1')}"

    def _fixed(self, shown: StimulusEntry) -> dict[str, str]:
        """The words for each parameter that is the same on every trial."""
        fixed = {}
        for name, value in shown.parameters.items():
            noun = self._parameter(shown, name)
            unit = stem_and_unit(name)[1]
            text = str(value)
            if name == "colour" and (colour := _plain_colour(value)):
                fixed[name] = f"{'peak' if _has_no_contrast(shown) else 'colour'} {colour}"
            elif name == "colour" and isinstance(value, list | dict):
                continue
            elif noun == "tilt from vertical" and text == "0":
                fixed[name] = "vertical stripes"
            elif self._is_expression(name, value):
                if not self._varies(text):
                    quantity = self._words.quantity(text, unit)
                    fixed[name] = f"{noun} {'1 octave' if quantity == '1 octaves' else quantity}"
            elif (name, text) in _CHOICES:
                fixed[name] = _CHOICES[name, text]
            elif len(split_at_braces(text, self._names)) == 1:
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
                verb = "peaks had" if _has_no_contrast(shown) else "colour was given by"
                sentences.append(f"its {verb} {self._parts(shown.parameters[name])}")
            elif len(split_at_braces(text, self._names)) > 1:
                sentences.append(f"its {noun} {self._from_braces(text)}")
            elif noun == "direction of drift" and (drift := self._drift(shown, text)):
                sentences.append(f"its stripes drifted {drift}")
            elif text in self._trial.adjusted_names:
                sentences.append(f"its {noun} was the subject's setting")
            elif text in self._names and words.noun(text) in (noun, stem, noun.split()[0]):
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
        formula = self._words.formula(str(colour))
        return f"[{formula}]" if ", otherwise " in formula else formula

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
        pieces = split_at_braces(text, self._names)
        names = (name for piece in pieces if not isinstance(piece, str) for name in piece.names)
        return list(dict.fromkeys(names))

    def _from_braces(self, text: str) -> str:
        """Complete "Its text …"."""
        words = self._words
        first, braced, *rest = split_at_braces(text, self._names)
        is_whole = not first and rest == [""]
        if is_whole and isinstance(braced, Formula):
            return f"was {words.quantity(braced.text)}"
        names = self._braced_names(text)
        sources = listed(amount(words.noun(name)) for name in names)
        verb = "was given by" if is_whole else "depended on"
        return f"{verb} the value{'s' if len(names) > 1 else ''} of {sources}"

    def _drift(self, shown: StimulusEntry, name: str) -> str | None:
        """Word a direction of drift that is one of `vary`'s names, if its levels have words."""
        speed = str(shown.parameters.get("speed_deg_s"))
        levels = self._trial.vary.get(name, ())
        is_forward = is_numeral(speed) and float(speed) > 0
        if not (is_forward and levels and all(level in _WAYS for level in levels)):
            return None
        ways = (f"{way} ({angle}°)" for angle, way in _WAYS.items() if angle in levels)
        return f"{alternatives(ways)}, as set by {self._words.the(name)}"

    def _varied(self) -> list[str]:
        """A phrase for each name under `vary`, or for all that have the same levels."""
        words = self._words
        phrases = []
        by_levels: dict[str, list[str]] = {}
        for name, levels in self._trial.vary.items():
            counts = Counter(levels)  # a level may be listed twice, to come twice as often
            ratio = ""
            if len(set(counts.values())) > 1:
                ratio = f"in the ratio {':'.join(map(str, counts.values()))}"
            clauses = [clause for level in counts if (clause := words.clause(name, level))]
            if len(clauses) == len(counts):
                phrases.append(f"whether {alternatives(clauses)}{ratio and f' ({ratio})'}")
            else:
                text = ", ".join(filter(None, [words.levels(name, list(counts)), ratio]))
                by_levels.setdefault(text, []).append(words.the(name, levels))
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
