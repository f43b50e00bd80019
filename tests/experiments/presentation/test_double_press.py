"""Two questions that share their keys, and a subject who presses twice."""

import pytest
from support import TWO_INTERVALS, events, write_config, write_monitor
from support.display import Rig

from experiments import load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from stimuli.display.base import Press

GABOR = {"size_deg": 3, "frequency_c_deg": 1, "contrast": "level", "speed_deg_s": 2}
STUDY = {
    "stimuli": {"level": [0.1, 0.5]},
    "derived": None,
    "parameters": None,
    "models": None,
    "trial": {
        "phases": [{"seconds": 0.5, "show": [{"gabor": GABOR}]}],
        "answers": {"f": "yes", "j": "no"},
        "correct": 'answer == "yes"',
        "questions": {"sure": {"answers": {"f": "low", "j": "high"}}},
    },
    "tracks": {"main": {"rule": "constant", "stop": {"trials": 2}}},
    "sessions": {"one": {"tracks": ["main"]}},
}


def sit(lab, rig, *changes):
    study = load_study(write_config(lab, TWO_INTERVALS, STUDY, *changes))
    run(study, Request("1", monitor=str(write_monitor(lab)), seed=1), rig)
    return events(lab)


@pytest.mark.parametrize(
    ("second", "sure", "at"),
    [
        ((0.73, "f"), "high", 1.5),  # a bouncing switch
        ((0.9, "f"), "high", 1.5),  # a double press
        ((0.75, "j"), "high", 1.5),  # two keys at once
        ((0.9, "j"), "high", 0.9),  # a quick answer with the other hand
        ((1.05, "f"), "low", 1.05),  # the same key, meant
    ],
)
def test_a_second_press_answers_only_if_it_can_be_meant(lab, second, sure, at):
    later = [(1.5, "j")] if at == 1.5 else []
    table = sit(lab, Rig(lambda number: [(0.7, "f"), second, *later]))
    assert (table.answer.tolist(), table.sure.tolist()) == (["yes"] * 2, [sure] * 2)
    assert table.sure_time.tolist() == pytest.approx([at] * 2)
    assert table.early_press.notna().tolist() == [bool(later)] * 2


@pytest.mark.parametrize("key", ["listen", "until"])
def test_a_press_before_the_target_is_no_answer_and_the_report_says_so(lab, psilab, key):
    shown = [{"gabor": GABOR}]
    phases = [{"seconds": 0.2, "show": shown}, {"seconds": 0.8, key: "answer"}]
    phases.append({"until": "answer", "time_from": True, "show": shown})
    trial = {"phases": phases, "answers": {"j": "go"}, "correct": "response_time < 0.5"}
    rig = Rig(
        lambda number: {1: [(0.7, "j"), (1.4, "j")], 3: [(0.3, "j")], 5: [(0.3, "j")]}.get(
            number, []
        )
    )
    table = sit(lab, rig, {"trial": trial, "simulation": None, "analysis": None})
    assert table.valid.tolist() == [0, 1, 1]
    assert (table.invalid_reason[0], table.early_press[0]) == ("early", pytest.approx(-0.3))
    assert table.correct.isna().tolist() == [True, False, False]
    if key == "listen":
        psilab("analyze", next(lab.glob("configs/*.yaml")), "--out", "out", "--jobs", 1)
        assert "answered too early, such as before" in (lab / "out/report.html").read_text("utf-8")


def test_a_double_click_answers_one_question(lab):
    class Clicking(Rig):
        shown = 0

        def pointer(self, visible):
            self.shown += visible
            if visible and self.shown % 2:
                clicks = [(0.5, 0), (0.65, 0), (1.5, 5.5)]
                self.queue += [Press(self.time + t, "mouse", (x, 0)) for t, x in clicks]

    questions = {name: {"buttons": [1, 2, 3]} for name in ("clear", "sure")}
    table = sit(lab, Clicking(lambda number: [(0.7, "f")]), {"trial.questions": questions})
    assert (table.clear.tolist(), table.sure.tolist()) == ([2, 2], [3, 3])


def test_a_double_press_does_not_answer_the_next_trial(lab):
    trial = {
        "phases": [{"until": "answer", "show": [{"gabor": GABOR}]}],
        "answers": {"f": "yes", "j": "no"},
        "correct": 'answer == "yes"',
        "inter_trial_s": 0.1,
    }
    presses = {1: [(0.7, "f"), (0.95, "f")], 2: [(0.6, "j")]}
    table = sit(lab, Rig(presses.get), {"trial": trial})
    assert table.answer.tolist() == ["yes", "no"]
    assert table.early_press.notna().tolist() == [False, True]
