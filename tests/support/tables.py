"""A table's samples, with no study."""

from dataclasses import replace

import pandas as pd

from engine import Observations
from experiments.analysis.splitting import samples_of


def table_samples(trials):
    """One for each group, with its rows at one stimulus summed."""
    frame = trials.frame
    labels = frame["group"].astype(str) if "group" in frame else pd.DataFrame(index=frame.index)
    return [replace(s, data=Observations.joined([s.data])) for s in samples_of(frame, labels)]
