"""Differences between conditions, against SciPy's tests and against simulated truths."""

import numpy as np
import pytest
from scipy import stats

from engine.group.differences import (
    Estimates,
    contrasts,
    difference,
    holm,
    interactions,
    slopes,
)

CELLS = [{"c": "a"}, {"c": "b"}]
(PAIR,) = contrasts(CELLS, ["c"])
NAN = np.nan


def estimates(values, margin=0.1, trials=100):
    values = np.array(values, float)
    return Estimates(values, values - margin, values + margin, trials + 0 * values)


@pytest.mark.parametrize("seed", range(5))
def test_paired_and_unpaired_are_students_and_welchs(seed):
    a, b = np.random.default_rng(seed).normal([[0], [1]], [[1], [3]], (2, 6))
    unpaired = [*([v, NAN] for v in a), *([NAN, v] for v in b[:4])]
    for values, test, paired in (
        (np.transpose([a, b]), stats.ttest_rel(b, a), True),
        (unpaired, stats.ttest_ind(b[:4], a, equal_var=False), False),
    ):
        found = difference(estimates(values), PAIR)
        assert (found.low, found.high, found.p) == pytest.approx(
            (*test.confidence_interval(), test.pvalue)
        )
        assert found.paired == paired


def test_a_subject_who_lacks_a_condition_does_not_spoil_the_pairing():
    whole = [[0, 1.1], [10, 10.9], [20, 21.0]]
    assert difference(estimates([*whole, [99, NAN]]), PAIR) == difference(estimates(whole), PAIR)
    assert difference(estimates([[1, NAN]]), PAIR) is None


def test_one_subjects_lopsided_intervals_are_combined_side_by_side():
    own = Estimates(*np.array([[[1.0, 5]], [[0, 2]], [[5, 5]], [[50, 50]]]))
    found = difference(own, PAIR)
    assert (found.value, found.low, found.high) == (4, 4 - np.hypot(3, 4), 4 + np.hypot(0, 1))
    assert found.p > 0.05 and not found.of_population


def test_two_subjects_who_agree_by_luck_do_not_beat_their_own_errors():
    found = difference(estimates([[0, 1], [0, 1.001]], margin=1.96), PAIR)
    assert (found.high - found.value, found.p > 0.05) == (pytest.approx(1.2816, abs=1e-3), True)


def test_estimates_that_all_sit_on_a_bound_keep_their_own_errors():
    found = difference(estimates(np.zeros((4, 2))), PAIR)
    assert found.high == pytest.approx(0.1 * np.sqrt(2) / 2)


def test_a_subject_with_few_trials_counts_for_less():
    trials = np.array([[400], [400], [400], [400], [4]])
    found = difference(
        estimates([[0, 1], [0, 1.1], [0, 0.9], [0, 1], [0, 4]], 6 / np.sqrt(trials), trials), PAIR
    )
    assert 1 < found.value < 1.35


def test_slopes_use_the_days_that_each_subject_has():
    values = [[1, 3, 4, 9], [NAN, 2, 2.5, NAN], [1, NAN, NAN, NAN]]
    days = np.array([1.0, 2, 3, 5])
    found = slopes(estimates(values), range(4), days).value
    assert found == pytest.approx([np.polyfit(days, values[0], 1)[0], 0.5, NAN], nan_ok=True)


def test_an_interaction_compares_the_groups_own_differences():
    cells = [{"group": g, "test": t} for g in "xy" for t in ("pre", "post")]
    x, y = np.random.default_rng(0).normal(size=(2, 5, 2))
    values = np.block([[x, x * NAN], [y * NAN, y]])
    ((simple, contrast),) = interactions(cells, ["group", "test"])
    assert (simple.between, contrast.between) == (("pre", "post"), ("x", "y"))
    test = stats.ttest_ind(y[:, 1] - y[:, 0], x[:, 1] - x[:, 0], equal_var=False)
    assert difference(estimates(values), contrast).low == pytest.approx(
        test.confidence_interval().low
    )


def test_many_levels_are_compared_with_the_first_and_their_neighbours():
    assert len(contrasts([{"day": str(day)} for day in range(30)], ["day"])) == 29 + 28


def test_holms_adjustment():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
