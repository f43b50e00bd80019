"""Figures of the stimuli that a track chose."""

import numpy as np

from engine.arrays import Array
from experiments.config.schema.study import StudyConfig
from experiments.reports.panels import Panel, Series


def stimulus_panels(config: StudyConfig, stimuli: Array, title: str = "") -> list[Panel]:
    """Draw stimuli of shape (trials, dimensions), as in Cooke Figs. 6 and 11."""
    labels, trials = [config.axis(name) for name in config.stimuli], np.arange(len(stimuli)) + 1
    panels = [
        Panel(title, "Trial", label, [Series(trials, values, "", "scatter", 0)], whole_x=True)
        for label, values in zip(labels, stimuli.T, strict=True)
    ]
    if len(labels) > 1:
        pairs, counts = np.unique(stimuli[:, :2], axis=0, return_counts=True)
        bubbles = Series(pairs[:, 0], pairs[:, 1], "", "bubbles", 0, weights=counts)
        panels.append(Panel(title, labels[0], labels[1], [bubbles]))
    return panels
