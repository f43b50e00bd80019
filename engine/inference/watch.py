"""The live check of answers, under its earlier name."""

from engine.inference.screening import Watch

__all__ = ["Watch"]
