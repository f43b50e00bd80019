"""How a study looks on one monitor: its background, fixation dot, texts and buttons."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.schema.display import DisplayConfig
from experiments.trials.trial import Phase, Question
from stimuli.devices.keys import key_cap
from stimuli.display.scene import Dots, Item, Scene
from stimuli.display.text import TextStyle
from stimuli.geometry import Screen
from stimuli.library import Canvas
from stimuli.luminance import LuminanceCurve


@dataclass(frozen=True)
class Appearance:
    """All that the subject sees besides the stimuli.

    Attributes:
        folder: The config's.
        answer_keys: Those that the subject uses, which the technician's must differ from.
        notice: Heads every screen of text, in a pilot or a simulated run.
    """

    config: DisplayConfig
    folder: Path
    screen: Screen
    curve: LuminanceCurve
    answer_keys: Collection[str] = ()
    notice: str = ""

    @cached_property
    def blank(self) -> Scene:
        """The background alone."""
        return Scene(self.config.background_cd_m2)

    @cached_property
    def fixation(self) -> Scene:
        """The background with the fixation dot."""
        dot = self.config.fixation
        luminance = self.curve.resolve(dot.luminance_cd_m2)
        return self.blank.plus(Dots.at(self.screen, [0, 0], dot.size_deg, luminance, opaque=True))

    def canvas(self, refresh_hz: float, window: Any = None) -> Canvas:
        """Give what a stimulus needs to know of this display."""
        known = (self.screen, self.curve, self.blank.background, refresh_hz, self.folder)
        return Canvas(*known, self._style.font, window)

    def technician_key(self, preferred: str) -> str:
        """Give a key that no answer of the subject's can be taken for."""
        taken = {*self.answer_keys, *self.config.named_keys().values()}
        taken |= {"y"} if "z" in taken else set()  # they trade places on a German keyboard
        choices = (preferred, *(f"f{number}" for number in range(12, 0, -1)), "tab")
        return next(key for key in choices if key not in taken)

    def page(self, text: str, **values: object) -> Scene:
        """Set a screen of text, with the names in braces filled in."""
        return self.blank.plus(self._style.text(f"{self.notice}\n\n{self._words(text, **values)}"))

    def instructions(self, session: str, practising: bool) -> Scene:
        """Set the screen that opens a sitting."""
        text = self.config.text
        words = self.config.sessions[session].instructions or text.instructions
        return self.page(f"{text.before_practice}\n\n{words}" if practising else words)

    def pages(self, session: str, practising: bool) -> dict[str, Scene]:
        """Set the screens of text that a session may have."""
        config, text, entry = self.config, self.config.text, self.config.sessions[session]
        own = {"practice-again": text.practice_again} if entry.practice_pass else {}
        own |= {"look-at-dot": text.look_at_dot} if config.devices else {}
        if entry.blocked:
            own["block-done"] = f"{text.block_score}\n\n" * entry.blocked.summary + text.block_done
            own |= {
                f"block-{k}": config.all_conditions[k].instructions
                for k in config.conditions_of(session)
            }
        blocks = len(config.conditions_of(session)) * (entry.blocked.rounds if entry.blocked else 1)
        return {
            name: self.page(words, percent=75, block=1, blocks=blocks)
            for name, words in own.items()
            if words
        } | {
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
        """Give what covers a phase's stimuli: the fixation dot, a message, buttons, a prompt."""
        items = [*self.fixation.items] * phase.fixation
        if phase.text:
            items.append(self._style.text(self._words(phase.text)))
        if question := phase.until:
            items += [self._style.button(button.label, button.box) for button in question.buttons]
            if question.prompt:
                top = max((button.box.top for button in question.buttons), default=0)
                items.append(self._style.text(self._words(question.prompt), top + self._clearance))
        return tuple(items)

    def answer_again(self, question: Question) -> Item:
        """Set the line that tells of a press which came too early, below any buttons."""
        bottom = min((button.box.bottom for button in question.buttons), default=0)
        return self._style.text(
            self._words(self.config.text.answer_again), bottom - self._clearance
        )

    def problems(self) -> list[str]:
        """List the luminances that the monitor cannot reach, or that would not show."""
        config = self.config
        found = [
            self.curve.reach_problem("the background", config.background_cd_m2),
            ink_problem("the fixation dot", config.fixation.luminance_cd_m2, self.canvas(60)),
            ink_problem("the text", config.text.luminance_cd_m2, self.canvas(60)),
        ]
        return [problem for problem in found if problem]

    @cached_property
    def _style(self) -> TextStyle:
        text = self.config.text
        font = str(self.folder / text.font) if text.font else None
        return TextStyle(
            self.screen, text.height_deg, self.curve.resolve(text.luminance_cd_m2), font
        )

    @property
    def _clearance(self) -> float:
        return 3 * self.config.text.height_deg

    def _words(self, text: str, **values: object) -> str:
        keys = self.config.named_keys() | {"stop": self.technician_key("y")}
        known: dict[str, object] = {name: key_cap(key) for name, key in keys.items()}
        known |= {"seconds": f"{self.config.breaks.at_least_s:g}"} | values
        return re.sub(r"\{(\w+)\}", lambda match: str(known.get(match[1], match[0])), text)


def ink_problem(what: str, luminance: float | str, canvas: Canvas) -> str | None:
    """Say so if something of this luminance cannot be drawn, or would not be seen."""
    if abs(canvas.curve.resolve(luminance) / canvas.background - 1) < 0.01:
        return f"{what} would not show against the background; give it another luminance"
    return canvas.curve.reach_problem(what, luminance)
