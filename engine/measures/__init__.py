"""Measures of a set of trials that need no model of the stimulus."""
