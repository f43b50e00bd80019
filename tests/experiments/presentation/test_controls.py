"""Dials, sliders and adjustments, on a display whose clock and hands the test controls."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support import TWO_INTERVALS, events, write_config, write_monitor
from support.display import VirtualDisplay

from experiments import UserError, load_study
from experiments.config.observers import ObserverChoice
from experiments.presentation.dry_run import dry_run
from experiments.presentation.runner import run
from experiments.session.admission import Request
from stimuli.display.base import Fault, Press, Release
from stimuli.display.scene import Bitmap, Dots, Wave

GABOR = {"size_deg": 3, "frequency_c_deg": 1, "contrast": "level", "speed_deg_s": 2}
SHOWN = {"seconds": 0.2, "show": [{"gabor": GABOR}]}
DIAL = {"phases": [SHOWN], "dial": {"radius_deg": 5}}
SLIDER = {"phases": [SHOWN], "slider": {"from": 0, "to": 100, "length_deg": 10}}
STUDY = {
    "stimuli": {"level": [0.5]},
    **dict.fromkeys(["derived", "parameters", "models", "simulation", "analysis"]),
    "tracks": {"main": {"rule": "constant", "stop": {"trials": 8}}},
    "sessions": {"one": {"tracks": ["main"]}},
}


class Hands(VirtualDisplay):
    """Each time that a scale takes the pointer, the next script begins.

    A script has (seconds, action) pairs. An action is a key, "click", "press", "release",
    "held KEY", a place for the pointer, or a `Fault`.
    """

    def __init__(self, *scripts, slow_frame=None):
        super().__init__((1280, 720), 60)
        self.scripts = list(scripts)
        self.slow_frame = slow_frame
        self.due, self.frames, self.held = [], [], set()
        self.place = (7.0, 7.0)
        self.frame = -math.inf
        self.visible = self.is_new = False

    def __call__(self, screen):
        return self

    def flip(self, scene):
        self.frame += 1
        self.time += (self.frame == self.slow_frame) / 60
        self.frames.append((super().flip(scene), scene, self.visible))
        return self.time

    def pointer(self, visible):
        self.visible, self.is_new, self.place = visible, True, (0.0, 0.0)

    def show_pointer(self):
        self.visible = True

    def move_pointer(self, degrees):
        self.place = degrees
        if self.is_new and self.scripts:
            shown = self.time + 1 / 60
            self.due += [(shown + after, action) for after, action in self.scripts.pop(0)]
            self.due.sort(key=lambda step: step[0])
            self.frame = 0
        self.is_new = False

    def pointer_place(self):
        return self.place

    def held_keys(self):
        return self.held

    def presses(self, until):
        assert self.time < 200, "the session waits for an answer that never comes"
        while self.due and self.due[0][0] <= max(until, self.time):
            time, action = self.due.pop(0)
            self.sleep(time)
            self.held = set()
            if isinstance(action, tuple):
                self.place = action
            elif isinstance(action, Fault):
                return [replace(action, time=time)]
            elif action == "click":
                return [Press(time, "mouse", self.place), Release(time, "", self.place)]
            elif action == "press":
                return [Press(time, "mouse", self.place)]
            elif action == "release":
                return [Release(time, "", self.place)]
            elif action.startswith("held "):
                self.held = {action[5:]}
                return [Press(time, action[5:])]
            else:
                return [Press(time, action)]
        if until == math.inf:
            self.time += 1
            return [Press(self.time, "space")]
        return super().presses(until)


def study_of(lab, trial):
    return load_study(write_config(lab, TWO_INTERVALS, STUDY, {"trial": trial}))


def sit(lab, trial, hands, trials=1, **request):
    study = study_of(lab, trial)
    request = Request("1", monitor=str(write_monitor(lab)), seed=1, stop_after=trials, **request)
    run(study, request, hands)
    return events(lab)


def knobs(hands):
    """The centre of the handle or knob in pixels, on each frame that has one."""
    dots = [i for _, scene, _ in hands.frames for i in scene.items if isinstance(i, Dots)]
    return np.array([each.centres_px[0] for each in dots if each.radii_px.min() > 6])


def adjusting(kind, name, low, high, parameters, **more):
    phases = [{"until": "answer", "show": [{kind: parameters | {name: "setting"}}]}]
    adjust = {"name": "setting", "from": low, "to": high} | more
    return {"phases": [*phases, SHOWN], "adjust": adjust}


def test_the_needle_keeps_its_start_until_the_pointer_leaves_the_centre(lab):
    hands = Hands([(0.2, (0.3, 0.2)), (0.6, "click"), (1.0, (-2, 2)), (1.5, "click")])
    (row,) = sit(lab, DIAL, hands).itertuples()
    angles = np.degrees(np.arctan2(*knobs(hands).T[::-1])) % 360
    assert angles[:58] == pytest.approx(row.answer_start, abs=0.1)
    assert angles[63:] == pytest.approx(135, abs=0.1)
    assert (row.answer, row.key) == (135, "mouse")
    assert row.response_time == pytest.approx(1.7)
    assert [visible for *_, visible in hands.frames].count(True) == pytest.approx(90, abs=2)


def test_an_orientation_is_the_same_from_either_side(lab):
    hands = Hands([(0.5, (3, -3)), (0.6, "click")], [(0.5, (-3, 3)), (0.6, "click")])
    table = sit(lab, DIAL | {"dial": {"radius_deg": 5, "period": 180}}, hands, 2)
    assert table.answer.tolist() == [135, 135]
    assert table.answer_start.nunique() == 2


def test_keys_step_from_the_start_and_a_resting_pointer_does_not_undo_them(lab):
    keys = ["up", "left", "left", "right", "left", (0.05, 0.0), "return"]
    hands = Hands([(0.1 * n, key) for n, key in enumerate(keys, 1)])
    (row,) = sit(lab, DIAL, hands).itertuples()
    assert (row.answer - row.answer_start) % 360 == pytest.approx(12)
    assert row.key == "return"


def test_a_held_key_repeats_and_a_slider_stops_at_its_ends(lab):
    slider = SLIDER | {"slider": SLIDER["slider"] | {"start": 10}}
    hands = Hands(
        [(0.1, "held right"), (1.45, "space")],
        [(0.1, (9, 3)), (0.2, "click")],
        [(0.1, (-2.5, 0)), (0.2, "left"), (0.3, "click")],
    )
    table = sit(lab, slider, hands, 3)
    assert 28 <= table.answer[0] <= 37
    assert table.answer[1:].tolist() == [100, 24]


@pytest.mark.parametrize("second_click_s", [0.1, 0.45])
def test_a_double_click_does_not_answer_the_next_question(lab, second_click_s):
    trial = DIAL | {"questions": {"sure": {"slider": {"from": 1, "to": 7, "step": 1}}}}
    first = [(0.5, (0, 4)), (0.6, "click"), (0.6 + second_click_s, "click")]
    (row,) = sit(lab, trial, Hands(first, [(1.0, (2.5, 0)), (1.1, "click")])).itertuples()
    assert (row.answer, row.sure, row.valid) == (90, 5, 1)
    assert row.early_press == pytest.approx(0.8 + second_click_s)


@pytest.mark.parametrize(
    ("trial", "answer"),
    [
        (SLIDER, 70),
        (DIAL, 45),
        (adjusting("gabor", "speed_deg_s", 0, 10, GABOR, start=2), 3),
    ],
)
@pytest.mark.parametrize("pressed_s", [0.2, 0.7])
def test_a_drag_answers_where_and_when_it_is_released(lab, trial, answer, pressed_s):
    hands = Hands([(pressed_s, "press"), (0.9, (2, 2)), (1.2, "release")])
    (row,) = sit(lab, trial, hands).itertuples()
    assert (row.answer, row.key, row.valid) == (answer, "mouse", 1)
    assert row.response_time == pytest.approx(1.2 if "adjust" in trial else 1.4)
    assert math.isnan(row.early_press)


def test_a_click_that_jolts_the_mouse_keeps_its_setting(lab):
    hands = Hands([(0.4, (2, 0)), (0.6, "press"), (0.65, (2.2, 0)), (0.7, "release")])
    assert sit(lab, SLIDER, hands).answer.tolist() == [70]


def test_a_release_answers_only_in_time_and_after_a_press_of_its_own(lab):
    late = [(0.6, "press"), (0.7, (2, 0)), (1.3, "release")]
    stray = [(0.2, (2, 0)), (0.6, "release"), (0.7, (3, 0)), (0.8, "click")]
    table = sit(lab, SLIDER | {"response_window_s": 1}, Hands(late, stray), 2)
    assert (table.invalid_reason[0], table.late_press[0]) == ("late", pytest.approx(1.5))
    assert table.answer[1] == 80


def test_after_a_pause_the_pointer_is_back_where_it_was(lab):
    script = [(0.2, (0, 4)), (0.3, "escape"), (0.5, (-4, 0)), (1.0, "n"), (1.5, "click")]
    (row,) = sit(lab, DIAL, Hands([*script, (2, "space")])).itertuples()
    assert (row.answer, row.key) == (90, "mouse")


def test_a_slider_away_from_the_centre_is_straight(lab):
    slider = {"from": 0, "to": 1, "length_deg": 24, "x_deg": 5, "y_deg": -9, "labels": []}
    hands = Hands([(0.1, (-7, 0)), (0.3, (5, 0)), (0.5, (17, 0)), (0.7, "space")])
    sit(lab, SLIDER | {"slider": slider}, hands)
    shown = (item for _, scene, visible in hands.frames if visible for item in scene.items)
    line = next(item for item in shown if isinstance(item, Bitmap) and item.coverage.shape[1] > 500)
    ink = line.coverage[:, line.coverage.sum(axis=0) > 1]
    heights = np.arange(len(ink)) @ ink / ink.sum(axis=0) + line.corner_px[1] + 0.5 - 360
    assert np.ptp(heights[6:-6]) < 0.5
    assert knobs(hands)[:, 1] == pytest.approx(np.median(heights), abs=0.3)


def test_the_start_can_be_confirmed_as_it_is(lab):
    (row,) = sit(lab, SLIDER, Hands([(0.6, "click")])).itertuples()
    assert row.answer == row.answer_start


@pytest.mark.parametrize(
    ("coding", "reason"), [({}, "nan"), ({"correct": "response_time < 2"}, "interrupted")]
)
def test_escape_pauses_a_dial_and_spoils_only_the_time(lab, coding, reason):
    script = [(0.2, (4, 4)), (0.3, "escape"), (0.5, (-4, 0)), (1.0, "n"), (1.5, "space")]
    (row,) = sit(lab, DIAL | coding, Hands(script)).itertuples()
    assert (row.answer, str(row.invalid_reason)) == (45, reason)
    assert math.isnan(row.response_time)


def test_a_time_limit_or_a_lost_focus_spoils_the_trial(lab):
    hands = Hands([(0.2, (4, 4)), (1.2, "click")], [(0.2, Fault(0, "", reason="focus"))])
    table = sit(lab, DIAL | {"response_window_s": 1}, hands, 2)
    assert table.invalid_reason.tolist() == ["late", "focus"]
    assert table.answer.isna().all()
    assert table.late_press[0] == pytest.approx(1.4)
    assert not hands.visible


@pytest.mark.parametrize(("speed", "dropped"), [(0, 0), (2, 1)])
def test_a_late_frame_counts_only_if_something_moves(lab, speed, dropped):
    trial = adjusting("gabor", "contrast", 0, 0.5, GABOR | {"speed_deg_s": speed})
    (row,) = sit(lab, trial, Hands([(0.6, "space")], slow_frame=9)).itertuples()
    assert (row.dropped_frames, row.valid) == (dropped, 1 - dropped)


def test_a_grating_changes_its_speed_with_no_jump(lab):
    trial = adjusting("gabor", "speed_deg_s", 0, 10, GABOR, start=2)
    trial["phases"][1] = {"seconds": 0.2, "show": trial["phases"][0]["show"]}
    hands = Hands([(0.5, (4, 1)), (0.7, (4, 0)), (1.0, "down"), (1.5, "click")])
    (row,) = sit(lab, trial, hands).itertuples()
    waves = [s.items[0] for _, s, _ in hands.frames if s.items and isinstance(s.items[0], Wave)]
    speeds = (np.diff(np.unwrap([wave.phase for wave in waves], period=1)) * 60).round(6)
    assert list(dict.fromkeys(speeds)) == [2, 4, 6, 5]  # 4° of 20 is a fifth of the range
    assert (speeds[-12:] == 5).all()  # it runs on after the answer
    assert (row.answer, row.answer_start) == (5, 2)
    assert not any(visible for *_, visible in hands.frames)


@pytest.mark.parametrize(
    ("name", "low", "high", "step"),
    [("speed_deg_s", 1, 9, None), ("direction_deg", 0, 360, None), ("count", 20, 120, 1)],
)
def test_dots_go_on_from_where_they_are(lab, name, low, high, step):
    dots = {"size_deg": 10, "count": 60, "speed_deg_s": 3, "dot_size_deg": 0.2}
    trial = adjusting("dots", name, low, high, dots, step=step, start=low)
    hands = Hands([(0.1, "held up"), (2.5, "space")])
    sit(lab, trial, hands)
    fields = [s.items[0] for _, s, _ in hands.frames if len(s.items) == 2]
    fields = [field.centres_px for field in fields if isinstance(field, Dots)]
    steps = np.array([np.median(b[:20] - a[:20], axis=0) for a, b in pairwise(fields)]) * 60 / 24
    speeds = np.hypot(*steps.T)
    if name == "speed_deg_s":
        assert speeds[[0, -1]] == pytest.approx([1, 9], rel=0.02)
        assert (np.diff(speeds) > -0.02).all()
    else:
        assert speeds == pytest.approx(3, rel=0.02)
    if name == "count":
        assert [len(fields[0]), len(fields[-1])] == [20, 120]
    if name == "direction_deg":
        assert np.ptp(np.unwrap(np.arctan2(*steps.T[::-1]))) == pytest.approx(2 * np.pi, abs=0.1)


@pytest.mark.parametrize(
    ("trial", "words"),
    [
        (adjusting("gabor", "speed_deg_s", 0, 40, GABOR), "half a cycle"),
        (DIAL | {"dial": {"radius_deg": 16}}, "a dial or slider"),
        (DIAL | {"dial": {"radius_deg": 13}, "prompt": "Which way?"}, "a prompt"),
        (SLIDER | {"slider": {"from": 0, "to": 1, "labels": ["a long label"] * 9}}, "overlap"),
    ],
)
def test_what_would_not_show_is_found_before_the_session(lab, trial, words):
    (problem,) = dry_run(study_of(lab, trial), str(write_monitor(lab)), None).problems
    assert words in problem


def test_the_middle_of_an_adjusted_range_is_checked_too(lab):
    trial = adjusting("gabor", "x_deg", 0, 1, GABOR)
    shown = trial["phases"][0]["show"][0]["gabor"]
    shown["x_deg"] = "30 * sin(pi * setting) * cos(pi * setting) * 2"
    (problem,) = dry_run(study_of(lab, trial), str(write_monitor(lab)), None).problems
    assert "off the screen" in problem
    shown |= {"x_deg": 0, "contrast": "setting * 2"}
    with pytest.raises(UserError, match=r"contrast: this is 1\.0\d+ where setting"):
        dry_run(study_of(lab, trial), str(write_monitor(lab)), None)


@pytest.mark.parametrize("trial", [SLIDER, SLIDER | {"response_window_s": 0.5}])
def test_a_simulated_observer_does_in_a_window_what_it_does_with_none(lab, trial):
    observer = ObserverChoice.parse("gaussian:mean=60,sd=10")
    hands = Hands()
    shown = sit(lab / "window", trial, hands, 3, observer=observer)
    unshown = sit(lab / "none", trial, None, 3, observer=observer, no_display=True)
    for name in ("answer", "answer_start", "response_time", "valid"):
        assert shown[name].tolist() == pytest.approx(unshown[name].tolist(), nan_ok=True)
    assert shown.valid.any()
    for answer in shown.answer.dropna():
        assert abs(knobs(hands)[:, 0] - (answer - 50) / 10 * 24).min() < 1
    assert len(np.unique(knobs(hands)[:, 0])) > 10


@pytest.mark.parametrize("key", ["listen", "until"])
def test_a_simulated_choice_comes_at_its_time_or_is_missed_in_a_window_too(lab, key):
    phases = [SHOWN, SHOWN | {"seconds": 0.4, key: "answer", "time_from": True}]
    phases.append({"seconds": 0.2, "until": "answer"})
    trial = {"phases": phases, "answers": {"f": 0, "j": 1}, "correct": "answer == 1"}
    observer = ObserverChoice.parse("diffusion:drift=1,bound=1.4,delay=0.25")
    shown = sit(lab / "window", trial, Hands(), 8, observer=observer)
    unshown = sit(lab / "none", trial, None, 8, observer=observer, no_display=True)
    for name in ("answer", "response_time", "duration", "valid"):
        assert shown[name].tolist() == pytest.approx(unshown[name].tolist(), nan_ok=True)
    assert shown.response_time.min() < 0.4 < shown.response_time.max() <= 0.6
    assert "missed" in shown.invalid_reason.tolist()


def test_a_pause_at_a_second_question_keeps_the_time_of_the_first(lab):
    trial = DIAL | {"questions": {"sure": {"slider": {"from": 0, "to": 1}}}}
    second = [(0.4, "escape"), (0.8, "n"), (1.2, "space")]
    (row,) = sit(lab, trial, Hands([(0.6, "space")], second)).itertuples()
    assert row.response_time == pytest.approx(0.8)
    assert math.isnan(row.sure_time)


LAB_TASK = """
from experiments.trials import Adjustment, Coding, Phase, Question, Task, Trial
from stimuli.library import Adjusted, Disc, Needs


class Spot(Disc):
    def needs(self, canvas):
        return Needs(moves=MOVES)


class Sizing(Task):
    def trial(self, values, rng):
        question = Question(scale=Adjustment(low=1, high=3))
        phase = Phase(show=[Adjusted(make=lambda size: Spot(size_deg=size))], until=question)
        return Trial([phase], lambda answers: Coding(answers["answer"] - 2))
"""


@pytest.mark.parametrize("moves", [False, True])
def test_a_lab_can_adjust_its_own_stimulus_unless_it_would_start_again(lab, moves):
    config = write_config(lab, TWO_INTERVALS, STUDY, {"trial": None, "task": "own.py:Sizing"})
    config.with_name("own.py").write_text(LAB_TASK.replace("MOVES", str(moves)))
    request = Request("1", monitor=str(write_monitor(lab)), stop_after=1)
    hands = Hands([(0.2, (-40, 0)), (0.4, (5, 0)), (0.6, "click")])
    if moves:
        with pytest.raises(UserError, match="Spot moves, and would start again"):
            run(load_study(config), request, hands)
        return
    run(load_study(config), request, hands)
    assert events(lab).response.tolist() == [-0.5]
    areas = [scene.items[0].coverage.sum() for _, scene, _ in hands.frames if len(scene.items) == 2]
    assert areas[-1] == pytest.approx(np.pi * (0.75 * 24) ** 2, rel=0.03)
