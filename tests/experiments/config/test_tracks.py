"""Rules and their keys in a config, a lab's own among them."""

import pytest

from experiments import UserError, load_study

STUDY = """\
study: rules
stimuli:
  s1: [1, 2, 4]
  ratio: {from: 0.5, to: 2, steps: 15, log: true}
tracks:
  fixed: {rule: constant, stop: {trials: 90}}
  mine:
    rule: mine.py:Sweep
    stride: 2
    stop: {trials: 5}
  stairs:
    rule: staircase
    dimension: ratio
    start: 2
    down: 3
    stimuli: {s1: 2}
    stop: {reversals: 10, trials: 80}
"""
MINE = """\
import numpy as np
from engine import Rule, TrackKeyError

class Sweep(Rule):
    stride: int

    def check(self, candidates, models, targets):
        if self.stride > len(candidates):
            raise TrackKeyError("stride", "too long")

    def begin(self, state):
        self.yeses = 0

    def choose(self, state):
        return self.stride * len(state.history)

    def learn(self, state, stimulus, response):
        self.yeses += response

    def describe(self, candidates):
        return f"swept in strides of {self.stride}"

    def result(self):
        return {"yeses": self.yeses}
"""


def written(lab, old="", new=""):
    assert old in STUDY + MINE
    (lab / "mine.py").write_text(MINE.replace(old, new))
    (path := lab / "rules.yaml").write_text(STUDY.replace(old, new))
    return path


def test_a_labs_rule_has_its_keys_result_and_phrase(lab):
    study = load_study(written(lab))
    track, rows = study.track("mine"), []
    while not track.finished:
        rows.append(track.choose())
        track.tell(track.ask(), 1)
    assert rows == [0, 2, 4, 6, 8]
    assert track.result() == {"trials": 5, "yeses": 5}
    assert track.rule.describe(track.design.candidates) == "swept in strides of 2"
    assert study.track("mine").result() == {"trials": 0, "yeses": 0}
    assert study.designs.sources == {"mine.py": MINE}


def test_a_staircase_as_written(lab):
    track = load_study(written(lab)).track("stairs")
    assert track.ask() == {"s1": 2, "ratio": 2}
    candidates = track.design.candidates
    assert track.rule.describe(candidates) == "chosen by a 3-down, 1-up staircase (Levitt, 1971)"
    assert track.rule.details(candidates) == [
        "The staircase started with the ratio at 2, and moved it by 1 level at a time.",
        "The staircase's result was the geometric mean of all reversals.",
    ]


def test_a_dump_validates_to_itself_however_a_key_was_written(lab):
    config = load_study(written(lab)).config
    dump = config.model_dump(mode="json")
    assert type(config).model_validate(dump).model_dump(mode="json") == dump
    restated = load_study(written(lab, "start: 2", "start: 2.0\n    up: 1")).config
    assert restated.model_dump(mode="json") == dump


def test_with_no_model_check_passes_and_simulate_says_why_not(psilab, lab):
    tracks = psilab("check", written(lab), "--json").json["tracks"]
    assert [track["trials"] for track in tracks] == [90, 5, 80]
    assert "add one under models" in psilab("simulate", written(lab), status=1).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("down: 3", "dwon: 3", ":15: tracks.stairs.dwon: unknown key; did you mean down"),
        ("down: 3", "down: 2.5", ":15: tracks.stairs.down: this should be a valid integer"),
        ("down: 3", "down: 0", ":15: tracks.stairs.down: use whole numbers of 1 or more"),
        ("down: 3", "step: []", ":15: tracks.stairs.step: use whole numbers of 1 or more"),
        ("down: 3", "max_repeats_in_a_row: 2", ":15: .* cannot limit repeats"),
        ("start: 2", "start: 3", ":14: tracks.stairs.start: give a level from 0.5 to 2"),
        ("start: 2", "start: nan", ":14: tracks.stairs.start: .* finite"),
        ("dimension: ratio", "dimension: s1", ":13: tracks.stairs.dimension: .*: ratio"),
        ("{trials: 90}", "{trials: 90, reversals: 3}", ":6: tracks.fixed.stop.reversals: "),
        ("rule: constant", "rule: constant, down: 3", ":6: tracks.fixed.down: unknown key"),
        ("rule: constant", "rule: psi", ":6: tracks.fixed: this rule needs a model"),
        ("study: rules", "study: rules\nresponses: 3", "needs responses of 0 and 1"),
        ("stride: 2", "stride: far", ":9: tracks.mine.stride: this should be a valid integer"),
        ("stride: 2", "stride: 50", ":9: tracks.mine.stride: too long"),
        ("    stride: 2\n", "", ":7: tracks.mine.stride: this key is missing"),
        ("stride: 2", "stride: 20", "the rule chose 60; it must give a candidate's row"),
        ("stride: int", "stride: int\n    stop: int = 1", "a key named stop, which every track"),
        ("stride: int", "stride: np.ndarray", "types that a config cannot give"),
        ("mine.py:Sweep", "mine.py:Swept", "did you mean Sweep"),
        ("mine.py:Sweep", "yours.py:Sweep", ":8: tracks.mine.rule: there is no file"),
        ("def describe", "def other", "lacks describe"),
        ("self.yeses += response", "1 / 0", "mine.py:18: ZeroDivisionError"),
        ("self.stride * len(state.history)", "np.random.randint(40)", "could not be resumed"),
        ('"yeses": self.yeses', '"yeses": np.ones(2)', "plain numbers"),
    ],
)
def test_a_fault_is_named_with_its_line(lab, old, new, message):
    with pytest.raises(UserError, match=message):
        load_study(written(lab, old, new)).check()


@pytest.mark.parametrize("log", [False, True])
def test_a_listed_log_grid_gives_a_staircase_a_geometric_mean(lab, log):
    path = lab / "frames.yaml"
    path.write_text(
        "study: frames\n"
        f"stimuli: {{frames: {{values: [2, 3, 4, 6, 9], log: {str(log).lower()}}}}}\n"
        "tracks: {stairs: {rule: staircase, down: 1, stop: {trials: 9}}}\n"
    )
    track = load_study(path).track("stairs")
    for response in (1, 1, 0, 0, 1):  # it reverses at 4 and at 9
        track.tell(track.ask(), response)
    assert track.result()["reversal_mean"] == pytest.approx(6 if log else 6.5)
    assert ("frames" in track.design.candidates.logarithmic) == log
