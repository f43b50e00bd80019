"""Posteriors on particles, against closed forms, fine grids and importance sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln
from support import CONFIGS, outside_data
from support.designs import answer, model_of, noise_design, speed_trials

from engine import Beta, Candidates, Design, Observations, Parameter, Track
from engine.inference import importance
from engine.inference.comparison import model_fit, particle_sample
from engine.inference.fitting import fit
from engine.inference.importance import Draws, importance_sample
from engine.inference.overdispersion import Overdispersed
from experiments import load_study

FINER_GRID = {1: [-290.74, -282.06, -280.75], 2: [-301.47, -291.06, -290.53]}


def with_particles(design, **changes):
    return replace(
        design, models=tuple(replace(m, particles=1000, **changes) for m in design.models)
    )


def test_a_coin_has_its_closed_form_evidence():
    rate = Parameter("rate", np.linspace(0, 1, 5), Beta(2, 5))
    model = model_of(lambda x, rate: rate + 0 * x, ["x"], {"rate": rate})
    track = Track(with_particles(Design(Candidates({"x": np.zeros(1)}), (model,), "random")))
    for response in [1, 1, 1, 0] * 50:
        track.tell({"x": 0}, response)
    assert track.log_evidence[0] == pytest.approx(betaln(152, 55) - betaln(2, 5), abs=0.25)
    assert track.leading_posterior.mean("rate") == pytest.approx(152 / 207, abs=0.004)


@pytest.mark.parametrize("subject", [1, 2])
def test_stocker_evidence_over_ten_seeds(subject, monkeypatch):
    # The finer grid's evidence is binomial.
    monkeypatch.setattr(importance, "can_show_overdispersion", lambda *_: False)
    table = pd.read_csv(outside_data(f"human/stocker2006_sub{subject}.csv"))
    table = table[(table.ref_contrast == 0.5) & (table.test_contrast == 0.5)]
    stimuli = {"s1": table.ref_speed.to_numpy(), "s2": table.test_speed.to_numpy()}
    data = Observations.from_trials(stimuli, table.test_seen_faster.to_numpy())
    design = load_study(CONFIGS / "speed.yaml").designs.overall
    fits = [fit(model, data) for model in design.models]
    for seed in range(10):
        particles = [particle_sample(m, design.candidates, data, seed) for m in design.models]
        for draws in (particles, [importance_sample(best, data, seed) for best in fits]):
            found = [own.posterior.log_evidence for own in draws]
            assert found == pytest.approx(FINER_GRID[subject], abs=0.3)


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_importance_sampling_agrees_with_particles(gamma):
    design, data = noise_design(), speed_trials(np.random.default_rng(0), 20_000, gamma=gamma)
    for model in design.models[1:]:
        posterior = particle_sample(Overdispersed.of(model), design.candidates, data).posterior
        found = importance_sample(fit(model, data), data).posterior
        assert found.log_evidence == pytest.approx(posterior.log_evidence, abs=0.5)
        assert found.mean("beta") == pytest.approx(
            posterior.mean("beta"), abs=posterior.sd("beta") / 2
        )


def test_particles_take_over_if_importance_sampling_fails(monkeypatch):
    design, data = noise_design(), speed_trials(np.random.default_rng(0), 300)
    best = fit(design.models[1], data)
    usual = model_fit(best, design.candidates, data)
    monkeypatch.setattr(Draws, "reliable", False)
    found = model_fit(best, design.candidates, data)
    assert 0 < abs(found.log_evidence - usual.log_evidence) < 0.3
    assert found.estimates["beta"][:3] == pytest.approx(usual.estimates["beta"][:3], rel=0.05)


def test_a_replay_arrives_at_the_same_particles():
    rng, design = np.random.default_rng(0), with_particles(noise_design())
    live, replay = Track(design, 5), Track(design, 5)
    for _ in range(60):
        live.tell(stimulus := live.ask(), answer(rng, stimulus))
    for stimulus, response in live.history:
        replay.tell(stimulus, response)
    assert replay.model_probabilities == live.model_probabilities
    assert replay.ask() == live.ask()


@pytest.mark.parametrize("rule", ["adaptive", "psi", "joint"])
def test_particles_value_stimuli_as_a_fine_grid_does(rule):
    design = noise_design(rule)
    fine = tuple(
        replace(
            m,
            parameters=tuple(
                replace(p, values=np.linspace(p.low, p.high, 13)) for p in m.parameters
            ),
        )
        for m in design.models
    )
    grid, cloud = Track(replace(design, models=fine)), Track(with_particles(design))
    gains = grid.information_gain()
    assert gains[cloud.choose()] > 0.85 * gains.max()
