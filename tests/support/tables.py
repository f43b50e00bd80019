"""What was read from a table, with no study."""

import numpy as np

from experiments.analysis.layout import Layout
from experiments.analysis.splitting import samples_of


def used(reading):
    """The rows that count."""
    return reading.trials.select(reading.trials.used)


def rows(reading):
    """Each of those as its levels, and then its count of each response."""
    trials = used(reading)
    return np.column_stack([*trials.stimuli.values(), trials.counts]).tolist()


def table_samples(reading):
    """One for each combination of the labels."""
    trials = reading.trials
    return samples_of(trials, trials.labels, Layout(None, by=list(trials.labels)))
