"""Priors that are learnt from earlier subjects."""

from dataclasses import replace

import numpy as np
import pytest
from support.designs import noise_design, speed_trials

from engine import Normal
from engine.group.priors import pool
from engine.inference.comparison import compare
from engine.models.model import LearntPrior


def with_particles(design, **changes):
    return replace(
        design, models=tuple(replace(m, particles=1000, **changes) for m in design.models)
    )


def test_a_pooled_prior_is_narrow_yet_lets_an_outlier_be_found():
    rng, design = np.random.default_rng(0), noise_design()
    subjects = [
        [(0, data, compare(design, data))] for data in (speed_trials(rng, 800) for _ in range(6))
    ]
    priors, populations, unsure = pool(design.models, subjects, broad_share=0.2)
    assert not unsure
    assert priors.argmax() == 2
    assert priors.min() > 0.2 / 3
    assert populations[2].parameters["beta"].mean == pytest.approx(0.2, abs=0.04)
    narrow = LearntPrior({"beta": Normal(0.2, 0.02)}, 0.2)
    outlier = speed_trials(rng, 1500, beta=0.45)
    for kind in (design, with_particles(design)):
        model = replace(kind.models[2], population=narrow)
        prior = replace(kind, models=(model,), rule="random").priors(0)[0]
        assert prior.sd("beta") < 0.09
        assert prior.after(outlier).mean("beta") > 0.38
