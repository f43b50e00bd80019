import io
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN, CARETUP

from experiments.errors import UserError
from experiments.reports.figures.curves import plot_curves
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.layout import panels
from experiments.reports.figures.models import plot_model_probabilities
from experiments.reports.figures.saving import saved_style
from experiments.reports.figures.stimuli import plot_stimuli


@pytest.fixture
def ax():
    return Figure().add_subplot()


def estimates(values, **columns):
    values = np.array(values, float)
    return pd.DataFrame({"estimate": values, "low": values / 2, "high": values * 2} | columns)


def labelled(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line


def marked(ax, marker):
    return [xy for line in ax.lines if line.get_marker() == marker for xy in line.get_xydata()]


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_estimates_are_dodged_points_with_bars_in_the_order_of_the_categories(ax):
    place = pd.Categorical(["near", "far"] * 2, ["near", "unused", "far"])
    frame = estimates([1, 2, 3, 4], place=place, mask=["on", "on", "off", "off"])[::-1]
    labels = {"place": "Place", "far": "Far away", "mask": "Mask"}
    assert plot_estimates(frame, "place", "mask", labels=labels, ax=ax) is ax
    assert texts(ax.get_xticklabels()) == ["near", "Far away"]
    assert (ax.get_xlabel(), ax.get_legend().get_title().get_text()) == ("Place", "Mask")
    on = labelled(ax, "on")
    off = labelled(ax, "off")
    assert dict(on.get_xydata().round()) == {0: 1, 1: 2}
    assert (on.get_xdata() > off.get_xdata()).all() and on.get_linestyle() == "None"
    bars = sorted(tuple(bar[:, 1]) for each in ax.collections for bar in each.get_segments())
    assert bars == [(0.5, 2), (1, 4), (1.5, 6), (2, 8)]


def test_predictions_are_lines_and_subjects_lie_beside_their_mean(ax):
    lines = estimates([3, 1, 2], speed=[8, 2, 4])
    subjects = estimates([0.9, 1.1], speed=[2, 2])
    frame = estimates([1, 3], speed=[2, 8])
    plot_estimates(frame, "speed", subjects=subjects, lines=lines, log_x=True, ax=ax)
    line, faint, means = ax.lines
    assert line.get_xydata().tolist() == [[2, 1], [4, 2], [8, 3]] and line.get_linestyle() == "-"
    assert means.get_xdata() == pytest.approx([2, 8]) and ax.get_xscale() == "log"
    assert faint.get_ydata().tolist() == [0.9, 1.1] and faint.get_alpha() < 1
    assert all(2 < x < 2.1 for x in faint.get_xdata())


def test_a_level_keeps_its_colour_of_the_current_cycle_where_others_are_missing():
    frame = estimates([1], x=["a"], group=pd.Categorical(["b"], ["a", "b"]))
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["red", "lime"])}):
        before = matplotlib.rcParams.copy()
        ax = plot_estimates(frame, "x", "group", ax=Figure().add_subplot())
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert labelled(ax, "b").get_color() == "lime"
    assert texts(ax.get_legend().get_texts()) == ["b"]


@pytest.mark.parametrize("ordered", [True, False])
def test_no_two_of_many_levels_look_alike(ax, ordered):
    frame = estimates(range(1, 25), x="a", day=pd.Categorical(range(24), ordered=ordered))
    plot_estimates(frame, "x", "day", ax=ax)
    assert len({(to_hex(line.get_color()), line.get_marker()) for line in ax.lines}) == 24


@pytest.mark.parametrize("log_y", [True, False])
def test_censored_estimates_are_triangles_and_endless_bars_have_arrowheads(ax, log_y):
    frame = estimates(
        [1, 2, 3, 2, np.nan], x=list("abcde"), censored=["above", "below", *[None] * 3]
    )
    frame.loc[[0, 2], "high"] = [np.inf, 1e9]
    frame.loc[1, "low"] = -np.inf
    plot_estimates(frame, "x", log_y=log_y, ax=ax)
    assert np.array(marked(ax, "^") + marked(ax, "v")).tolist() == [[0, 1], [1, 2]]
    assert [x for x, _ in marked(ax, "o")] == [2, 3]
    assert [x for x, _ in marked(ax, CARETUP)] == [0, 2]
    assert [x for x, _ in marked(ax, CARETDOWN)] == [1]
    assert 4 < marked(ax, CARETUP)[0][1] < ax.get_ylim()[1] < 10


def test_an_ordinary_interval_around_zero_is_not_cut(ax):
    plot_estimates(estimates([0.001], x=["a"], low=-1, high=1), "x", ax=ax)
    assert ax.collections[0].get_segments()[0][:, 1].tolist() == [-1, 1]


def test_a_logarithmic_axis_never_hides_a_point(ax):
    plot_estimates(estimates([-1, 2], x=[0, 0.5]), "x", log_x=True, log_y=True, ax=ax)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "linear")


@pytest.mark.parametrize("values", [[0.2], [0.11, 0.12], [0.02, 0.3], [1e-3, 1e4]])
def test_a_logarithmic_axis_has_a_few_plain_numbers(ax, values):
    plot_estimates(estimates(values, x="a", low=np.nan, high=np.nan), "x", log_y=True, ax=ax)
    low, high = ax.get_ylim()
    shown = [float(text) for text in texts(ax.get_yticklabels()) if low <= float(text) <= high]
    assert 2 <= len(shown) <= 6


@pytest.mark.parametrize("x", [[False, True], pd.Categorical([3.0, 9.0]), pd.array(["a", "b"])])
def test_levels_of_any_type_may_set_both_place_and_colour(ax, x):
    plot_estimates(estimates([1, 2], x=x).convert_dtypes(), "x", "x", ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 1]], [[1, 2]]]
    assert ax.lines[0].get_color() != ax.lines[1].get_color() and ax.get_legend() is None


def test_frames_with_nothing_to_draw_give_empty_panels():
    frame = estimates([np.nan], x="a", trial=1, subject="s", model="m", probability=0.5)
    draw = [
        partial(plot_estimates, frame, "x", "model", log_y=True),
        partial(plot_estimates, frame[:0], "x", "model", subjects=frame[:0]),
        partial(plot_curves, frame[:0], frame[:0], "trial", log_x=True),
        partial(plot_model_probabilities, frame[:0]),
        partial(plot_stimuli, frame[:0], "x", "trial"),
    ]
    figure = panels(draw)
    figure.savefig(io.BytesIO(), format="svg")
    assert not any(len(line.get_xdata()) for ax in figure.axes for line in ax.lines)


def test_a_hue_that_no_frame_has_is_refused(ax):
    with pytest.raises(UserError, match="no column 'mask'"):
        plot_estimates(estimates([1], x=["a"]), "x", "mask", ax=ax)


def test_without_axes_a_pyplot_figure_is_made():
    ax = plot_estimates(estimates([1], x=["a"]), "x")
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_data_are_in_the_foreground_colour_beside_several_models(ax):
    points = pd.DataFrame({"x": [1, 2], "proportion": [0.6, 0.9], "trials": [10, 20]})
    curves = pd.DataFrame({"x": [1, 2] * 2, "probability": [0.5, 1, 0.6, 0.8], "m": list("aabb")})
    faint = curves.assign(subject=[1, 1, 2, 2], m="a")
    plot_curves(points.assign(low=0.4, high=1), curves, "x", "m", faint=faint, ax=ax)
    dots = ax.collections[-1]
    assert dots.get_offsets().tolist() == [[1, 0.6], [2, 0.9]]
    assert to_hex(dots.get_facecolor()[0]) == "#000000"
    assert dots.get_sizes()[1] == 2 * dots.get_sizes()[0]
    assert labelled(ax, "b").get_ydata().tolist() == [0.6, 0.8]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [0.5, 1, np.nan, 0.6, 0.8])


def test_model_probabilities_are_a_mean_and_sem_that_keep_a_subject_who_ended_early(ax):
    first = pd.DataFrame({"subject": list("aab"), "trial": [1, 2, 1], "model": "one"})
    first["probability"] = [0.6, 1, 0.8]
    second = first.assign(model="two", probability=1 - first["probability"])
    plot_model_probabilities(pd.concat([first, second]), ax=ax)
    assert labelled(ax, "one").get_ydata() == pytest.approx([0.7, 0.9])
    assert labelled(ax, "two").get_ydata() == pytest.approx([0.3, 0.1])
    corners = {tuple(xy) for xy in ax.collections[0].get_paths()[0].vertices.round(6)}
    assert corners == {(1, 0.6), (1, 0.8), (2, 0.8), (2, 1)}


def test_stimuli_are_dots_by_trial_and_otherwise_bubbles_by_count():
    frame = pd.DataFrame({"trial": [1, 2, 3, 4], "a": [5, 5, 5, 6], "b": [1, 1, 1, 2]})
    by_trial, pairs = panels([partial(plot_stimuli, frame, x, "a") for x in ("trial", "b")]).axes
    assert by_trial.lines[0].get_xydata().tolist() == [[1, 5], [2, 5], [3, 5], [4, 6]]
    (bubbles,) = pairs.collections
    assert bubbles.get_offsets().tolist() == [[1, 5], [2, 6]]
    assert bubbles.get_sizes()[0] == pytest.approx(3 * bubbles.get_sizes()[1])


def test_panels_share_one_legend_and_their_y_axis():
    frame = estimates([1, 2, 30], x="a", group=pd.Categorical(list("pqr")))
    draw = [partial(plot_estimates, rows, "x", "group") for rows in (frame[:2], frame[1:])]
    figure = panels(draw, ["left", "right"], share_y=True)
    left, right = figure.axes
    assert texts(figure.legends[0].get_texts()) == list("pqr") and left.get_legend() is None
    assert (
        left.get_ylim() == right.get_ylim() and left.get_ylim()[0] < 0.5 < 60 < left.get_ylim()[1]
    )
    assert right.get_title() == "right" and figure.get_figwidth() == pytest.approx(175 / 25.4)
    own = Figure(layout="constrained")
    assert panels(draw, columns=1, figure=own).get_figwidth() == pytest.approx(85 / 25.4)
    assert len(own.axes) == 2


def test_names_are_never_read_as_mathematics():
    names = [rf"$\no{place}$" for place in range(6)]
    frame = estimates([1, 2], **{names[0]: names[1], names[2]: [names[3], "_hidden"]})
    draw = partial(plot_estimates, frame, names[0], names[2], y_label=names[4])
    draw(ax=Figure().add_subplot()).figure.savefig(io.BytesIO(), format="svg")
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        panels([draw], [names[5]]).savefig(svg, format="svg")
    assert all(f"{name}</text>" in svg.getvalue() for name in [*names, "_hidden"])


@pytest.mark.parametrize("style", [[], ["default"]])
def test_awkward_labels_stay_on_the_page_and_panels_stay_apart(style):
    long = "a very long name for a condition, number"
    many = estimates(range(1, 31), x=[f"sub-{number:02}" for number in range(30)])
    wordy = estimates([1e-3, 2e-3, 3e-3], x=[f"{long} {number}" for number in range(3)])
    draw = [
        partial(plot_estimates, many, "x", y_label=long),
        partial(plot_estimates, wordy.assign(group=wordy["x"]), "x", "group"),
        partial(plot_estimates, many[:1], "x", log_y=True),
    ]
    with matplotlib.rc_context(saved_style(style)):
        figure = panels(draw, [long, "b", "c"], columns=2)
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [each.get_tightbbox(renderer) for each in (*figure.axes, *figure.legends)]
        names = [text.get_window_extent(renderer) for text in figure.axes[0].get_xticklabels()]
    page = figure.bbox.padded(1)
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert len(names) >= 15 and all(box.padded(-1).count_overlaps(names) == 1 for box in names)
