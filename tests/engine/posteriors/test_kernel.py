"""The compiled kernel against float64 logarithms, and when it is compiled."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import entr, logsumexp, ndtr
from support import CONFIGS, ROOT
from support.designs import answer, model_of, noise_design
from support.oracle import Oracle

from engine import Candidates, Design, Track
from engine.arrays import stream, take
from engine.models.functions import normal, weibull
from engine.posteriors.compressed import CompressedTable
from engine.posteriors.loading import kernel
from experiments import load_study

LINE = Candidates({"x": np.linspace(-3, 3, 25)})
CURVE = {"mu": np.linspace(-2, 2, 11), "sigma": np.linspace(0.05, 3, 9)}


def rating(x, mu, sigma, lapse):
    below, above = ndtr((mu - 0.5 - x) / sigma), ndtr((x - mu - 0.5) / sigma)
    chances = np.stack(np.broadcast_arrays(below, 1 - below - above, above), axis=-1)
    return chances * (1 - lapse[..., None]) + lapse[..., None] / 3


def confused(x, mu, sigma, lapse):
    """A lapse rate above a half turns the curve over."""
    return normal(x, mu, sigma, 15 * lapse)


def free_and_centred(function, rule, outcomes=2, **options):
    grids = CURVE | {"lapse": [0, 0.02, 0.06]}
    models = tuple(
        model_of(function, ["x"], grids | own, name, outcomes=outcomes)
        for name, own in (("free", {}), ("centred", {"mu": 0}))
    )
    return Design(LINE, models, rule, **options)


def detection(rule, **options):
    grids = {"threshold": np.geomspace(0.05, 1, 12), "slope": [1, 2, 4, 8]}
    model = model_of(weibull, ["x"], grids | {"guess": [0, 0.2, 0.5], "lapse": [0, 0.05]})
    return Design(Candidates({"x": np.geomspace(0.01, 2, 21)}), (model,), rule, **options)


DESIGNS = {
    "adaptive": noise_design,
    "joint": lambda: noise_design("joint", targets=("beta", "gamma")),
    "no lapse": lambda: free_and_centred(lambda x, mu, sigma: normal(x, mu, sigma), "adaptive"),
    "three outcomes": lambda: free_and_centred(rating, "adaptive", 3),
    "three outcomes, psi": lambda: free_and_centred(rating, "psi", 3),
    "three outcomes, marginal": lambda: free_and_centred(
        rating, "psi-marginal", 3, targets=("mu",)
    ),
    "negative scale": lambda: free_and_centred(confused, "adaptive"),
    "negative scale, marginal": lambda: free_and_centred(
        confused, "psi-marginal", targets=("mu", "sigma")
    ),
    "two linear parameters": lambda: detection("psi"),
    "a linear target": lambda: detection("psi-marginal", targets=("guess", "threshold")),
}


def follow(design, trials, seed, every=1):
    """Simulate a random observer, and check the track's choices against the oracle's gains."""
    rng = np.random.default_rng(seed)
    track = Track(design, seed)
    oracle = Oracle(design)
    truth = design.models[seed % len(design.models)]
    chances = truth.predict(design.candidates.columns, truth.at(rng.random((1, len(truth.free)))))
    for trial in range(trials):
        row = track.choose()
        if trial % every == 0:
            assert row in oracle.good_rows(), f"trial {trial + 1}"
        response = truth.likelihood.draw(chances[:, row], rng)
        for learner in (track, oracle):
            learner.tell(design.candidates[row], response)
    assert track.log_evidence == pytest.approx(oracle.log_evidence, abs=1e-9)
    assert track.information_gain() == pytest.approx(oracle.gains(), rel=1e-6, abs=1e-13)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", DESIGNS)
def test_every_choice_is_within_a_thousandth_of_the_best_gain(name, seed):
    follow(DESIGNS[name](), 100, seed)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_kernel_learns_what_the_models_likelihood_says(name):
    design = DESIGNS[name]()
    truth = design.models[0]
    rng = np.random.default_rng(0)
    stimuli = take(design.candidates.columns, rng.integers(len(design.candidates), size=60))
    responses = truth.draw_responses(stimuli, truth.at(np.full((1, len(truth.free)), 0.5)), rng)
    track = Track(design)
    for trial, response in enumerate(responses):
        track.tell({key: values[trial] for key, values in stimuli.items()}, response)
    data = design.likelihood.observations(stimuli, responses)
    for model_name, grid in design.grids.items():
        due = grid.log_prior + grid.model.log_likelihood(data, grid.points)
        posterior = track.posterior_of(model_name)
        # Where a response is all but impossible, 1 - p is rounding noise in both.
        likely = due > due.max() - 15
        assert posterior.log_joint[likely] == pytest.approx(due[likely], abs=1e-8)
        assert posterior.log_evidence == pytest.approx(logsumexp(due), abs=1e-9)


def test_a_dimension_that_no_model_uses_is_drawn_evenly():
    speed = load_study(CONFIGS / "speed.yaml").design("adaptive")
    levels = {name: np.unique(values) for name, values in speed.candidates.columns.items()}
    design = speed.varied(candidates=Candidates(levels | {"side": np.arange(2)}))
    assert design.grids["generalized"].table.compressed
    rng = np.random.default_rng(0)
    track = Track(design)
    for draw in stream(0).random(200):
        stimulus = track.ask()
        if np.sum((gains := track.information_gain()) > 0.999 * gains.max()) == 2:
            assert stimulus["side"] == int(2 * draw)
        track.tell(stimulus, answer(rng, {name: stimulus[name] for name in levels}))


@pytest.mark.parametrize("name", ["speed", "target_selection"])
def test_the_papers_grids_with_their_compressed_tables(name):
    design = load_study(CONFIGS / f"{name}.yaml").design("adaptive")
    assert list(design.grids.values())[-1].table.compressed
    follow(design, 300, seed=1, every=12)


def smooth_design(rule):
    """Large enough for a compressed table, and for entropies that mix the lapse rates."""
    grids = {"mu": np.linspace(-2, 2, 90), "sigma": np.linspace(0.3, 3, 70)}
    grids["lapse"] = np.linspace(0, 0.1, 9)
    free = model_of(normal, ["x"], grids, "free")
    models = (free, model_of(normal, ["x"], grids | {"mu": 0}, "centred"))
    return Design(Candidates({"x": np.linspace(-3, 3, 81)}), models, rule)


@pytest.mark.parametrize("rule", ["adaptive", "psi"])
def test_an_observer_who_lapses_changes_halfway_and_is_shown_stimuli_off_the_grid(rule):
    design = smooth_design(rule)
    track, oracle, rng = Track(design), Oracle(design), np.random.default_rng(3)
    for trial in range(400):
        row = track.choose()
        if trial % 20 == 0 if rule == "adaptive" else trial in (140, 399):
            assert row in oracle.good_rows(), f"trial {trial + 1}"
        x = design.candidates[row]["x"] if trial % 3 else rng.uniform(-3, 3)
        response = int(rng.random() < normal(x, -1.5 if trial < 130 else 1.5, 0.3, 0.04))
        for learner in (track, oracle):
            learner.tell({"x": x}, response)
        if trial == 129:
            behind = oracle.logs[0].max() - oracle.logs[0]
    best = track.posterior_of("free").log_joint.argmax()
    assert best == oracle.logs[0].argmax()
    assert behind.flat[best] > 25  # so it had been skipped
    assert track.log_evidence == pytest.approx(oracle.log_evidence, abs=1e-9)
    table = design.grids["free"].table
    assert table.compressed if rule == "adaptive" else len(table.entropies.mixtures) < 9


def test_mixed_entropies_are_within_their_stated_error_at_every_point():
    design = load_study(CONFIGS / "speed.yaml").design("psi_2")
    grid = design.grids["curve"]
    due = entr(grid.model.table(design.candidates.columns, grid.points)).sum(axis=0)
    mixtures, table, errors = vars(grid.table.entropies).values()
    assert len(mixtures) < len(errors) / 2
    assert np.abs(table).max() <= np.log(2) + 1e-6
    found = np.einsum("ml,mnx->xln", mixtures, table.reshape(len(mixtures), -1, table.shape[1]))
    missed = np.abs(found[: len(due)] - due.reshape(len(due), len(errors), -1)).max(axis=(0, 2))
    assert np.all(missed <= errors)
    assert errors.max() < 1e-5


def test_a_choice_does_not_depend_on_how_often_the_track_was_asked():
    design = load_study(CONFIGS / "speed.yaml").design("adaptive")
    rng = np.random.default_rng(0)
    live = Track(design)
    seldom_asked = Track(design)
    for trial in range(400):
        stimulus = live.ask()
        if trial % 20 == 0:
            assert seldom_asked.ask() == stimulus
        response = answer(rng, stimulus, gamma=0.05)
        live.tell(stimulus, response)
        seldom_asked.tell(stimulus, response)


def test_a_compressed_table_is_within_its_stated_error_at_every_point():
    x, mu, sigma = np.ix_(np.linspace(-3, 3, 150), np.linspace(-1, 1, 70), np.linspace(0.2, 2, 50))
    table, found = ndtr((x - mu) / sigma).reshape(150, -1), np.empty((2, 150))
    compressed = CompressedTable.of(table, (70, 50))
    for point, exact in enumerate(table.T):
        posterior = np.eye(1, 3500, point)[0] * 1e300, np.array([1e300]), np.zeros((2, 1))
        error = kernel().estimate_compressed(*compressed, *posterior, found)
        assert np.abs(found - [1 - exact, exact]).max() <= error < 1e-2
    only_lapses = np.zeros(3500), np.ones(1), np.full((2, 1), 0.5)
    assert kernel().estimate_compressed(*compressed, *only_lapses, found) < 1e-9
    assert found == pytest.approx(0.5)
    assert CompressedTable.of(stream(0).random(table.shape), (70, 50)) is None


@pytest.mark.parametrize("lapse", [0, [0, 0.01]])
def test_a_point_that_trails_by_thousands_of_decades_comes_back(lapse):
    model = model_of(normal, ["x"], {"mu": [-1, 1], "sigma": [0.13, 1], "lapse": lapse})
    design = Design(LINE, (model,), "psi")
    track, oracle = Track(design), Oracle(design)
    for response, times, mu in ((1, 1000, -1), (0, 2001, 1), (1, 2002, -1)):
        for _ in range(times):
            for learner in (track, oracle):
                learner.tell({"x": 0.0}, response)
        assert np.ptp(oracle.logs[0]) > 1000
        assert track.leading_posterior.log_joint == pytest.approx(oracle.logs[0], abs=1e-7)
        assert track.leading_posterior.mean("mu") == pytest.approx(mu)


def test_one_trial_may_cost_every_point_hundreds_of_decades():
    design = Design(LINE, (model_of(normal, ["x"], {"mu": [0.4, 0.5], "sigma": 0.1}),), "psi")
    track, oracle = Track(design), Oracle(design)
    for _ in range(5):
        for learner in (track, oracle):
            learner.tell({"x": -3.0}, 1)
    assert track.log_evidence == pytest.approx(oracle.log_evidence, rel=1e-12)
    assert track.log_evidence[0] < -2500


def test_a_model_that_is_ruled_out_leaves_the_others_to_go_on():
    models = tuple(
        model_of(normal, ["x"], {"mu": [0, 0.5], "sigma": sigma}, str(sigma))
        for sigma in (0.001, 1, 2)
    )
    track, rest = (Track(Design(LINE, some, "joint")) for some in (models, models[1:]))
    for response in (0, 1, 1):
        for learner in (track, rest):
            learner.tell({"x": 3}, response)
        assert track.ask() == rest.ask()
    assert track.model_probabilities == pytest.approx({"0.001": 0} | rest.model_probabilities)


def test_a_lapse_rate_that_is_linear_only_on_the_grid():
    def odd(x, mu, lapse):
        return normal(x, mu, 1 + np.where(x > 3, 10 * lapse, 0), lapse)

    design = Design(LINE, (model_of(odd, ["x"], {"mu": [0, 1, 2], "lapse": [0, 0.1]}),), "psi")
    track, oracle = Track(design), Oracle(design)
    for x, response in ((1, 1), (3.5, 0), (0.3, 0), (3.5, 1)):
        for learner in (track, oracle):
            learner.tell({"x": x}, response)
        assert track.choose() in oracle.good_rows()
    assert design.grids["model"].table.shape == (2, 3)
    assert track.log_evidence == pytest.approx(oracle.log_evidence, abs=1e-12)


def test_the_vector_logarithm_is_within_float32_rounding():
    chances = np.float32(np.r_[0, np.geomspace(1e-20, 1, 500), np.linspace(0.01, 1, 2000)])
    found = np.array([kernel().estimating._surprise(chance) for chance in chances])
    assert found == pytest.approx(-chances * np.log(chances.astype(float) + 1e-300), abs=1e-7)


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_the_first_ask_loads_the_kernel_and_nothing_compiles_after_it():
    run(f"""
import sys
from engine import Stop, Track
from experiments import load_study
from experiments.cli import app
app(["check", {str(CONFIGS / "opl.yaml")!r}], standalone_mode=False)
design = load_study({str(CONFIGS / "speed.yaml")!r}).design("random").varied(stop=Stop(99, 2))
track = Track(design)
assert not track.finished and track.posteriors and "numba" not in sys.modules
track.ask()
from numba.core import event
modules, others = set(sys.modules), [Track(design.varied(rule=r)) for r in ("adaptive", "joint")]
with event.install_recorder("numba:compile") as compiled:
    for each in [track, *others] * 6:
        each.tell(each.ask(), 1), each.finished, each.result()
assert not compiled.buffer and set(sys.modules) == modules
""")


def test_it_compiles_where_no_folder_takes_the_cache(monkeypatch):
    from numba.core.caching import CacheImpl

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])  # what a read-only computer leaves
    double = kernel().compiling.compiled("f8[1]")(lambda values: 2 * values)
    assert double(np.ones(2)).tolist() == [2, 2]
    assert double.stats.cache_path is None


@pytest.mark.parametrize(
    "name", ["adaptive", "joint", "three outcomes", "three outcomes, marginal", "a linear target"]
)
def test_particles_choose_alike_without_their_float64_table(name, monkeypatch):
    design = DESIGNS[name]()
    design = design.varied(models=tuple(replace(m, particles=300) for m in design.models))

    def choices():
        track, rng = Track(design, 1), np.random.default_rng(2)
        for _ in range(40):
            track.tell(track.ask(), int(rng.integers(design.outcomes)))
        return track.history, track.log_evidence

    history, evidence = choices()
    monkeypatch.setattr("engine.posteriors.particles._KEPT_CELLS", 0)
    assert choices() == (history, pytest.approx(evidence, abs=1e-9))
