"""Configs that could be run, but would not do what their author meant."""

import numpy as np
import pytest
from support import FIXTURES, events, sit, write_config, write_monitor
from support.display import Rig

from experiments import load_study
from experiments.presentation import preflight
from experiments.presentation.dry_run import preflights
from experiments.presentation.runner import run
from experiments.session import admission
from experiments.session.admission import Request
from experiments.session.varying import ShuffledCycles
from experiments.trials.written import WrittenTask
from stimuli.library import Gabor

STUDIES = FIXTURES / "cases" / "configs"
BASE = STUDIES / "pre_post.yaml"
OBSERVER = "weibull:threshold=0.1"
GABOR = {
    "size_deg": 4,
    "frequency_c_deg": 1,
    "speed_deg_s": 4,
    "orientation_deg": "direction",
    "contrast": "contrast",
}
DOTS = {"dots": {"size_deg": 8, "count": 50, "speed_deg_s": 3}}
CIRCLE = {"x_deg": "18 * cos(radians(a))", "y_deg": "18 * sin(radians(a))"}
DOSES = {"conditions": {"drug": {"values": {"dose": 5}}, "placebo": {"values": {"dose": 0}}}}
BLOCKED = {"conditions": {"a": {}, "b": {}}, "sessions.pre.blocked": True}


def showing(*before, after=(), seconds=0.4, **changes):
    shown = [*before, {"gabor": GABOR | changes}, *after]
    return {"trial.phases": [{"seconds": seconds, "show": shown}]}


def drawing(low, high):
    return {"trial.random": {"a": {"from": low, "to": high}}}


def check(psilab, lab, *changes, status):
    config = write_config(lab, BASE, *changes)
    return psilab("check", config, "--monitor", write_monitor(lab), status=status).err


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (drawing(0, 360) | showing(**CIRCLE), "off the screen"),
        (drawing(0, 180) | showing(speed_deg_s="60 * sin(radians(a))"), "changes at 60 Hz"),
        (drawing(0, 180) | showing(contrast="3 * contrast * sin(radians(a))"), "this is 1.2"),
        (drawing(0, 0.05) | showing(seconds="a", speed_deg_s=0), "whole frames"),
        (drawing(0.1, 1) | showing(seconds="a"), "whole frames"),
        (drawing(0, 1), "no phase uses a"),
        (
            {"trial.random": {name: {"from": -8, "to": 8} for name in "xy"}}
            | showing({"disc": {"size_deg": 1, "x_deg": "x", "y_deg": "y"}}, x_deg=4, y_deg=2),
            "overlap, and together would need",
        ),
        (DOSES, "recorded_only: [dose]"),
        ({"values": {"contrats": 0.1}}, "Did you mean contrast?"),
        (showing(orientation_deg=0), "no phase uses direction"),
        ({"trial.answers": {"left": -180, "right": 0}}, "no answer is correct on 9 of 18"),
        (BLOCKED | {"trial.vary.block": [5, 6]}, "trial.vary.block: psilab writes a column"),
        (BLOCKED | {"values": {"block": 7}}, "values.block: psilab writes a column"),
        (showing(DOTS), "overlap, and together would need 30 to 240"),
        (showing({"text": {"text": "A"}}), "overlap, and together would need"),
        (showing({"disc": {"size_deg": 2, "opaque": True}}), "overlap, and together would need"),
    ],
)
def test_refused(psilab, lab, changes, words):
    assert words in check(psilab, lab, changes, status=1)


@pytest.mark.parametrize(
    "changes",
    [
        drawing(0, 360) | showing(x_deg="8 * cos(radians(a))", y_deg="8 * sin(radians(a))"),
        drawing(0.4, 0.8) | showing(seconds="a"),
        drawing(-5, 5)
        | showing(x_deg="a")
        | {"trial.correct": "answer == (180 if a < 0 else 0 if a > 0 else 1)"},
        DOSES | {"recorded_only": ["dose"]},
        {"conditions": {"same": {"values": {"flip": 0}}, "opposite": {"values": {"flip": 180}}}}
        | {"trial.correct": "answer == (direction + flip) % 360"},
        {"trial.vary.direction": [0, 90, 180], "trial.response": "answer == 0"}
        | {"trial.scored": "direction != 90"},
        showing(DOTS, x_deg=7),
        showing(DOTS, DOTS, x_deg=7),
        showing(after=[{"text": {"text": "A", "opaque": True}}]),
        showing({"ring": {"size_deg": 4.5}}),
    ],
)
def test_accepted(psilab, lab, changes):
    check(psilab, lab, changes, status=0)


def test_a_trial_that_is_not_scored_has_no_correct(psilab, lab):
    changes = {"trial.vary.direction": [0, 90, 180], "trial.response": "answer == 0"}
    sit(psilab, write_config(lab, BASE, changes, {"trial.scored": "direction != 90"}), 1, OBSERVER)
    table = events(lab)
    assert (table.correct.isna() == (table.direction == 90)).all()


def test_psi_over_a_dimension_that_no_model_uses(psilab, lab):
    config = write_config(lab, STUDIES / "ignored_dimensions.yaml")
    assert "together: [tf, ecc]" in psilab("check", config, status=1).err
    held = {"conditions": {f"at{e}": {"values": {"ecc": e}} for e in (0, 5)}}
    assert "no model uses tf," in psilab("check", write_config(lab, config, held), status=1).err
    psilab("check", write_config(lab, config, {"analysis.together": ["tf"]}))


def test_a_session_that_has_begun_goes_on_and_is_analysed(psilab, lab, monkeypatch):
    config = write_config(lab, BASE, DOSES, {"trial.answers": {"left": -180, "right": 0}})
    with monkeypatch.context() as unchecked:
        unchecked.setattr(admission, "require_clear_intent", lambda study: None)
        unchecked.setattr(preflight, "require_correct_answers", lambda trials: None)
        sit(psilab, config, 1, OBSERVER, "--stop-after", 5)
    assert sit(psilab, config, 1, OBSERVER, "--json").json["finished"]
    command = "run", config, "--subject", 2, "--observer", OBSERVER, "--no-display"
    assert "no phase uses dose" in psilab(*command, status=1).err
    write_config(lab, config, {"recorded_only": ["dose"]})
    assert psilab("analyze", config, "--json").json["data_sets"][0]["warnings"] == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("[0,2, 0,4]", "0,2 is read as two numbers"),
        ("[1, 0,5]", "0,5 is read as two numbers"),
        ("[0,05]", "0,05 is read as two numbers"),
        ("[007, 470]", 'quoting it: "007"'),
        ("[0,1,2]", None),
        ("[0, 1]", None),
    ],
)
def test_lists_as_people_type_them(psilab, lab, typed, words):
    text = BASE.read_text().replace("[0, 180]}", f"[0, 180], soa: {typed}}}")
    (lab / "c.yaml").write_text(text.replace("{seconds: 0.5}", "{seconds: soa}"))
    said = psilab("check", "c.yaml", status=1 if words else 0).err
    assert (words or "") in said


def test_a_quoted_text_keeps_its_spelling_through_a_stop(psilab, lab):
    words = ["007", "470", "1.50"]
    changes = showing(after=[{"text": {"text": "{word}", "x_deg": 8}}])
    config = write_config(lab, BASE, changes, {"trial.vary.word": words})
    config.write_text(config.read_text().replace("- 007", "- '007'"))
    (found, _) = preflights(load_study(config), None)
    assert {trial.phases[0].show[1].text for trial in found.trials} == {*words}
    for _ in range(2):
        ran = sit(psilab, config, 1, OBSERVER, "--stop-after", 20, "--json").json
    assert ran["finished"] and "\t007\t" in (lab / ran["table"]).read_text()


def test_the_middle_of_a_grid_is_exact():
    stimuli = load_study(STUDIES / "zero_asynchrony.yaml").config.stimuli
    assert stimuli["soa"].array()[15] == 0
    ratio = type(stimuli["soa"]).model_validate({"from": 0.3, "to": 30, "steps": 3, "log": True})
    assert ratio.array().tolist() == [0.3, 3, 30]


@pytest.mark.parametrize("pilot", [False, True])
def test_a_trial_that_slips_past_the_checks_is_replaced(lab, monkeypatch, pilot):
    if not pilot:  # a pilot is told beforehand, and goes on
        monkeypatch.setattr(WrittenTask, "extremes", lambda self, every: [])
        monkeypatch.setattr(WrittenTask, "examples", lambda self, v: [self._trial(v, {"a": 0})])
    changes = {"tracks.psi.stop.trials": 12, "breaks.after_spoilt_trials": 100}
    config = write_config(lab, BASE, drawing(0, 360), showing(**CIRCLE), changes)
    request = Request("1", monitor=str(write_monitor(lab)), seed=1, pilot=pilot)
    run(load_study(config), request, Rig())
    table = events(lab)
    # The screen's top edge, for a picture 29.8 cm high at 57 cm.
    top_deg = np.degrees(np.arctan(53 * 720 / 1280 / 2 / 57))
    beyond = 18 * abs(np.sin(np.radians(table.a))) + 2 > top_deg
    assert beyond.any() and (table.invalid_reason[beyond] == "unshowable").all()
    assert table.valid.sum() == 12


def test_the_work_of_a_check_grows_in_proportion(lab, monkeypatch):
    def trials_tried(names):
        ranges = {"trial.random": {f"r{n}": {"from": 0, "to": 1} for n in range(names)}}
        discs = [{"disc": {"size_deg": 1, "x_deg": f"r{n}", "y_deg": 5}} for n in range(names)]
        study = load_study(write_config(lab, BASE, ranges, showing(*discs)))
        return len(next(preflights(study, None)).trials)

    assert trials_tried(6) <= 2 * trials_tried(3)
    calls, envelope = [], Gabor.envelope
    monkeypatch.setattr(Gabor, "envelope", lambda *given: calls.append(1) or envelope(*given))

    def envelopes_tried(count):
        row = [{"gabor": GABOR | {"x_deg": n - 25, "contrast": 0.5}} for n in range(count)]
        found = next(preflights(load_study(write_config(lab, BASE, showing(*row, y_deg=9))), None))
        calls.clear()
        found.problems_of(found.trials[:1], found.appearance().canvas(60))
        return len(calls)

    assert 0 < envelopes_tried(50) < 2.5 * envelopes_tried(25)


@pytest.mark.parametrize("seed", range(20))
def test_each_name_is_balanced_however_the_trials_end(seed):
    rng = np.random.default_rng(seed)
    vary = {name: list(range(rng.integers(2, 7))) for name in "abc"[: rng.integers(1, 4)]}
    trials = int(rng.integers(1, 150))
    cycles, shown = ShuffledCycles(vary, trials, rng), []
    for _ in range(trials):
        shown.append(cycles.next(rng))
        cycles.remove(shown[-1])
    for name, levels in vary.items():
        assert np.ptp(np.bincount([one[name] for one in shown], minlength=len(levels))) <= 1
