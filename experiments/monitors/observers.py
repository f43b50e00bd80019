"""Weights spectra by the standard observers: colour-matching functions and cone fundamentals."""

import warnings
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.monitors.colour_calibration import Light
from stimuli.colorimetry import Cones

_MATCHING_FUNCTIONS = "CIE 1931 2 Degree Standard Observer"
# The library's names for each set of fundamentals, and for the luminosity function that they make.
_FUNDAMENTALS: dict[Cones, tuple[str, str]] = {
    "smith_pokorny": (
        "Smith & Pokorny 1975 Normal Trichromats",
        "Judd-Vos Modified CIE 1978 Photopic Standard Observer",
    ),
    "stockman_sharpe_2": (
        "Stockman & Sharpe 2 Degree Cone Fundamentals",
        "CIE 2008 2 Degree Physiologically Relevant LEF",
    ),
    "stockman_sharpe_10": (
        "Stockman & Sharpe 10 Degree Cone Fundamentals",
        "CIE 2008 10 Degree Physiologically Relevant LEF",
    ),
}
_LUMENS_PER_WATT = 683


def tables() -> str:
    """Name the library that has the observers' tables, and its version."""
    return f"colour-science {_library().__version__}"


def weighted(wavelengths_nm: Array, spectrum: Array) -> Light:
    """Integrate a spectrum for each standard observer.

    Args:
        wavelengths_nm: Rising wavelengths, at any steps, of shape (samples,).
        spectrum: The power per nm at each. If it is in W/sr/m²/nm, Y comes out in cd/m².

    Returns:
        Its XYZ and its cone excitations. L and M are scaled so that they add up to luminance.
    """
    library = _library()
    power = _LUMENS_PER_WATT * spectrum * np.gradient(wavelengths_nm)

    def integrals(functions: Any, weights: Any = (1, 1, 1)) -> list[float]:
        sampled = [
            np.interp(wavelengths_nm, functions.wavelengths, values, left=0, right=0)
            for values in functions.values.T
        ]
        return [float(f"{value:.7g}") for value in np.array(sampled) @ power * weights]

    lms = {}
    for name, (fundamentals, luminosity) in _FUNDAMENTALS.items():
        cones = library.MSDS_CMFS[fundamentals]
        efficiency = library.SDS_LEFS[luminosity][cones.wavelengths]
        weights = np.linalg.lstsq(cones.values[:, :2], efficiency)[0]
        lms[name] = integrals(cones, (*weights, 1))
    xyz = integrals(library.MSDS_CMFS[_MATCHING_FUNCTIONS])
    return Light.model_validate({"xyz": xyz, "lms": lms})


def _library() -> Any:
    """The import takes seconds, changes how NumPy prints, and warns of extras that we never use."""
    with warnings.catch_warnings(), np.printoptions():
        warnings.simplefilter("ignore")
        import colour

    return colour
