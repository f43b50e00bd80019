"""The measures' mathematics, against plain equations, SciPy and simulated trials."""

import numpy as np
import pytest
from scipy import optimize, stats

from engine.measures import spread, times
from engine.measures.detection import CRITERION, D_PRIME, Rates
from engine.measures.metacognition import fit_meta_d, model_roc, observed_roc, rating_counts


def rating_chances(meta_d, relative_criterion, criteria):
    """Maniscalco and Lau's model, written out: P(rating | signal, response)."""
    middle = meta_d * relative_criterion
    chances = np.zeros((2, 2, len(criteria[0]) + 1))
    for signal, mean in enumerate([-meta_d / 2, meta_d / 2]):
        below = stats.norm.cdf([middle, *(middle - criteria[0]), -np.inf], mean)
        above = stats.norm.sf([middle, *(middle + criteria[1]), np.inf], mean)
        chances[signal] = [-np.diff(tails) / tails[0] for tails in (below, above)]
    return chances


def cell_chances(d_prime, criterion, meta_d):
    yes = stats.norm.sf(criterion, [-d_prime / 2, d_prime / 2])
    ratings = rating_chances(meta_d, criterion / d_prime, np.array([[0.4, 0.8, 1.3]] * 2))
    return ratings * np.column_stack([1 - yes, yes])[..., None]


def simulated_counts(chances, trials, rng):
    return np.array([rng.multinomial(trials, p.ravel()).reshape(2, -1) for p in chances], float)


@pytest.mark.parametrize(("d_prime", "criterion"), [(1.5, 0), (1, 0.6), (-1.2, -0.3)])
def test_meta_d_is_the_maximum_of_the_likelihood_as_written(d_prime, criterion):
    chances = cell_chances(d_prime, criterion, 0.7 * d_prime)
    counts = simulated_counts(chances, 500, np.random.default_rng(0))
    z = stats.norm.ppf(counts[:, 1].sum(axis=1) / 500)

    def loss(values):
        criteria = np.exp(values[1:]).reshape(2, 3).cumsum(axis=1)
        chances = rating_chances(values[0], -z.mean() / (z[1] - z[0]), criteria)
        return -(counts * np.log(chances)).sum()

    best = optimize.minimize(loss, [d_prime, *[-1] * 6]).x[0]
    fit = fit_meta_d(counts)
    assert fit.meta_d_prime.maximum_likelihood == pytest.approx(best, abs=0.002)
    assert fit.m_ratio.maximum_likelihood == pytest.approx(best / (z[1] - z[0]), abs=0.003)


def test_a_million_trials_give_the_true_meta_d_and_its_roc():
    counts = 1e6 * cell_chances(1.4, 0.4, 0.9)
    fit = fit_meta_d(counts)
    assert fit.meta_d_prime.low < 0.9 < fit.meta_d_prime.high < 0.91
    for response, (false_alarms, hits) in enumerate(observed_roc(counts)):
        assert model_roc(0.9, 0.4 / 1.4, false_alarms)[response] == pytest.approx(hits)


def test_the_intervals_of_meta_d_and_the_ratio_cover_the_truth():
    rng = np.random.default_rng(1)
    chances = cell_chances(1.2, 0.3, 0.9)
    fits = [fit_meta_d(simulated_counts(chances, 100, rng)) for _ in range(300)]
    assert 0.92 < np.mean([f.meta_d_prime.low < 0.9 < f.meta_d_prime.high for f in fits]) < 0.98
    assert 0.92 < np.mean([f.m_ratio.low < 0.75 < f.m_ratio.high for f in fits]) < 0.98


def test_sparse_counts_always_give_an_ordered_interval_or_no_estimate():
    rng = np.random.default_rng(2)
    estimated = 0
    for _ in range(200):
        shape = (2, 2, rng.integers(2, 9))
        counts = rng.poisson(rng.lognormal(0, 2, shape)) * (rng.random(shape) < 0.7)
        if counts.any(axis=(1, 2)).all():
            with np.errstate(all="raise", under="ignore"):
                fit = fit_meta_d(counts.astype(float))
            for found in filter(None, [fit.meta_d_prime, fit.m_ratio]):
                assert found.low <= found.estimate <= found.high
                estimated += 1
    assert estimated > 200


def test_an_unused_rating_changes_nothing_and_perfect_insight_is_censored():
    counts = np.round(200 * cell_chances(1.5, 0.2, 1))
    assert fit_meta_d(np.insert(counts, 2, 0, axis=2)) == fit_meta_d(counts)
    knows_errors = np.array([[[0, 80], [20, 0]], [[20, 0], [0, 80]]], float)
    assert fit_meta_d(knows_errors).meta_d_prime.censored == "above"


def test_a_fine_scale_is_cut_into_equal_bins_and_ties_stay_together():
    zeros, ones = np.zeros(600), np.ones(600)
    even = np.arange(600.0)
    assert rating_counts(zeros, zeros, even, ones, even)[0, 0].tolist() == [100] * 6
    tied = np.minimum(even, 300)
    assert sorted(rating_counts(zeros, zeros, tied, ones, even)[0, 0])[-1] == 300


def test_the_posterior_of_d_prime_is_that_of_two_jeffreys_rates():
    rng = np.random.default_rng(0)
    false_alarms, hits = stats.norm.ppf(rng.beta([3.5, 17.5], [17.5, 3.5], (400_000, 2))).T
    rates = Rates(np.array([[17.0, 3], [3, 17]]))
    for weights, draws in [(D_PRIME, hits - false_alarms), (CRITERION, -(hits + false_alarms) / 2)]:
        wanted = np.quantile(draws, [0.5, 0.025, 0.975])
        assert rates.estimate(weights)[:3] == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("count", [6, 11, 60])
def test_the_interval_of_a_median_covers_that_of_skewed_times(count):
    samples = np.random.default_rng(count).lognormal(0, 0.6, (2000, count))
    found = np.array([times.median(sample)[:3] for sample in samples])
    assert found[:, 0] == pytest.approx(np.median(samples, axis=1))
    assert np.mean((found[:, 1] < 1) & (found[:, 2] > 1)) == pytest.approx(0.95, abs=0.015)
    assert np.isnan(times.median(samples[0, :5]).low)


@pytest.mark.parametrize("period", [360, 180, 2 * np.pi])
def test_circular_statistics_are_scipys_across_the_seam(period):
    values = np.random.default_rng(0).vonmises(3.1, 8, 200) * period / (2 * np.pi)
    mean, sd = spread.circular(values, period)
    assert mean.estimate == pytest.approx(stats.circmean(values, period / 2, -period / 2))
    assert sd.estimate == pytest.approx(stats.circstd(values, period / 2, -period / 2))
    assert mean.high - mean.low < 0.03 * period and not (mean.censored or sd.censored)


def test_uniform_angles_have_no_mean_and_an_open_sd():
    mean, sd = spread.circular(np.arange(0.0, 360, 10), 360)
    assert (mean.censored, sd.censored) == ("both", "above") and 90 < sd.low <= sd.estimate < 200


def test_the_intervals_of_a_mean_and_an_sd_cover_the_truth():
    rng = np.random.default_rng(3)
    on_line = [spread.linear(each) for each in rng.normal(2, 3, (600, 40))]
    on_circle = [spread.circular(each, 2 * np.pi) for each in rng.vonmises(1, 3, (600, 40))]
    length = stats.vonmises(3).expect(np.cos)
    for found, truths in [(on_line, (2, 3)), (on_circle, (1, np.sqrt(-2 * np.log(length))))]:
        for own, truth in zip(zip(*found, strict=True), truths, strict=True):
            assert np.mean([e.low < truth < e.high for e in own]) == pytest.approx(0.95, abs=0.03)
