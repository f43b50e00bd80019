"""Trials that are written in a config, on a display whose clock the test controls."""

import re
import threading
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from support import TWO_INTERVALS, events, write_config, write_monitor
from support.display import BeatingRig, Rig, is_stimulus
from support.sound import SoundCard

from experiments import UserError, load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.writer import Writer
from stimuli.display.base import Press
from stimuli.display.scene import Bitmap

GABOR = {"size_deg": 3, "frequency_c_deg": 1, "contrast": "level", "speed_deg_s": 2}
SHOWN = {"seconds": 0.5, "show": [{"gabor": GABOR}]}
YES_NO = {
    "stimuli": {"level": [0.1, 0.5]},
    "derived": None,
    "parameters": None,
    "models": None,
    "trial": {"phases": [SHOWN], "answers": {"f": "yes", "j": "no"}, "correct": 'answer == "yes"'},
    "tracks": {"main": {"rule": "constant", "stop": {"trials": 4}}},
    "sessions": {"one": {"tracks": ["main"]}},
}


def sit(lab, rig, *changes, rate=60, **request):
    study = load_study(write_config(lab, TWO_INTERVALS, *changes))
    monitor = str(write_monitor(lab, refresh_rate_hz=rate))
    return run(study, Request("1", monitor=monitor, seed=1, **request), rig)


def text_times(rig, after):
    return [
        t for t, scene in rig.flips if t > after and any(isinstance(i, Bitmap) for i in scene.items)
    ]


def first_onset(rig):
    return next(time for time, scene in rig.flips if is_stimulus(scene))


@pytest.mark.parametrize("rate", [60, 144])
def test_two_intervals_are_frame_exact(lab, rate):
    rig = Rig(lambda number: [(0.9, "f")] * (number % 2 == 0), refresh_hz=rate)
    sit(lab, rig, rate=rate, stop_after=3)
    runs = [
        (shown, list(flips)) for shown, flips in groupby(rig.flips, lambda f: is_stimulus(f[1]))
    ]
    for number, row in enumerate(events(lab).itertuples()):
        first, gap, second = (flips for _, flips in runs[1 + 4 * number : 4 + 4 * number])
        assert (len(first), len(gap), len(second)) == (rate // 2, rate // 4, rate // 2)
        assert np.diff([time for time, _ in first + gap + second]) == pytest.approx(1 / rate)
        assert [len(flips[0][1].items) for flips in (first, gap)] == [1, 1]  # Gabor, then dot
        speeds = [
            np.diff(np.unwrap([s.items[0].phase for _, s in f], period=1)).mean() * rate
            for f in (first, second)
        ]
        assert speeds == pytest.approx([row.s2, row.s1] if row.probe_first else [row.s1, row.s2])
        assert first[0][1].items[0].orientation_deg == row.direction
        assert (row.duration, row.response_time) == pytest.approx((1.25, 1.65))
        onsets = [float(time) for time in row.phase_onsets.split(",")]
        assert onsets == pytest.approx([-0.6, 0, 0.5, 0.75, 1.25], abs=0.5 / rate)
        assert (row.answer, row.response) == ("first", row.probe_first)
        assert row.correct == (row.response == (row.ratio > 1.001))


def test_a_simulated_observer_sits_the_whole_study(psilab, lab):
    config = write_config(lab, TWO_INTERVALS)
    command = ("run", config, "--subject", 1, "--seed", 3, "--no-display", "--json")
    result = psilab(*command, "--observer", "weber:beta=0.15,lapse=0").json["result"]
    assert result["main"]["beta_95"][0] < 0.15 < result["main"]["beta_95"][1]
    assert result["stairs"]["reversals"] == 10
    table = events(lab)
    assert table.s2.tolist() == pytest.approx((table.s1 * table.ratio).tolist())
    assert ((table.answer == "first") == (table.response == table.probe_first)).all()
    main = table[table.trial_type == "main"]
    for _, rows in main.groupby("track"):
        pairs = list(zip(rows.probe_first, rows.direction, strict=True))
        cycles = [tuple(pairs[start : start + 4]) for start in range(0, len(pairs) - 3, 4)]
        assert {len(set(cycle)) for cycle in cycles} == {4}
        assert len(set(cycles)) > 3
    assert set(main[main.track == "fixed"].groupby(["s1", "ratio"]).size()) == {2}
    (group,) = psilab("analyze", config, "--json").json["data_sets"][0]["groups"]
    assert group["models"]["weber"]["parameters"]["beta"] == pytest.approx(0.15, rel=0.25)


def test_a_session_with_cycles_and_jitter_goes_on_as_if_unbroken(psilab, lab):
    changes = {"trial.random": {"wait": {"from": 0.2, "to": 0.4}}, "tracks.main.stop.trials": 9}
    changes |= {"sessions.one.tracks": ["main"], "sessions.one.practice_trials": 3}
    changes["recorded_only"] = ["wait"]
    for folder, stops in (("whole", [99]), ("broken", [2, 5, 99])):
        config = write_config(lab / folder, TWO_INTERVALS, changes)
        for stop in stops:
            options = ("--observer", "weber:beta=0.2,lapse=0", "--no-display", "--stop-after", stop)
            psilab("run", config, "--subject", 1, "--seed", 1, *options)
    whole, broken = (
        events(lab / name).drop(columns=["onset", "sitting"]) for name in ("whole", "broken")
    )
    pd.testing.assert_frame_equal(whole, broken)
    assert whole.wait.between(0.2, 0.4).all()
    assert whole.wait.nunique() == 12


def test_early_and_late_presses_are_recorded_and_the_subject_is_told(lab, capsys):
    presses = {1: [(0.2, "f"), (0.8, "j")], 2: [(0.2, "f")], 3: [(1.7, "f")], 4: []}
    rig = Rig(lambda number: presses.get(number, [(0.6, "f")]))
    sit(lab, rig, YES_NO, {"trial.response_window_s": 1})
    table = events(lab)
    assert table.invalid_reason.fillna("").tolist() == ["", "early", "late", "missed", "", "", ""]
    assert (table.answer[0], table.response_time[0]) == ("no", pytest.approx(0.8))
    assert (*table.early_press[:2], table.late_press[2]) == pytest.approx((0.2, 0.2, 1.7))
    told = np.array(text_times(rig, first_onset(rig))) - first_onset(rig)
    for row, delay in ((0, 0.5), (1, 1.5), (2, 1.5), (3, 1.5)):
        assert abs(told - (table.onset[row] - table.onset[0] + delay)).min() < 0.04
    paused = capsys.readouterr().err
    assert all(
        f"1 {cause}" in paused
        for cause in ("were answered too early", "were answered too late", "had no answer")
    )


def test_an_answer_ends_a_moving_stimulus_and_an_anticipation_is_replaced(lab):
    class Eager(Rig):
        def flip(self, scene):
            if self.stimuli == 1 and not self.frame and self.time > self.answered + 0.6:
                self.queue, self.answered = [Press(self.time, "f")], np.inf
            return super().flip(scene)

    def script(number):
        rig.answered = rig.time + 0.4 if number == 1 else np.inf
        return [(0.405, "f")]

    rig = Eager(script)
    phases = [{"seconds": 1}, {"until": "answer", "show": SHOWN["show"]}, {"seconds": 0.1}]
    sit(lab, rig, YES_NO, {"trial.phases": phases})
    table = events(lab)
    assert table.invalid_reason.fillna("").tolist() == ["", "early", "", "", ""]
    answered = table[table.valid == 1]
    assert answered.response_time.tolist() == pytest.approx([0.405] * 4)
    assert answered.duration.between(0.405, 0.405 + 2 / 60).all()


def test_silence_can_be_an_answer_and_the_next_phase_follows_with_no_gap(lab):
    phases = [SHOWN | {"until": "answer"}, {"seconds": 0.2, "marker": 7}]
    trial = {
        "phases": phases,
        "answers": {"f": "go"},
        "no_answer": "stay",
        "correct": 'answer == "go"',
    }
    sit(lab, Rig(lambda n: [(0.495, "f")] * (n % 2)), YES_NO, {"trial": trial})
    table = events(lab)
    assert table.answer.tolist() == ["go", "stay"] * 2
    assert (table.valid.all(), set(table.phase_onsets), set(table.phase_markers)) == (
        True,
        {"0.0000,0.5000"},
        {"0,7"},
    )


def test_buttons_and_a_second_question(lab):
    class Clicking(Rig):
        def pointer(self, visible):
            if visible:  # beside the buttons, then on the third
                self.queue += [
                    Press(self.time + 0.2, "mouse", (0, 4)),
                    Press(self.time + 0.3, "mouse", (5.5, 0)),
                ]

    confidence = {"confidence": {"buttons": [1, 2, 3], "prompt": "How sure?"}}
    sit(lab, Clicking(lambda n: [(0.7, "j")]), YES_NO, {"trial.questions": confidence})
    table = events(lab)
    assert (set(table.answer), set(table.confidence), set(table.key)) == ({"no"}, {3}, {"j"})
    assert (table.confidence_time - table.response_time).tolist() == pytest.approx(
        [0.3] * 4, abs=0.02
    )


def test_text_dimensions_and_three_outcomes(psilab, lab):
    chances = ['0.7 if side == "left" else 0.1', "0.2", '0.1 if side == "left" else 0.7']
    gabor = GABOR | {"contrast": 0.5, "x_deg": '-5 if side == "left" else 5'}
    changes = {
        "responses": 3,
        "stimuli": {"side": ["left", "right"]},
        "models": {"plain": {"formula": chances}},
        "trial": {
            "phases": [{"seconds": 0.1, "show": [{"gabor": gabor}]}],
            "answers": {"a": "left", "s": "unsure", "d": "right"},
            "response": '0 if answer == "left" else 1 if answer == "unsure" else 2',
        },
        "tracks.main.stop.trials": 600,
    }
    config = write_config(lab, TWO_INTERVALS, YES_NO, changes)
    psilab("run", config, "--subject", 1, "--seed", 1, "--observer", "plain", "--no-display")
    table = events(lab)
    shares = pd.crosstab(table.side, table.answer, normalize="index")[["left", "unsure", "right"]]
    assert shares.to_numpy() == pytest.approx(
        np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]), abs=0.07
    )
    assert psilab("analyze", config, "--json").json["data_sets"][0]["groups"][0]["trials"] == 600


def test_a_study_with_no_model_is_rehearsed_and_reported(psilab, lab):
    config = write_config(lab, TWO_INTERVALS, YES_NO, {"tracks.main.stop.trials": 40})
    psilab("run", config, "--subject", 1, "--observer", "normal:mu=0.3,sigma=0.01", "--no-display")
    assert (events(lab).response == (events(lab).level > 0.3)).all()
    assert psilab("analyze", config, "--json").json["data_sets"][0]["tracks"][0]["trials"] == 40


def test_feedback_does_not_wait_for_the_disk(lab, monkeypatch):
    fed_back = threading.Event()

    def slow(writer, trial, append=Writer.append):
        assert fed_back.wait(20)
        fed_back.clear()
        append(writer, trial)

    monkeypatch.setattr(Writer, "append", slow)
    rig = BeatingRig(lambda n: [(0.8, "fj"[n % 2])])
    card = SoundCard(monkeypatch, rig)
    card.on_play = fed_back.set
    sit(lab, rig, YES_NO, {"trial.feedback": {"when": "always", "by": "both", "delay_s": 0.3}})
    times, pitches, _ = np.transpose(card.played)
    table = events(lab)
    answered = first_onset(rig) - table.onset[0] + table.onset + table.response_time
    assert (times - answered).tolist() == pytest.approx([0.3 + 1 / 60] * 4, abs=1e-4)
    assert pitches.tolist() == [300, 1000, 300, 1000]
    assert set(times.round(6)) <= set(np.round(text_times(rig, 0), 6))


@pytest.mark.parametrize(("when", "count"), [("never", 0), ("practice", 2), ("always", 6)])
def test_feedback_comes_when_the_config_says(lab, when, count):
    rig = Rig(lambda n: [(0.8, "f")])
    sit(lab, rig, YES_NO, {"trial.feedback": when, "sessions.one.practice_trials": 2})
    assert len(text_times(rig, first_onset(rig))) == 30 * count + 2  # and two messages


def test_escape_is_heard_on_the_next_frame(lab):
    rig = Rig(lambda n: [(0.1, "escape"), (1, "n")] if n == 1 else [(0.6, "f")])
    sit(lab, rig, YES_NO)
    table = events(lab)
    assert (table.invalid_reason[0], table.valid.tolist()) == ("interrupted", [0, 1, 1, 1, 1])
    assert table.duration[0] < 0.1 + 2.5 / 60


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s2: s1 * ratio", "s2: s1 * raito", "there is no value raito.*ratio"),
        ("s2: s1 * ratio", "s2: s1 / (ratio - 2)", "this is inf where s1=1, ratio=2"),
        ("contrast: 0.5", "contrast: ratio", "this is 1.1.* where ratio=1.1"),
        ("contrast: 0.5", "contrats: 0.5", "unknown key.*contrast"),
        ("contrast: 0.5", "contrast: __import__('os')", "calls __import__"),
        ("- gabor: &patch", "- gabbor: &patch", "no stimulus gabbor.*gabor"),
        ("{seconds: 0.25}", "{seconds: 1 - s1}", "this is -1 where s1=2"),
        ("{seconds: 0.25}", "{fixation: false}", "needs either seconds or frames"),
        ("{seconds: 0.25}", "{until: anser}", "no question anser"),
        ('(answer == "first")', '(answer == "frist")', "answer is never 'frist'"),
        ('(answer == "first")', "(answer == first)", 'write "first"'),
        ("response == (ratio > 1)", "ratio", "whole number from 0 to 1"),
        ("{f: first, j: second}", "{f: first}", "two or more answers"),
        ("direction: [0, 180]", "onset: [0, 180]", "is reserved for a column"),
    ],
)
def test_an_error_names_its_line_before_a_window_opens(lab, old, new, message):
    text = TWO_INTERVALS.read_text("utf-8")
    (path := lab / "study.yaml").write_text(text.replace(old, new), "utf-8")
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(UserError, match=rf"{re.escape(str(path))}:{line}: .*{message}"):
        run(load_study(path), Request("1", data=lab, pilot=True), window=None)
    assert not list(lab.rglob("*.sqlite"))


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        (
            SHOWN | {"show": [{"gabor": GABOR | {"contrast": "level + 0.2"}}] * 2},
            "in phase 1, .* overlap",
        ),
        (SHOWN | {"show": [{"gabor": GABOR | {"y_deg": "level * 30"}}]}, "off the screen"),
        (SHOWN | {"show": [{"gabor": GABOR | {"ramp_s": 0.3}}]}, "not reach its contrast"),
        (SHOWN | {"seconds": 0.025}, "whole frames at 60 Hz make that 33.33 ms"),
        ({"frames": 1, "show": SHOWN["show"]}, "last one frame"),
        (SHOWN | {"tone_hz": 440}, "no sound output"),
    ],
)
def test_a_trial_that_cannot_be_shown_truly_is_refused(lab, monkeypatch, phase, message):
    from psychtoolbox import audio

    monkeypatch.setattr(audio, "Stream", None)
    with pytest.raises(UserError, match=message):
        sit(lab, Rig(), YES_NO, {"trial.phases": [phase]})


def test_a_changed_image_bars_going_on(psilab, lab):
    import PIL.Image

    image = {"image": {"file": "face.png", "size_deg": 3, "contrast": "level"}}
    config = write_config(
        lab, TWO_INTERVALS, YES_NO, {"trial.phases": [{"seconds": 0.1, "show": [image]}]}
    )
    command = ("run", config, "--subject", 1, "--observer", "normal:mu=0,sigma=1", "--no-display")
    assert "cannot be read" in psilab(*command, status=1).err
    PIL.Image.new("L", (8, 8), 10).save(config.parent / "face.png")
    psilab(*command, "--stop-after", 1)
    PIL.Image.new("L", (8, 8), 99).save(config.parent / "face.png")
    assert "have changed: face.png" in psilab(*command, status=1).err


@pytest.mark.parametrize(
    ("response", "words"),
    [('answer == "first"', "proportion of “first” answers"), ("answer == target", "response")],
)
def test_a_response_is_named_after_an_answer_only_if_that_is_always_the_same(lab, response, words):
    changes = {"trial.response": response, "trial.vary.target": ["first", "second"]}
    changes["analysis.labels.response"] = None
    assert load_study(write_config(lab, "two_interval", changes)).config.words("response") == words
