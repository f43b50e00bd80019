"""Threshold surfaces: each subject's, the population's, and where a model disagrees with them."""
