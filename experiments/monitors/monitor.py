"""A monitor file: a screen's geometry, refresh rate and measured luminance."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, JsonValue, model_validator
from typing_extensions import Self

from experiments.config.document import Document
from experiments.config.schema.fields import ConfigError, Entry
from experiments.errors import UserError, choose_from
from experiments.files import SHIPPED, write_whole
from experiments.monitors.colour_calibration import (
    MAX_READINGS,
    Guns,
    Reading,
    Spectra,
    agreements,
    measured_colorimetry,
)
from stimuli.colorimetry import DEFAULT_CONES, Colorimetry, Cones
from stimuli.display.base import Desktop
from stimuli.errors import DisplayError
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve

VERIFIED_WITHIN = 0.02
LAB_MONITORS = Path("configs", "monitors")
Length = Annotated[float, Field(ge=1, le=5000)]
Pixels = Annotated[int, Field(ge=64, le=16384)]


class Verification(Entry):
    """A luminance shown through the correction, and what the photometer read."""

    asked_cd_m2: float
    """The luminance that was asked for, in cd/m²."""
    measured_cd_m2: float
    """The luminance that the photometer read, in cd/m²."""


class Monitor(Entry):
    """A rig: its screen's geometry, refresh rate and measured luminance, and its devices."""

    screen: int = Field(default=0, ge=0)
    """The number of the screen to use, counted from 0. With several X screens, 0 is the one that
    `DISPLAY` names."""
    width_cm: Length
    """The width of the screen's lit area, in cm."""
    height_cm: Length | None = None
    """The height of the lit area, in cm. Without it, the pixels are taken to be square."""
    distance_cm: Length
    """The distance from the eyes to the screen's centre, in cm."""
    resolution_px: tuple[Pixels, Pixels]
    """The screen's width and height in pixels, such as `[1920, 1080]`."""
    refresh_rate_hz: float = Field(ge=20, le=1000)
    """The refresh rate, in Hz. A real session is refused if the screen runs at another."""
    calibrated: str | None = None
    """The date on which the readings were taken."""
    readings: list[Reading] = Field(default_factory=list, max_length=MAX_READINGS)
    """The photometer's readings. Each is a pair of a grey level, from 0 to 255, and its luminance
    in cd/m²."""
    guns: Guns | None = None
    """The readings of the red, green and blue guns by themselves, for studies in colour."""
    spectra: Spectra | None = None
    """What psilab keeps of the guns' spectra: their CIE XYZ values and cone excitations."""
    cones: Cones | None = None
    """The cone fundamentals to use: `smith_pokorny`, which is the default, `stockman_sharpe_2` or
    `stockman_sharpe_10`."""
    verification: list[Verification] = Field(default_factory=list)
    """The calibration's second pass: each luminance that was asked for, and what the photometer
    read."""
    unverified: bool | None = None
    """Marks readings that were taken through another gamma ramp. Real sessions are refused until
    `psilab calibrate --verify-only` has checked them."""
    colour_state: str | None = None
    """A fingerprint of the gamma ramp and colour profile under which the readings were last
    checked. psilab uses it to notice a change."""
    wayland: bool | None = None
    """Allows real sessions under Wayland. Set it only once the desktop's scale is 100% and its
    night light is off."""
    light_delay_s: float | None = Field(default=None, ge=-0.1, le=1)
    """The time from a flip until its light appears, in seconds, as `psilab rig` measured it. Each
    session records it."""
    devices: dict[str, dict[str, JsonValue]] | None = None
    """The [devices' settings](#devices) that belong to this rig, such as their ports, under each
    device's name."""

    @model_validator(mode="after")
    def _has_a_curve(self) -> Self:
        try:
            self.curve()
        except DisplayError as error:
            raise ConfigError(("readings",), str(error)) from None
        if (self.guns or self.spectra) and not self.readings:
            key = "guns" if self.guns else "spectra"
            raise ConfigError((key,), f"the {key} need readings of greys too; measure those first")
        if self.spectra and self.spectra.normalised and not self.guns:
            raise ConfigError(
                ("spectra",),
                "each spectrum has been scaled to the same size, so they do not say how bright the "
                "guns are; export them as radiance, or measure the guns too, with --guns",
            )
        return self

    def curve(self) -> LuminanceCurve:
        """Fit the luminance curve to the readings, or return the nominal one if there are none."""
        if not self.readings:
            return LuminanceCurve.nominal()
        return LuminanceCurve.through(*zip(*self.readings, strict=True))

    def colorimetry(self) -> Colorimetry:
        """Return what is known of the guns' light. With no readings at all, it is made up."""
        if self.readings:
            cones = self.cones or DEFAULT_CONES
            return measured_colorimetry(self.curve(), self.guns, self.spectra, cones)
        warning = (
            "the monitor is not calibrated, so its colours are nominal: those of a made-up sRGB "
            "display, which serve only for pilots"
        )
        return replace(Colorimetry.made_up(self.curve()), warnings=(warning,))

    def colour_errors(self) -> dict[str, float]:
        """Return the error of each check of the guns and spectra, as a part of the range."""
        checks = agreements(self.curve(), self.guns, self.spectra)
        return {check.name: check.error for check in checks}

    def verification_error(self) -> float | None:
        """Return the verification's worst error as a share of the range; None if there was none."""
        curve = self.curve()
        misses = [abs(check.measured_cd_m2 - check.asked_cd_m2) for check in self.verification]
        return max(misses) / (curve.white - curve.black) if misses else None

    def verification_problem(self) -> str | None:
        """Return a message if the verification failed, which bars real sessions."""
        error = self.verification_error() or 0
        if error <= VERIFIED_WITHIN:
            return None
        return (
            f"the monitor failed its verification by {error:.1%} of its range, where "
            f"{VERIFIED_WITHIN:.0%} is allowed; let it warm up, turn off night modes and dynamic "
            "contrast, and calibrate again"
        )

    def desktop_problems(self, desktop: Desktop) -> Iterator[str]:
        """Yield each reason why this desktop may keep frames from showing as calibrated."""
        if self.colour_state and desktop.colour_state not in (None, self.colour_state):
            yield (
                "the desktop's gamma ramp or colour profile has changed since the calibration; "
                "turn night light off and put the profile back, or check it with psilab calibrate "
                "NAME --verify-only"
            )
        if desktop.wayland and not self.wayland:
            yield (
                "the desktop is Wayland, which may scale or tint frames without psilab knowing; "
                "log in with Xorg, or set the scale to 100%, turn night light off and put "
                "`wayland: true` in the monitor file"
            )

    def geometry(self, size_px: tuple[int, int] | None = None) -> Screen:
        """Return the screen's geometry.

        Args:
            size_px: The display's real width and height; by default, the file's. If they differ
                from the file's, `height_cm` is not used, and pixels are taken to be square.
        """
        size_px = size_px or self.resolution_px
        if self.height_cm and size_px == self.resolution_px:
            height_cm = self.height_cm
        else:
            height_cm = self.width_cm * size_px[1] / size_px[0]
        return Screen(size_px, (self.width_cm, height_cm), self.distance_cm)

    def save(self, path: Path) -> None:
        """Write the monitor file. Any earlier one is kept beside it, so no readings are lost."""
        if path.exists() and (old := path.read_bytes()):
            count = len(list(path.parent.glob(f"{path.name}.*")))
            write_whole(path.with_name(f"{path.name}.{count + 1}"), old)
        content = self.model_dump(mode="json", exclude_none=True)
        write_whole(
            path,
            "# yaml-language-server: $schema=../monitor.schema.json\n"
            "# Each reading is a grey level (0 to 255) and its luminance in cd/m².\n"
            + yaml.safe_dump(content, sort_keys=False, default_flow_style=None),
        )


def read_monitor(path: Path) -> Monitor:
    """Read and check a monitor file.

    Raises:
        UserError: If it is invalid. The message names the line.
    """
    return Document(path).validated(Monitor)


def find_monitor(name: str, config_folder: Path, relative_to: Path = Path()) -> Path:
    """Find a monitor file by its path or by its name.

    Args:
        name: A path, or a name in the config's, the lab's or the shipped `monitors` folder, which
            are tried in that order.
        config_folder: The folder that holds the study's config.
        relative_to: The folder from which a path counts.

    Raises:
        UserError: If there is no such file. The message names those that there are.
    """
    folders = (config_folder / "monitors", LAB_MONITORS, SHIPPED / "monitors")
    for path in (relative_to / name, *(folder / f"{name}.yaml" for folder in folders)):
        if path.is_file():
            return path
    known = sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})
    raise UserError(
        f"there is no monitor {name}; make it with psilab calibrate, or {choose_from(name, known)}"
    )


def study_monitor(configured: str, config_folder: Path, instead: str | None) -> Monitor:
    """Read the monitor file that a study is to use.

    Args:
        configured: The config's `monitor`. A path counts from the config's folder.
        config_folder: The folder that holds the config.
        instead: The command line's `--monitor`, if any. A path counts from the working folder.

    Raises:
        UserError: If the file is missing or invalid.
    """
    relative_to = Path() if instead else config_folder
    return read_monitor(find_monitor(instead or configured, config_folder, relative_to))
