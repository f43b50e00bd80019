"""The posterior on a grid."""

import numpy as np
import pytest
from support.designs import GRIDS, TRUTH, noise_design
from support.plain import speed_table

from engine import Observations


def test_a_huge_table_has_the_evidence_of_the_whole_grid():
    rng = np.random.default_rng(0)
    stimuli = {"s1": rng.uniform(1, 8, 6000), "s2": rng.uniform(1, 8, 6000)}
    truth = {name: [value] for name, value in TRUTH.items()}
    responses = rng.random(6000) < speed_table("generalized", *stimuli.values(), truth)[:, 0]
    faster = speed_table("generalized", *stimuli.values(), GRIDS)
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(responses[:, None], faster, 1 - faster)).sum(axis=0)
    posterior = noise_design().priors(0)[2].after(Observations.from_trials(stimuli, responses))
    assert posterior.log_evidence == pytest.approx(np.logaddexp.reduce(logs) - np.log(len(logs)))
