"""Tries a design on simulated observers."""
