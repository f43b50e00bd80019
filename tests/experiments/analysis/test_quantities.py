"""From subjects' estimates to means, differences, words and figures. Open ends stay open."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN, CARETUP
from scipy import stats
from support import CONFIGS

from experiments import Results, load_study
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.reports.report import Report

CONFIG = load_study(CONFIGS / "coherence.yaml").config


def thresholds(*entries):
    """Each entry is a subject, a day, an estimate, its interval, and any side that is open."""
    rows = [
        SubjectEstimate(
            who, {"day": day}, "", "threshold", v, low, high, v, "".join(side), 40, True
        )
        for who, day, v, low, high, *side in entries
    ]
    days = sorted({row.cell["day"] for row in rows})
    layout = Layout("subject", factors=["day"], levels={"day": days})
    quantities = [Quantity("threshold", "threshold", log=True)]
    return Results(Analysis(CONFIG, CONFIG.analysis, Source(Report("")), layout, quantities, rows))


def difference(results):
    (row,) = results.differences.itertuples()
    return row


def test_a_threshold_with_no_lower_end_is_worded_as_its_upper_one():
    assert "was below 0.240" in repr(thresholds(("a", "1", 0.16, 0.01, 0.24, "below")))


def test_a_ratio_and_a_learning_rate_keep_the_open_end():
    results = thresholds(("a", "1", 0.2, 0.01, 0.4, "below"), ("a", "2", 0.1, 0.05, 0.2))
    found = difference(results)
    assert (found.estimate, found.high) == pytest.approx((0.5, np.inf)) and found.low <= 0.05 / 0.4
    assert results.trends.high.tolist() == [np.inf]
    assert results.to_json()["differences"][0]["high"] is None
    assert "could not be tested" in repr(results)


def test_subjects_with_open_ends_get_students_interval_of_their_logarithms():
    values = [0.1, 0.16, 0.2, 0.3]
    results = thresholds(*((f"s{v}", "1", v, v / 3, 2 * v, "below" * (v < 0.3)) for v in values))
    plain = stats.ttest_1samp(np.log(values), 0).confidence_interval()
    found = results.population.loc[0, ["estimate", "low", "high"]].tolist()
    assert found == pytest.approx([stats.gmean(values), *np.exp(plain)])


def test_a_bar_that_is_open_or_cut_short_ends_in_an_arrowhead():
    results = thresholds(("a", "1", 0.2, 0.1, 0.4, "below"), ("a", "2", 0.1, 0.05, 300))
    ax = results.plot("threshold", ax=Figure().add_subplot())
    marks = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines}
    (_, bottom), (_, top) = *marks[CARETDOWN], *marks[CARETUP]
    assert marks["v"] == [[0, 0.2]] and 0 < bottom < 0.05 and 0.4 < top < 3
    bars = np.array(ax.collections[0].get_segments())
    assert bars == pytest.approx(np.array([[[0, bottom], [0, 0.4]], [[1, 0.05], [1, top]]]))


def test_estimates_that_are_all_cut_off_on_one_side_cannot_be_compared():
    pairs = [
        (f"s{n}", day, v + n / 100, v / 4 + n / 1000, 1, "above")
        for n in range(6)
        for day, v in [("1", 0.2), ("2", 0.4)]
    ]
    for entries in (pairs, [(s + day, day, *rest) for s, day, *rest in pairs]):  # within, between
        results = thresholds(*entries)
        found = difference(results)
        assert (found.low, found.high) == (0, np.inf) and np.isnan(found.adjusted_p)
        assert "could not be tested" in repr(results)


def test_ceiling_against_floor_gives_a_least_ratio():
    limits = 0.005 + np.arange(5) / 1e4
    perfect = [(f"s{n}", "1", 0.002, 0.001, limit, "below") for n, limit in enumerate(limits)]
    blind = [(f"s{n}", "2", 0.5, 0.2, 1, "above") for n in range(5)]
    results = thresholds(*perfect, *blind)
    found = difference(results)
    assert found.high == np.inf and found.adjusted_p < 0.001
    # It comes from the subjects' limits, and not from their medians.
    least = np.exp(stats.ttest_1samp(np.log(0.2 / limits), 0).confidence_interval().low)
    assert found.low == pytest.approx(least)
    assert f"was at least {least:.1f} times as high" in repr(results)


def test_a_difference_that_only_the_medians_of_censored_estimates_make_is_not_called_clear():
    truth = np.geomspace(0.05, 0.15, 12)
    first = [(f"s{t}", "1", t, t / 1.2, t * 1.2) for t in truth]
    second = [
        (f"s{t}", "2", *((t, t / 1.2, t * 1.2) if t < 0.07 else (0.3, 0.07, 1, "above")))
        for t in truth
    ]
    results = thresholds(*first, *second)
    assert difference(results).adjusted_p < 0.05 < difference(results).p_at_limits
    assert "may have been" in repr(results) and "With each set to the bound" in repr(results)


def test_an_estimate_that_is_open_on_both_sides_adds_nothing():
    entries = [(f"s{v}", "1", v, v / 2, v * 2) for v in (0.1, 0.2, 0.3)]
    results = thresholds(*entries, ("guesser", "1", 9, 0.01, 99, "both"))
    assert results.population.equals(thresholds(*entries).population)
    assert "1 was bounded on neither side" in repr(results)


def test_a_subject_at_floor_on_every_day_does_not_dilute_the_change():
    learners = [
        (f"s{n}", day, v, v / 1.2, v * 1.2)
        for n, ratio in enumerate([0.48, 0.5, 0.52, 0.5])
        for day, v in (("1", 0.1 + n / 20), ("2", (0.1 + n / 20) * ratio))
    ]
    results = thresholds(*learners, *(("blind", day, 0.8, 0.5, 1, "above") for day in "12"))
    assert difference(results).estimate == pytest.approx(0.5, abs=0.01)
    assert results.population.subjects.tolist() == [5, 5]


def test_means_agree_with_their_differences_and_trend_when_cells_are_missing():
    rng = np.random.default_rng(0)
    values = rng.lognormal(-2, 1, (8, 1)) * [1, 0.7, 0.49] * rng.lognormal(0, 0.05, (8, 3))
    dropouts = values[:, 0] > np.median(values[:, 0])
    results = thresholds(
        *(
            (f"s{n}", str(day + 1), v, v / 1.2, v * 1.2)
            for (n, day), v in np.ndenumerate(values)
            if not (dropouts[n] and day == 2)
        )
    )
    first, second, third = results.population.estimate
    ratios = [second / first, third / first, third / second]
    assert results.differences.estimate.tolist() == pytest.approx(ratios)
    assert ratios == pytest.approx([0.7, 0.49, 0.7], rel=0.07)
    assert results.trends.estimate.tolist() == pytest.approx([np.sqrt(third / first)])
    assert results.population.subjects.tolist() == [8, 8, 4]
