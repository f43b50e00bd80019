"""Fits that would mislead: rates near 0, deadlines, guessers, scales' ends and wrong densities."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from support import densities

from engine import Diffusion, TimedChoice
from experiments import UserError, fit

DIFFUSION = "diffusion(k * coherence, bound, delay, lapse=lapse)"
MIXTURE = "von_mises(0, kappa, guess)"
pytestmark = pytest.mark.usefixtures("lab")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def said(results):
    return " ".join(results.findings)


def subjects(count, trials_of):
    return pd.concat([trials_of(n).assign(id=f"s{n}") for n in range(count)])


def two_loads(rng, guess):
    def trials_of(_):
        errors = [densities.errors(rng, 100, *each) for each in ((30, 0), (2, guess))]
        return pd.DataFrame({"load": np.repeat([1, 6], 100), "response": np.concatenate(errors)})

    config = densities.config({"load": [1, 6]}, m=MIXTURE)
    Path(config).write_text(Path(config).read_text().replace("from: 2", "from: 0.5"))
    return fit(config, subjects(14, trials_of), subject="id", ranges={"guess": (0, 1)}, jobs=1)


def test_less_precision_is_not_taken_for_more_guessing(rng):
    results = two_loads(rng, guess=0)
    rates = results.estimates.query("name == 'guess'").pivot(index="subject", columns="load")
    assert stats.ttest_rel(*rates.estimate.T.to_numpy()).pvalue < 0.001  # the medians mislead
    p = results.effects.set_index("name").p["guess"]
    assert p == pytest.approx(stats.ttest_rel(*rates.unshrunk.T.to_numpy().astype(float)).pvalue)
    assert p > 0.05


def test_more_guessing_is_found(rng):
    effect = two_loads(rng, guess=0.25).effects.set_index("name").loc["guess"]
    assert 0 < effect.low < 0.25 < effect.high


def test_a_harder_condition_is_not_taken_to_have_more_lapses(rng):
    x = np.geomspace(0.01, 1, 7)

    def trials_of(_):
        threshold = np.repeat([0.05, 0.4], 7)
        chance = 1 - 0.5 * np.exp(-((np.tile(x, 2) / threshold) ** 3))
        counts = {"successes": rng.binomial(100, chance), "total": 100}
        return pd.DataFrame({"x": np.tile(x, 2), "task": threshold, **counts})

    options = {"fixed": {"guess": 0.5}, "ranges": {"lapse": (0, 0.1)}, "jobs": 1}
    results = fit("weibull", subjects(8, trials_of), subject="id", condition="task", **options)
    assert results.effects.set_index("name").p["lapse"] > 0.05


@pytest.mark.parametrize("time", [0.33, 0.9, 3, 1e6])
@pytest.mark.parametrize("fields", [(2, 1.5, 0.3, 0.4, 0, 0), (-6, 0.6, 0.3, 0.7, 1.5, 0.05)])
def test_the_chance_of_an_answer_in_time_is_the_integral_of_the_density(fields, time):
    density = Diffusion(*map(np.array, fields))
    for response in np.arange(2):
        wanted = integrate.quad(
            lambda t, response=response: np.exp(density.log_density(response, np.array(t))),
            *(0, min(time, 60)),
            points=[0.3, 0.31, 0.32],
            limit=200,
        )[0]
        assert density.given_by(response, np.array(time)) == pytest.approx(wanted, abs=1e-7)


def test_a_labs_own_timed_choice_has_that_chance_too():
    @dataclass(frozen=True)
    class Gamma(TimedChoice):
        scale: np.ndarray

        def log_density(self, response, time):
            return np.log(0.5) + stats.gamma.logpdf(time, 3, 0.2, self.scale)

        def span(self):
            return 0.2, 0.2 + 30 * self.scale

    times = np.array([0.1, 0.5, 1e6])
    found = Gamma(np.array(0.15)).given_by(np.array(1), times)
    assert found == pytest.approx(stats.gamma.cdf(times, 3, 0.2, 0.15) / 2, abs=1e-7)


def test_a_deadline_biases_nothing_once_it_is_declared(rng):
    config = densities.config({"coherence": densities.SIGNED}, m=DIFFUSION)
    table = densities.decisions(rng, 1500, k=6, bound=2)
    table.loc[table.response_time > 1.1, ["response", "response_time"]] = np.nan
    ignored = fit(config, table)
    assert "was given no deadline" in ignored.findings[0]
    assert ignored.estimates.set_index("name").high["bound"] < 1.8
    in_ms = table.assign(response_time=1000 * table.response_time, limit=1100)
    declared = fit(config, table, deadline=1.1)
    for results in (declared, fit(config, in_ms, deadline="limit", time_unit="ms")):
        bound = results.estimates.set_index("name").loc["bound"]
        assert bound.low < 2 < bound.high < 2.4
        assert "deadline" not in said(results)
    assert declared.models.goodness_of_fit_p[0] > 0.01
    with pytest.raises(UserError, match="give it in seconds"):
        fit(config, in_ms, deadline=1100, time_unit="ms")
    with pytest.raises(UserError, match=r"row \d+: this answer took .* its deadline is 0.8 s"):
        fit(config, table, deadline=0.8)
    with pytest.raises(UserError, match="no column limit"):
        fit(config, table, deadline="limit")


def test_coin_flips_with_times_are_not_reversed_keys(rng):
    def trials_of(_):
        coherence = np.resize(densities.COHERENCES, 200)
        answers = {"response": rng.permutation(200) % 2, "response_time": rng.gamma(2, 0.15, 200)}
        return pd.DataFrame({"coherence": coherence, **answers}).eval(
            "response_time = response_time + 0.25"
        )

    config = densities.config({"coherence": densities.COHERENCES}, m=DIFFUSION)
    results = fit(config, subjects(6, trials_of), subject="id", ranges={"k": (3, 40)}, jobs=1)
    assert results.exclusions.empty and "at chance" in said(results)


def test_a_guesser_is_counted_and_named_but_not_drawn_with_the_rest(rng):
    def trials_of(n):
        return pd.DataFrame({"response": densities.errors(rng, 80, 20, guess=float(n == 3))})

    config = densities.config({}, m=MIXTURE, sure="von_mises(0, kappa)")
    Path(config).write_text(Path(config).read_text() + "analysis: {model: m}\n")
    results = fit(config, subjects(4, trials_of), subject="id", jobs=1)
    assert "Across the 3 of 4 subjects" in said(results)
    assert "s3: guess rate seems to be near 1, but its range ends at 0.4" in said(results)
    axes = np.ravel(results.plot("distributions"))[0]
    assert axes.get_xlim()[1] < 90  # the guesses would fill the circle


def test_swap_errors_are_a_mixture(rng):
    target, other = rng.uniform(0, 359, (2, 400))
    response = np.where(rng.random(400) < 0.2, other, target) + densities.errors(rng, 400, 15, 0)
    table = pd.DataFrame({"target": target, "other": other, "response": response})
    stimuli = {"target": [0, 90, 359], "other": [0, 200, 359]}
    formula = "(1 - guess) * von_mises(target, kappa) + von_mises(other, kappa) * guess"
    results = fit(densities.config(stimuli, m=formula), table)
    kappa, swap = results.estimates.set_index("name").maximum_likelihood[["kappa", "guess"]]
    near, far = stats.vonmises.pdf(np.radians(response - np.array([target, other])), kappa)
    wanted = np.log(((1 - swap) * near + swap * far) * np.pi / 180).sum()
    assert results.models.log_likelihood[0] == pytest.approx(wanted)
    assert swap == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("0.8 * von_mises(0, kappa) + 0.1 * von_mises(180, kappa)", "but sum to 0.9"),
        ("0.5 * von_mises(0, kappa) + 0.5 * gaussian(0, kappa)", "one period"),
        ("1 + von_mises(0, kappa)", "the whole of a model's one formula"),
    ],
)
def test_a_wrong_sum_of_densities_is_refused_with_its_cause(rng, formula, cause):
    with pytest.raises(UserError, match=cause):
        fit(densities.config({}, m=MIXTURE, other=formula), densities.hues(rng, 30))


def test_a_density_that_does_not_integrate_to_1_is_refused(rng):
    Path("own.py").write_text(
        """from dataclasses import dataclass
import numpy as np
from engine import Density

@dataclass(frozen=True)
class Cardioid(Density):
    depth: np.ndarray
    turn = 360.0
    def log_density(self, response):
        return np.log((1 + self.depth * np.cos(np.radians(response))) / (2 * np.pi))
    def span(self):
        return -180.0, 180.0

def own(guess):
    return Cardioid(guess)
"""
    )
    config = Path(densities.config({}, m=MIXTURE))
    config.write_text(config.read_text() + "  own: own.py:own\n")
    with pytest.raises(UserError, match=r"model own integrates to 57\.3"):
        fit(config, densities.hues(rng, 30))


def test_the_cause_of_a_poor_fit_to_settings_is_named(rng):
    config = densities.config(
        {"speed": densities.SPEEDS}, m="gaussian(gain * speed, weber * speed)"
    )
    table = densities.speeds(rng, 200, gain=1, weber=0.12)
    assert "pile up" not in said(fit(config, table.round()))
    assert "pile up at 16" in fit(config, table.clip(upper=16)).findings[0]
    table.loc[[3, 7], "response"] = 1.6, 1.5
    assert "They are 1.5 (at speed 16) and 1.6 (at speed 16)" in said(fit(config, table))


def test_a_bias_where_the_ends_of_its_range_meet_is_named(rng):
    config = densities.config({"target": densities.TARGETS}, m="von_mises(target + bias, kappa)")
    table = densities.hues(rng, 100, kappa=4, guess=0, bias=180)
    assert (
        "for example from 0 to 360" in fit(config, table, ranges={"bias": (-180, 180)}).findings[0]
    )
    assert "bias was 1" in said(fit(config, table, ranges={"bias": (0, 360)}))
