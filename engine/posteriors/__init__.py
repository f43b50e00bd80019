"""Weights on parameter values, on a grid or on particles."""
