"""Means, differences and effects, against SciPy, statsmodels and simulated truths."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from engine.group.contrasts import effects
from engine.group.means import CellMeans

NAN = np.nan
SECOND_LESS_FIRST = np.array([[-1.0, 1]])


def means_of(values, error=0.05):
    values = np.array(values, float)
    return CellMeans.of(values, error + 0 * values)


def crossed(**levels):
    """The cells of a full design, and its effects by name."""
    cells = [dict(zip(levels, each, strict=True)) for each in product(*levels.values())]
    return cells, {effect.name: effect for effect in effects(cells, levels, {})}


def between(*groups):
    """Each group's subjects, (subjects, cells), have no estimates in the other groups' cells."""
    present = linalg.block_diag(*(np.ones_like(group) for group in groups))
    return np.where(present, linalg.block_diag(*groups), NAN)


def summary(test):
    return np.ravel([*test.interval, test.t, test.df, test.p])


def scipys(test):
    return pytest.approx([*test.confidence_interval(), test.statistic, test.df, test.pvalue])


@pytest.mark.parametrize("seed", range(5))
def test_paired_and_unpaired_are_students_and_welchs(seed):
    a, b = np.random.default_rng(seed).normal([[0], [1]], [[1], [3]], (2, 6))
    paired = means_of(np.transpose([a, b]))
    assert summary(paired.t_tests(SECOND_LESS_FIRST)) == scipys(stats.ttest_rel(b, a))
    assert summary(paired.t_tests(np.eye(2)[1:])) == scipys(stats.ttest_1samp(b, 0))
    unpaired = means_of(between(a[:, None], b[:4, None])).t_tests(SECOND_LESS_FIRST)
    assert summary(unpaired) == scipys(stats.ttest_ind(b[:4], a, equal_var=False))


def test_effects_within_subjects_are_the_analysis_of_variance_with_greenhouse_geisser():
    from statsmodels.stats.anova import AnovaRM

    rng = np.random.default_rng(0)
    cells, found = crossed(a="xy", b="pqrs")
    values = rng.normal(size=(9, 8)) @ rng.normal(size=(8, 8)) + np.arange(8) / 2
    table = pd.DataFrame(cells * 9).assign(who=np.repeat(range(9), 8), y=values.ravel())
    anova = AnovaRM(table, "y", "who", ["a", "b"]).fit().anova_table
    cube = values.reshape(9, 2, 4)
    scores = {"a": cube.mean(axis=2), "b": cube.mean(axis=1), "a:b": cube[:, 1] - cube[:, 0]}
    assert list(found) == list(scores)
    for name, (f, df1, df2, _) in anova.iterrows():
        covariance = np.cov(scores[name].T)
        centred = covariance - covariance.mean(axis=0) - covariance.mean(axis=1)[:, None]
        centred += covariance.mean()
        epsilon = np.trace(centred) ** 2 / (df1 * (centred**2).sum())
        freedom = (epsilon * df1, epsilon * df2)
        wanted = (f, *freedom, stats.f.sf(f, *freedom))
        assert means_of(values).f_test(found[name].contrasts) == pytest.approx(wanted)


def test_groups_of_one_size_get_the_test_of_brown_forsythe_and_mehrotra():
    from statsmodels.stats.oneway import anova_oneway

    groups = np.random.default_rng(0).normal([0, 1, 2], [0.5, 1, 3], (7, 3)).T
    plain = anova_oneway(groups, use_var="bf")
    found = means_of(between(*groups[..., None])).f_test(crossed(g="abc")[1]["g"].contrasts)
    assert found == pytest.approx((plain.statistic, *plain.df, plain.pvalue))


def test_an_interaction_compares_the_groups_own_differences():
    x, y = np.random.default_rng(0).normal(size=(2, 5, 2))
    effect = crossed(group="xy", test=["pre", "post"])[1]["group:test"]
    assert effect.between == {"group": ("x", "y"), "test": ("pre", "post")}
    plain = stats.ttest_ind(y[:4, 1] - y[:4, 0], x[:, 1] - x[:, 0], equal_var=False)
    means = means_of(between(x, y[:4]))
    assert summary(means.t_tests(effect.size[None])) == scipys(plain)
    assert means.f_test(effect.contrasts).p == pytest.approx(plain.pvalue)


def test_with_missing_cells_the_means_are_a_mixed_models():
    from statsmodels.api import MixedLM

    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, (30, 1)) + rng.normal([0, 1, 3], 0.5, (30, 3))
    values[values[:, 0] > 0.5, 2] = NAN  # the worst subjects lack the hardest condition
    values[:3, 1] = NAN
    subjects, cells = np.nonzero(np.isfinite(values))
    plain = MixedLM(values[subjects, cells], np.eye(3)[cells], subjects).fit()
    means = means_of(values)
    assert means.values == pytest.approx(plain.fe_params, abs=0.02)
    assert np.nanmean(values[:, 2]) < means.values[2] - 0.5
    weights = np.array([[-1.0, 0, 1], [0, 0, 1]])
    assert means.t_tests(weights).error == pytest.approx(plain.t_test(weights).sd, rel=0.2)


def test_a_subject_who_lacks_a_condition_does_not_spoil_the_pairing():
    whole = [[0, 1.1], [10, 10.9], [20, 21.0]]
    found = means_of([*whole, [99, NAN]]).t_tests(SECOND_LESS_FIRST)
    assert found.value == pytest.approx([1], abs=0.1) and found.p < 0.05


def test_a_cell_with_one_subject_is_not_tested_beside_cells_with_several():
    means = means_of([[1, 2, NAN], [2, 3.5, 9], [3, 4, NAN]])
    tests = means.t_tests(np.array([[-1.0, 1, 0], [-1, 0, 1]]))
    assert means.testable.tolist() == [True, True, False]
    assert tests.p == pytest.approx([stats.ttest_1samp([1, 1.5, 1], 0).pvalue, NAN], nan_ok=True)


def test_one_subjects_cells_are_compared_by_their_own_errors():
    means = CellMeans.of(np.array([[1.0, 5]]), np.array([[3.0, 4]]))
    assert not means.of_population
    wanted = [*stats.norm.interval(0.95, 4, 5), 0.8, np.inf, 2 * stats.norm.sf(0.8)]
    assert summary(means.t_tests(SECOND_LESS_FIRST)) == pytest.approx(wanted)
    three = means_of([[1, 2, 6]], error=2).f_test(crossed(c="abc")[1]["c"].contrasts)
    assert three.p == pytest.approx(stats.chi2.sf((4 + 1 + 9) / 2**2, 2))


def test_estimates_that_all_sit_on_a_bound_keep_their_own_errors():
    _, high = means_of(np.zeros((4, 2)), 0.1 / 1.96).t_tests(SECOND_LESS_FIRST).interval
    assert high == pytest.approx([0.1 * np.sqrt(2) / 2], rel=1e-3)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("subjects", [4, 20])
def test_null_effects_are_seldom_called_real(subjects, missing):
    """Two groups of unequal spread, by three conditions that are far from spherical."""
    rng = np.random.default_rng(0)
    _, found = crossed(group="xy", condition="abc")
    p = []
    for _ in range(500):
        values = rng.normal(size=(2, subjects, 1)) + rng.normal(0, [0.3, 0.5, 1], (2, subjects, 3))
        lacking = rng.random(values.shape) < missing
        lacking[:, :2] = False
        values[lacking] = NAN
        means = means_of(between(values[0], 2 * values[1]))
        p.append([means.f_test(effect.contrasts).p for effect in found.values()])
    rates = np.mean(np.less(p, 0.05), axis=0)
    assert np.isfinite(p).all() and rates.max() <= 0.07 and rates.mean() > 0.02
