"""Figures, as functions that draw a DataFrame on matplotlib axes.

Measurements are points and predictions are lines. Every function follows the current rcParams.
matplotlib and pandas are slow to import, so these modules import them only when they draw.
"""
