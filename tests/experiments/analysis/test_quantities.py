"""An interval that is open at one end stays open in every number and figure that comes from it."""

import numpy as np
import pytest
from matplotlib.markers import CARETDOWN, CARETUP
from scipy import stats
from support import CONFIGS

from experiments.analysis import comparison_findings
from experiments.analysis.estimate_figures import estimate_panels
from experiments.analysis.quantities import Quantity, SubjectEstimate, differences_of, learning_rate
from experiments.analysis.samples import Layout
from experiments.analysis.tables import difference_json
from experiments.loading import load_study
from experiments.reports import drawing

CONFIG = load_study(CONFIGS / "coherence.yaml").config
DAYS = Layout([], "subject", [], ["day"], {"day": ["1", "2"]})


def thresholds(*entries):
    """Each entry is a subject, a day, an estimate and its interval."""
    entries = [SubjectEstimate(subject, {"day": day}, *ends, 40) for subject, day, *ends in entries]
    return Quantity.of(("m", "threshold", "threshold", ""), True, DAYS, entries)


def test_a_positive_threshold_with_no_lower_end_reaches_zero():
    quantity = thresholds(("a", "1", 0.16, -np.inf, 0.24))
    assert quantity.log
    assert "0.16 (0 to 0.24)" in next(comparison_findings.averages(CONFIG, quantity))


def test_a_ratio_and_a_learning_rate_keep_the_open_end():
    quantity = thresholds(("a", "1", 0.2, -np.inf, 0.4), ("a", "2", 0.1, 0.05, 0.2))
    (found,) = differences_of(quantity)
    assert difference_json(found)["high"] == np.inf
    assert difference_json(found)["ratio"] == pytest.approx([0.5, 0.05 / 0.4, np.inf])
    assert "(-87.5 to out of range)" in comparison_findings.learning(
        CONFIG, quantity, learning_rate(quantity)
    )


def test_subjects_with_open_ends_get_students_interval_of_their_logarithms():
    values = [0.1, 0.16, 0.2, 0.3]
    quantity = thresholds(*((f"s{v}", "1", v, -np.inf if v < 0.3 else 0.1, 2 * v) for v in values))
    plain = stats.ttest_1samp(np.log(values), 0).confidence_interval()
    assert quantity.average(0) == pytest.approx([stats.gmean(values), *np.exp(plain)])


def test_a_bar_that_is_cut_short_ends_in_an_arrowhead():
    quantity = thresholds(("a", "1", 0.2, -np.inf, 0.4), ("a", "2", 0.1, 0.05, 30))
    (axes,) = drawing._figure(estimate_panels(CONFIG, quantity), 1).axes
    marks = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert (marks[CARETDOWN], marks[CARETUP]) == ([[0, 0.02]], [[1, 1]])
    bars = np.array(axes.collections[0].get_segments())[..., 1]
    assert bars == pytest.approx(np.array([[0.02, 0.4], [0.05, 1]]))


def test_estimates_that_are_all_cut_off_on_one_side_cannot_be_compared():
    pairs = [
        (f"s{n}", day, v + n / 100, v / 4, np.inf)
        for n in range(6)
        for day, v in [("1", 0.2), ("2", 0.4)]
    ]
    for entries in (pairs, [(s + day, day, *rest) for s, day, *rest in pairs]):  # within, between
        (found,) = differences_of(thresholds(*entries))
        assert (found.size[1:], found.adjusted_p) == ((0, np.inf), 1)
        assert "cannot be compared" in next(comparison_findings.compared(CONFIG, [found]))


def test_ceiling_against_floor_gives_a_least_ratio():
    perfect = [(f"s{n}", "1", 0.002 + n / 1e4, -np.inf, 0.005) for n in range(5)]
    blind = [(f"s{n}", "2", 0.5, 0.2, np.inf) for n in range(5)]
    (found,) = differences_of(thresholds(*perfect, *blind))
    assert found.size[2] == np.inf and found.adjusted_p < 0.001
    assert found.size[1] == pytest.approx(
        0.2 / 0.005
    )  # from the subjects' limits, not their medians
    assert "is at least" in next(comparison_findings.compared(CONFIG, [found]))


def test_a_difference_that_only_the_medians_of_censored_estimates_make_is_not_called_clear():
    truth = np.geomspace(0.05, 0.15, 12)
    first = [(f"s{t}", "1", t, t / 1.2, t * 1.2) for t in truth]
    second = [
        (f"s{t}", "2", *((t, t / 1.2, t * 1.2) if t < 0.07 else (0.3, 0.07, np.inf))) for t in truth
    ]
    (found,) = differences_of(thresholds(*first, *second))
    (said,) = comparison_findings.compared(CONFIG, [found])
    assert found.adjusted_p < 0.05 and "may be" in said and "at its limit, the ratio is 0." in said
