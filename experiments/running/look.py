"""How a study looks on one monitor: its background, fixation dot and lettering."""

import re
from dataclasses import dataclass
from functools import cached_property

from experiments.config.procedure import ProcedureConfig
from experiments.config.study import Study
from stimuli.geometry import Screen
from stimuli.keys import key_cap
from stimuli.lettering import Button, Lettering
from stimuli.luminance import LuminanceCurve
from stimuli.scene import Dots, Scene


@dataclass(frozen=True)
class Look:
    study: Study
    screen: Screen
    curve: LuminanceCurve
    notice: str = ""  # heads every screen of text

    @property
    def config(self) -> ProcedureConfig:
        return self.study.procedure

    @cached_property
    def lettering(self) -> Lettering:
        text = self.config.text
        font = str(self.study.folder / text.font) if text.font else None
        return Lettering(
            self.screen, text.height_deg, self.curve.resolve(text.luminance_cd_m2), font
        )

    @cached_property
    def blank(self) -> Scene:
        return Scene(self.config.background_cd_m2)

    @cached_property
    def fixation(self) -> Scene:
        dot = self.config.fixation
        luminance = self.curve.resolve(dot.luminance_cd_m2)
        return self.blank.plus(Dots.at(self.screen, [0, 0], dot.size_deg, luminance))

    def words(self, text: str, **values: object) -> str:
        """Fills in the names in braces."""
        keys = dict(self.config.keys) | {"stop": self.config.keys.unused("y")}
        known: dict[str, object] = {name: key_cap(key) for name, key in keys.items()}
        known |= {"seconds": f"{self.config.breaks.at_least_s:g}"} | values
        return re.sub(r"\{(\w+)\}", lambda match: str(known.get(match[1], match[0])), text)

    def page(self, text: str, **values: object) -> Scene:
        words = f"{self.notice}\n\n{self.words(text, **values)}"
        return self.blank.plus(self.lettering.text(words))

    def question(self, buttons: tuple[Button, ...], prompt: str = "") -> Scene:
        masks = [self.lettering.button(button) for button in buttons]
        if prompt:
            above = (
                max(button.size_deg[1] for button in buttons) / 2 + 3 * self.lettering.height_deg
            )
            masks.append(self.lettering.text(self.words(prompt), above))
        return self.fixation.plus(*masks)

    def pages(self, session: str) -> dict[str, Scene]:
        """The screens of text that every task has."""
        text = self.config.text
        return {
            "instructions": self.page(
                self.config.sessions[session].instructions or text.instructions
            ),
            "after-practice": self.page(text.after_practice),
            "break": self.page(text.pause, percent=50),
            "paused": self.page(text.paused),
            "stop": self.page(text.stop_question),
            "end": self.page(text.end),
        }

    def problems(self) -> list[str]:
        config = self.config
        inks = {
            "the fixation dot": config.fixation.luminance_cd_m2,
            "the text": config.text.luminance_cd_m2,
        }
        found = [self.curve.reach_problem("the background", config.background_cd_m2)]
        found += [self.ink_problem(what, luminance) for what, luminance in inks.items()]
        return [problem for problem in found if problem]

    def ink_problem(self, what: str, luminance: float | str) -> str | None:
        if abs(self.curve.resolve(luminance) / self.config.background_cd_m2 - 1) < 0.01:
            return f"{what} would not show against the background; give it another luminance"
        return self.curve.reach_problem(what, luminance)
