"""How a study looks on one monitor: its background, fixation dot, texts, buttons and scales."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.schema.display import DisplayConfig
from experiments.monitors.monitor import Monitor
from experiments.presentation.controls import Control, control_for
from experiments.presentation.scale_faces import Face, box_of, face_of
from experiments.trials.scales import Adjustment, Scale, Slider
from experiments.trials.trial import Phase, Question
from stimuli.colour import Colour, ColourCurve, Palette, contradiction
from stimuli.devices.keys import key_cap
from stimuli.display.scene import Bitmap, Dots, Item, Scene
from stimuli.display.text import TextStyle
from stimuli.geometry import Box, Screen
from stimuli.library import Canvas
from stimuli.library.gamut import figure_problem
from stimuli.luminance import LuminanceCurve, by_gun

_PROMPT_HEIGHT = 0.38  # of an adjustment's prompt above the centre, as a share of the screen's


@dataclass(frozen=True)
class Appearance:
    """All that the subject sees besides the stimuli.

    Attributes:
        config: The study's config.
        folder: The config's folder, from which it names fonts and images.
        screen: The monitor's geometry.
        curve: The monitor's luminance curve.
        answer_keys: The keys that the subject uses, which the technician's must differ from.
        notice: Heads every screen of text, in a pilot or a simulated run.
        grey_pictures: Whether pictures are grey, whatever the config says.
        colours: The kinds of colour that the session shows, for its record.
    """

    config: DisplayConfig
    folder: Path
    screen: Screen
    curve: LuminanceCurve
    answer_keys: Collection[str] = ()
    notice: str = ""
    grey_pictures: bool = False
    colours: tuple[str, ...] = ()

    @cached_property
    def blank(self) -> Scene:
        """The background alone."""
        return Scene(self._palette.background)

    @cached_property
    def fixation(self) -> Scene:
        """The background with the fixation dot."""
        dot = self.config.fixation
        luminance = self._palette.light(dot.luminance_cd_m2, dot.colour)
        return self.blank.plus(Dots.at(self.screen, [0, 0], dot.size_deg, luminance, opaque=True))

    def canvas(self, refresh_hz: float, window: Any = None) -> Canvas:
        """Give what a stimulus needs to know of this display."""
        light = self.blank.background
        return Canvas(
            self.screen,
            self.curve,
            self._palette.luminance(light),
            refresh_hz,
            self.folder,
            self._style.font,
            window,
            background_light=light if isinstance(light, tuple) else None,
            grey_pictures=self.grey_pictures or self.config.grey_pictures,
        )

    def technician_key(self, preferred: str) -> str:
        """Give the technician the preferred key, or a function key if the subject uses that one."""
        taken = {*self.answer_keys, *self.config.named_keys().values()}
        if "z" in taken:
            taken.add("y")  # they trade places on a German keyboard
        choices = (preferred, *(f"f{number}" for number in range(12, 0, -1)), "tab")
        return next(key for key in choices if key not in taken)

    def page(self, text: str, /, **values: object) -> Scene:
        """Lay out a screen of text, with the names in braces filled in."""
        return self.blank.plus(
            self._style.text(f"{self.notice}\n\n{self._fill_in(text, **values)}")
        )

    def instructions(self, session: str, practising: bool) -> Scene:
        """Lay out the screen that opens a sitting."""
        text = self.config.text
        words = self.config.sessions[session].instructions or text.instructions
        return self.page(f"{text.before_practice}\n\n{words}" if practising else words)

    def pages(self, session: str, practising: bool) -> dict[str, Scene]:
        """Lay out an example of each screen of text that a session may have, by its title."""
        config = self.config
        text = config.text
        entry = config.sessions[session]
        conditions = config.conditions_of(session)
        blocks = len(conditions) * (entry.blocked.rounds if entry.blocked else 1)
        optional = {}
        if entry.practice_pass:
            optional["practice-again"] = text.practice_again
        if config.devices:
            optional["look-at-dot"] = text.look_at_dot
        if entry.blocked:
            score = f"{text.block_score}\n\n" if entry.blocked.summary else ""
            optional["block-done"] = score + text.block_done
        examples: dict[str, object] = {"percent": 75, "block": 1, "blocks": blocks}
        pages = {title: self.page(words, **examples) for title, words in optional.items() if words}
        for condition in conditions if entry.blocked else ():
            words, levels = config.block_instructions(session, condition)
            if words:
                pages[f"block-{condition}"] = self.page(words, **examples | levels)
        return pages | {
            "instructions": self.instructions(session, practising),
            "after-practice": self.page(text.after_practice),
            "break": self.page(text.pause, percent=50),
            "too-early": self.page(text.too_early),
            "too-late": self.page(text.too_late),
            "paused": self.page(text.paused),
            "stop": self.page(text.stop_question),
            "end": self.page(text.end),
        }

    def overlay(self, phase: Phase) -> tuple[Item, ...]:
        """Give what covers a phase's stimuli: the fixation dot, a message, and any question."""
        question = phase.until
        face = self.face(question) if question else Face()
        # On a slider, the dot would be taken for a second handle.
        is_slider = question is not None and isinstance(question.scale, Slider)
        is_hidden = is_slider and face.box is not None and face.box.contains(0, 0)
        items = list(self.fixation.items) if phase.fixation and not is_hidden else []
        if phase.text:
            style = self._style
            if colour := phase.text_colour:
                light = self._palette.light(self._luminance_of_text_in(colour), colour)
                style = replace(style, luminance=light)
            items.append(style.text(self._fill_in(phase.text)))
        if question:
            items += [self._style.button(button.label, button.box) for button in question.buttons]
            items += face.items
            if question.prompt:
                items.append(self._prompt(question))
        return tuple(items)

    def face(self, question: Question) -> Face:
        """Lay out the still parts of a question's scale."""
        return face_of(question.scale, self._style)

    def control(self, scale: Scale) -> Control:
        """Make the moving part of a scale, for one trial."""
        return control_for(scale, self.screen, self._style.luminance)

    def scale_boxes(self, question: Question) -> list[Box]:
        """Give the areas that a question's scale and its prompt take up."""
        prompt = box_of(self._prompt(question), self.screen) if question.prompt else None
        return [box for box in (self.face(question).box, prompt) if box]

    def _prompt(self, question: Question) -> Bitmap:
        boxes = [self.face(question).box, *(button.box for button in question.buttons)]
        y_deg = max((box.top for box in boxes if box), default=0) + self._clearance_deg
        if isinstance(question.scale, Adjustment):  # near the top, and so clear of the stimuli
            y_deg = float(self.screen.to_degrees([0, _PROMPT_HEIGHT * self.screen.size_px[1]])[1])
        return self._style.text(self._fill_in(question.prompt), y_deg)

    def answer_again(self, question: Question) -> Item:
        """Lay out the line that tells of a press which came too early, below any buttons."""
        bottom = min((button.box.bottom for button in question.buttons), default=0)
        line = self._fill_in(self.config.text.answer_again)
        return self._style.text(line, bottom - self._clearance_deg)

    def problems(self) -> list[str]:
        """List the luminances and colours that the monitor cannot reach, or that would not show."""
        config = self.config
        canvas = self.canvas(60)
        dot = config.fixation
        luminance = config.background_cd_m2 or "white"
        problems = [
            figure_problem("the background", luminance, config.background_colour, self._on_grey),
            ink_problem("the fixation dot", dot.luminance_cd_m2, canvas, dot.colour),
            ink_problem("the text", config.text.luminance_cd_m2, canvas, config.text.colour),
        ]
        for key in ("fixation", "text"):
            ink = getattr(config, key)
            is_stated = "luminance_cd_m2" in ink.model_fields_set
            if is_stated and (problem := contradiction(ink.colour, ink.luminance_cd_m2)):
                problems.append(f"under {key}, {problem}")
        return [problem for problem in problems if problem]

    def message_problem(self, colour: Colour) -> str | None:
        """Check a message that has a colour of its own, as feedback may."""
        return ink_problem("a message", self._luminance_of_text_in(colour), self.canvas(60), colour)

    def _luminance_of_text_in(self, colour: Colour) -> float | str:
        """Only a chromaticity needs the texts' luminance. Any other colour sets its own."""
        return self.config.text.luminance_cd_m2 if colour.xy else "white"

    @cached_property
    def _on_grey(self) -> Palette:
        """A background's own colour counts from the grey of its luminance."""
        return Palette(self.curve, self.config.background_cd_m2 or self.curve.white)

    @cached_property
    def _palette(self) -> Palette:
        config = self.config
        background = self._on_grey.light(
            config.background_cd_m2 or "white", config.background_colour
        )
        return Palette(self.curve, background)

    @cached_property
    def _style(self) -> TextStyle:
        text = self.config.text
        font = str(self.folder / text.font) if text.font else None
        luminance = self._palette.light(text.luminance_cd_m2, text.colour)
        return TextStyle(self.screen, text.height_deg, luminance, font)

    @property
    def _clearance_deg(self) -> float:
        return 3 * self.config.text.height_deg

    def _fill_in(self, text: str, /, **values: object) -> str:
        keys = self.config.named_keys() | {"stop": self.technician_key("y")}
        known: dict[str, object] = {name: key_cap(key) for name, key in keys.items()}
        known |= {"seconds": f"{self.config.breaks.at_least_s:g}"} | values
        return re.sub(r"\{(\w+)\}", lambda match: str(known.get(match[1], match[0])), text)


def monitor_curve(monitor: Monitor, in_colour: bool) -> ColourCurve:
    """Give the curves through which a session is shown, by whether it has any colour."""
    return ColourCurve.of(monitor.curve(), monitor.colorimetry(), in_colour)


def ink_problem(
    what: str, luminance: float | str, canvas: Canvas, colour: Colour | None = None
) -> str | None:
    """Check that something of one luminance and colour can be drawn, and would be seen.

    Args:
        what: How the message names it, such as "the text".
        luminance: In cd/m², or "black" or "white".
        canvas: The display.
        colour: Its colour, or None for grey.

    Returns:
        The problem with its remedy, or None.
    """
    guns = zip(
        by_gun(canvas.light(luminance, colour)), by_gun(canvas.palette.background), strict=True
    )
    if all(abs(ink - behind) <= 0.01 * behind for ink, behind in guns):
        other = "colour" if colour else "luminance"
        return f"{what} would not show against the background; give it another {other}"
    return figure_problem(what, luminance, colour, canvas.palette)
