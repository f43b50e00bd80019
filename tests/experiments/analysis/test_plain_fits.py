"""Simulated tables like the published ones, against calculations that take nothing from psilab.

The tests of published tables skip where those are absent. These always run.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, ndtr
from support import CONFIGS, densities, write_config

from experiments import fit

TABLE_1 = {
    "alpha": (-0.6, 0.6, 17),
    "beta": (0.01, 0.5, 25),
    "gamma": (0, 2, 20),
    "lapse": (0, 0.1, 10),
}
VARIANCES = {  # of one speed, by Cooke et al.'s Eq. 4
    "constant": lambda speed, beta, gamma: (5 * beta) ** 2,
    "weber": lambda speed, beta, gamma: (beta * speed) ** 2,
    "generalized": lambda speed, beta, gamma: gamma**2 + (beta * speed) ** 2,
}


def greatest(log_likelihood, start, bounds):
    """SciPy's estimates, and their log likelihood."""
    best = optimize.minimize(
        lambda values: -log_likelihood(*values), start, bounds=bounds, method="Powell", tol=1e-10
    )
    return best.x, -best.fun


def probe_faster(model, s1, s2, alpha, beta, gamma, lapse):
    variance = sum(VARIANCES[model](speed, beta, gamma) for speed in (s1, s2))
    return lapse + (1 - 2 * lapse) * ndtr((s2 - s1 - alpha) / np.sqrt(variance))


def test_cookes_models_on_speeds_that_are_off_the_grid(psilab):
    rng = np.random.default_rng(0)
    s1 = np.repeat([0.5, 1, 2, 4, 8, 12], 5)
    s2 = s1 * np.tile([0.55, 0.8, 1.05, 1.3, 1.7], 6)
    ones = rng.binomial(16, probe_faster("generalized", s1, s2, 0.05, 0.2, 0.3, 0.03))
    trials = pd.DataFrame({"ref": s1, "test": s2, "contrast": 0.5}).loc[np.arange(30).repeat(16)]
    trials["faster"] = (np.arange(16) < ones[:, None]).ravel().astype(int)
    pd.concat([trials, trials.assign(contrast=0.1, faster=0)]).to_csv("speeds.csv", index=False)
    options = "--column s1=ref --column s2=test --column response=faster --where contrast=0.5"
    ran = psilab("fit", CONFIGS / "speed.yaml", "speeds.csv", *options.split(), "--json")
    (group,) = ran.json["groups"]
    assert group["trials"] == 480

    def log_likelihood(model, *values):
        chances = probe_faster(model, s1, s2, *(np.asarray(each)[..., None] for each in values))
        chances = np.clip(chances, 1e-300, 1 - 1e-16)
        return (ones * np.log(chances) + (16 - ones) * np.log1p(-chances)).sum(axis=-1)

    grid = np.meshgrid(*(np.linspace(*each) for each in TABLE_1.values()), indexing="ij")
    for model, found in group["models"].items():
        logs = log_likelihood(model, *grid)
        evidence = logsumexp(logs) - np.log(logs.size)
        assert found["grid_log_evidence"] == pytest.approx(evidence, abs=1e-3)
        start = [axis.flat[logs.argmax()] for axis in grid]
        bounds = [each[:2] for each in TABLE_1.values()]
        _, most = greatest(partial(log_likelihood, model), start, bounds)
        assert found["log_likelihood"] == pytest.approx(most, abs=0.01)


def test_counts_in_two_conditions_give_a_paired_t_test(lab):
    rng = np.random.default_rng(0)
    levels = np.linspace(1, 16, 7)
    rows = []
    plain = {}
    for subject, mu in enumerate(rng.normal(8.5, 0.5, 6)):
        for condition, sigma in {"a": 3, "b": 4}.items():
            ones = rng.binomial(200, ndtr((levels - mu) / sigma))
            rows += [(subject, condition, *pair, 200) for pair in zip(levels, ones, strict=True)]
            plain[subject, condition], _ = greatest(
                lambda mu, sigma, ones=ones: stats.binom.logpmf(
                    ones, 200, ndtr((levels - mu) / sigma)
                ).sum(),
                [8, 3],
                [(5, 12), (2, 8)],
            )
    table = pd.DataFrame(rows, columns=["subject", "condition", "intensity", "successes", "total"])
    keys = {"parameters": {"mu": [1, 16], "sigma": [0.5, 20]}, "models": {"n": "normal"}}
    config = write_config(lab, "psychometric", keys | {"tracks": None})
    results = fit(config, table, subject="subject", condition="condition", jobs=1)
    sigmas = results.estimates.query("name == 'sigma'").sort_values(["subject", "condition"])
    plain = np.array(list(plain.values()))[:, 1]
    assert sigmas.maximum_likelihood.tolist() == pytest.approx(plain, abs=1e-3)
    wanted = stats.ttest_rel(plain[1::2], plain[::2]).confidence_interval()
    (found,) = results.differences.query("name == 'sigma'").itertuples()
    assert (found.low, found.high) == pytest.approx(wanted, abs=0.05)


def test_hue_reports_have_scipys_mixture_and_circular_statistics(lab):
    table = densities.hues(np.random.default_rng(0), 400, bias=0)
    errors = table.response - table.target

    def log_likelihood(kappa, guess):
        aimed = stats.vonmises.pdf(np.radians(errors), kappa)
        return np.log((1 - guess) * aimed + guess / (2 * np.pi)).sum()

    wanted, _ = greatest(log_likelihood, [20, 0.1], [(2, 400), (0, 0.4)])
    config = densities.config({"target": densities.TARGETS}, m="von_mises(target, kappa, guess)")
    assert fit(config, table).estimates.maximum_likelihood.tolist() == pytest.approx(wanted, 1e-3)
    found = fit("error", table, period=360).estimates.set_index("name").estimate
    assert found["sd"] == pytest.approx(stats.circstd(errors, 180, -180))
    assert found["bias"] == pytest.approx(stats.circmean(errors, 180, -180))


def test_a_diffusion_fit_has_the_greatest_likelihood_of_the_plain_series(lab):
    table = densities.decisions(np.random.default_rng(0), 200)
    terms = np.arange(-8, 9)[:, None]

    def log_likelihood(k, bound, delay, start, sd):
        """Navarro and Fuss's (2009) series for short times, with a normal spread of drifts."""
        upper = table.response.to_numpy() == 1
        drift = np.where(upper, -k, k) * table.coherence.to_numpy()
        gap = bound * np.where(upper, 1 - start, start)
        time = table.response_time.to_numpy() - delay
        images = gap + 2 * terms * bound
        undrifted = (images * np.exp(-(images**2) / (2 * time))).sum(0) / np.sqrt(
            2 * np.pi * time**3
        )
        spread = 1 + sd**2 * time
        exponent = ((sd * gap) ** 2 - 2 * drift * gap - drift**2 * time) / (2 * spread)
        return (np.log(undrifted) + exponent - np.log(spread) / 2).sum()

    ranges = {"k": (1, 30), "bound": (1, 3), "delay": (0.1, 0.6), "start": (0.2, 0.8), "sd": (0, 5)}
    grids = "".join(f"  {k}: {{from: {a}, to: {b}, steps: 41}}\n" for k, (a, b) in ranges.items())
    Path("dots.yaml").write_text(
        f"study: dots\nstimuli: {{coherence: {densities.SIGNED}}}\nparameters:\n{grids}"
        "models: {ddm: {formula: 'diffusion(k * coherence, bound, delay, start, sd)'}}\n"
    )
    results = fit("dots.yaml", table)
    found = results.to_json()["groups"][0]["models"]["ddm"]["log_likelihood"]
    assert found == pytest.approx(log_likelihood(*results.estimates.maximum_likelihood), abs=1e-4)
    ranges["delay"] = (0.1, table.response_time.min() - 0.01)
    _, most = greatest(log_likelihood, [10, 1.5, 0.28, 0.5, 0.5], list(ranges.values()))
    assert found >= most - 1e-6


def test_d_prime_and_the_criterion_are_those_of_the_rates():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"who": np.arange(600) // 100, "old": np.arange(600) % 2})
    table["said"] = (rng.normal(1.2 * table.old) > 0.8).astype(int)
    false, hits = stats.norm.ppf(table.groupby(["old", "who"]).said.mean().unstack())
    results = fit("d_prime", table, columns={"signal": "old", "response": "said"}, subject="who")
    best = results.estimates.pivot(index="subject", columns="name", values="maximum_likelihood")
    assert best.d_prime.tolist() == pytest.approx(hits - false)
    assert best.criterion.tolist() == pytest.approx(-(hits + false) / 2)


@pytest.mark.parametrize(
    ("responses", "status", "words"),
    [
        ([], 1, "no trials"),
        ([0] * 16, 1, "all 16 responses are 0"),
        ([0, 0, 1, 0, 1, 1, 1, 1] * 2, 0, "Participant 000 (16 trials)"),
    ],
)
def test_a_table_in_the_shape_of_psychopys_output(psilab, responses, status, words):
    lines = ["\ufeffwelcome.keys,trials.stepSizes,trials.intensity,trials.response,participant,"]
    lines += ["space,,,,000,"] * bool(responses)  # the row of a screen of instructions
    lines += [f',"[4, 2]",{0.005 * 2 ** (n % 8)},{each},000,' for n, each in enumerate(responses)]
    Path("output.csv").write_text("\n".join(lines) + "\n", "utf-8")
    options = "--column intensity=trials.intensity --column response=trials.response"
    options += " --by participant"
    ran = psilab(
        "fit", CONFIGS / "psychometric.yaml", "output.csv", *options.split(), status=status
    )
    assert words in ran.out + ran.err
