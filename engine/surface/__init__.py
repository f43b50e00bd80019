"""Threshold surfaces with no parametric model: their prior, posterior, stimulus choice and fit."""

from engine.surface.axes import Axis
from engine.surface.fitting import fit_surface
from engine.surface.model import MAX_DIMENSIONS, MAX_LABELS, SurfaceModel
from engine.surface.posterior import SurfacePosterior, Thresholds

__all__ = [
    "MAX_DIMENSIONS",
    "MAX_LABELS",
    "Axis",
    "SurfaceModel",
    "SurfacePosterior",
    "Thresholds",
    "fit_surface",
]
