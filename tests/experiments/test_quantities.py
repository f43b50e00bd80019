"""An interval that is open at one end stays open in every number and figure that comes from it."""

import numpy as np
import pytest
from matplotlib.markers import CARETDOWN, CARETUP
from scipy import stats
from support import CONFIGS

from experiments.analysis import findings
from experiments.analysis.estimate_figures import estimate_panels
from experiments.analysis.quantities import Entry, Quantity, differences_of, learning_rate
from experiments.analysis.samples import Layout
from experiments.analysis.tables import difference_json
from experiments.loading import load_study
from experiments.reports import drawing

CONFIG = load_study(CONFIGS / "coherence.yaml").config
DAYS = Layout([], "subject", [], ["day"], {"day": ["1", "2"]})


def thresholds(*entries):
    """Each entry is a subject, a day, an estimate and its interval."""
    entries = [Entry(subject, {"day": day}, *ends, 40) for subject, day, *ends in entries]
    return Quantity.of(("m", "threshold", "threshold", ""), True, DAYS, entries)


def test_a_positive_threshold_with_no_lower_end_reaches_zero():
    quantity = thresholds(("a", "1", 0.16, -np.inf, 0.24))
    assert quantity.log
    assert "0.16 (0 to 0.24)" in next(findings.averages(CONFIG, quantity))


def test_a_ratio_and_a_learning_rate_keep_the_open_end():
    quantity = thresholds(("a", "1", 0.2, -np.inf, 0.4), ("a", "2", 0.1, 0.05, 0.2))
    (found,) = differences_of(quantity)
    assert found.mean.high == pytest.approx(-0.1 + np.hypot(0.2, 0.1))
    assert difference_json(found)["ratio"] == pytest.approx([0.5, 0.5 / 2 ** np.sqrt(2), np.inf])
    assert "(-81.2 to out of range)" in findings.learning(CONFIG, quantity, learning_rate(quantity))


def test_subjects_with_open_ends_get_students_interval_of_their_logarithms():
    values = [0.1, 0.16, 0.2, 0.3]
    quantity = thresholds(*((f"s{v}", "1", v, -np.inf, 2 * v) for v in values))
    plain = stats.ttest_1samp(np.log(values), 0).confidence_interval()
    assert quantity.average(0) == pytest.approx([stats.gmean(values), *np.exp(plain)])


def test_a_bar_that_is_cut_short_ends_in_an_arrowhead():
    quantity = thresholds(("a", "1", 0.2, -np.inf, 0.4), ("a", "2", 0.1, 0.05, 30))
    (axes,) = drawing._figure(estimate_panels(CONFIG, quantity), 1).axes
    marks = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert (marks[CARETDOWN], marks[CARETUP]) == ([[0, 0.02]], [[1, 1]])
    bars = np.array(axes.collections[0].get_segments())[..., 1]
    assert bars == pytest.approx(np.array([[0.02, 0.4], [0.05, 1]]))
