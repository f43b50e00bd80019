"""Conditions, blocks, adaptation, practice, days, groups and people."""

import json
import re
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CONFIGS, NO_ORDER_BIAS, events, write_config, write_monitor
from support.display import Rig, is_stimulus

from experiments import UserError, load_study
from experiments.presentation.appearance import Appearance
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.record import Record

OBSERVER = ("--no-display", "--observer")
STILL = (*OBSERVER, "normal:mu=0,sigma=0.2,lapse=0")
LEARNER = (*OBSERVER, "weibull:threshold=6,slope=2")
QUICK = {"values": {"long_s": 1, "top_up_s": 0.2}, "tracks.psi.stop.trials": 4}
QUICK["sessions.main.catch"] = None
SHORT_DAYS = {"tracks.psi.stop.trials": 3, "sessions.train.warm_up_trials": 0}
SIMULATED_SET = ("--data-set", "simulated")


def sit(lab, rig, shipped, *changes, **request):
    study = load_study(write_config(lab, shipped, *changes))
    return run(study, Request("1", monitor=str(write_monitor(lab)), seed=1, **request), rig)


@pytest.fixture
def pages(monkeypatch):
    """The screens of text that a session shows, after those that it only prepares."""
    shown, texts = [], {}

    def page(self, text, original=Appearance.page, **values):
        scene = original(self, text, **values)
        texts[id(scene)] = (scene, self._fill_in(text, **values))
        return scene

    def flip(self, scene, original=Rig.flip):
        shown.extend([texts[id(scene)][1]] if id(scene) in texts else [])
        return original(self, scene)

    monkeypatch.setattr(Appearance, "page", page)
    monkeypatch.setattr(Rig, "flip", flip)
    return shown


def blocks_of(table):
    return [name for name, _ in groupby(table.condition)]


def test_interleaved_conditions_have_their_own_values_and_tracks(psilab, lab):
    config = write_config(lab, "two_interval", {"tracks.psi.stop.trials": 120})
    observer = 'weber:weber=max(0.05, 0.4 if condition == "slow" else 0),lapse=0,order_bias=0'
    found = psilab("run", config, "--subject", 1, "--seed", 1, *OBSERVER, observer, "--json").json
    table = events(lab)
    main = table[table.trial_type == "main"]
    assert main.groupby(["condition", "s1"]).size().to_dict() == {
        ("fast", 9): 120,
        ("medium", 3): 120,
        ("slow", 1): 120,
    }
    assert len(blocks_of(main)) > 180
    assert set(table[table.trial_type == "practice"].ratio) == {0.4, 2.5}
    assert (
        found["result"]["slow/psi"]["weber_95"][0]
        > 0.2
        > found["result"]["fast/psi"]["weber_95"][1]
    )


def test_block_orders_are_counterbalanced_and_move_on_each_round(psilab, lab):
    config = write_config(
        lab,
        "adaptation",
        QUICK,
        {"sessions.main.blocked.rounds": 2, "sessions.main.warm_up_trials": 0},
    )
    for subject in range(7):
        if subject == 6:
            psilab("withdraw", config, "--subject", 2, *SIMULATED_SET)
        psilab("run", config, "--subject", subject, *STILL)
    orders = [
        events(lab, subject).groupby("block").condition.first().tolist() for subject in range(7)
    ]
    assert len({tuple(order[:3]) for order in orders[:6]}) == 6
    assert (orders[6], orders[0][3:]) == (orders[2], orders[1][:3])
    assert set(events(lab, 0).groupby("block").size()) == {2}


def test_blocks_have_instructions_rests_and_a_summary(lab, pages):
    changes = {"trial.correct": 'answer == "left"', "sessions.main.warm_up_trials": 0}
    rig = Rig(lambda n: [(0.7, "right" if n == 2 else "left")] * (n % 2 == 0))
    sit(lab, rig, "adaptation", QUICK, changes)
    wanted = [
        "Keep your",
        "stands still",
        "75% of your answers",
        "drifts left",
        "block 2 of 3",
        "drifts right",
        "100% of",
    ]
    assert [word in page for word, page in zip(wanted, pages, strict=True)] == [True] * 7
    assert np.flatnonzero(np.diff(events(lab).onset) > 60).tolist() == [3, 7]


def test_the_long_adaptor_comes_again_after_any_interruption(lab):
    def script(number):
        trial, test = divmod(number - 1, 2)
        interrupted = {2: [(0.6, "escape"), (1, "n"), (1.5, "left")], 4: []}
        return interrupted.get(trial, [(0.7, "left")]) if test else []

    changes = {"tracks.psi.stop.trials": 14, "breaks": {"every_trials": 9, "at_least_s": 1}}
    changes |= {"sessions.main": {"tracks": ["psi"], "conditions": ["leftward"]}}
    first, second = Rig(script), Rig(lambda n: [(0.7, "left")] * (n % 2 == 0))
    sit(lab, first, "adaptation", QUICK, changes, stop_after=12)
    sit(lab, second, "adaptation", QUICK, changes)
    table = events(lab)
    # The start, Escape, a missed answer, the break, and the new sitting.
    assert np.flatnonzero(table.long_adaptor).tolist() == [0, 3, 5, 10, 12]
    runs = [
        len(list(flips))
        for shown, flips in groupby(first.flips + second.flips, lambda f: is_stimulus(f[1]))
        if shown
    ]
    assert runs[::2] == [60 if long else 12 for long in table.long_adaptor]
    assert set(table.duration) == {0.5}


def test_warm_up_and_catch_trials_feed_no_track(psilab, lab):
    changes = {
        "sessions.main": {"tracks": ["psi"], "warm_up_trials": 3, "catch": {"every": 10}},
        "tracks.psi.stop.trials": 60,
    }
    config = write_config(lab, "coherence", changes)
    command = (
        "run",
        config,
        "--subject",
        1,
        "--seed",
        1,
        *OBSERVER,
        "weibull:threshold=0.1,slope=2,lapse=0",
    )
    psilab(*command, "--stop-after", 20)
    result = psilab(*command, "--json").json["result"]["psi"]
    table = events(lab)
    assert np.flatnonzero(table.trial_type == "warm_up").tolist() == [0, 1, 2, 20, 21, 22]
    main = table.trial_type == "main"
    places = main.cumsum()[table.trial_type == "catch"]
    assert (places // 10).tolist() == list(range(6))
    assert (places % 10).nunique() > 2
    assert (set(table.coherence[~main]), table.analysed.tolist()) == ({0.6, 0.8}, main.tolist())
    track = load_study(config).track("psi")
    for row in table[main].itertuples():
        track.tell({"coherence": row.coherence}, row.response)
    assert result["threshold"] == pytest.approx(track.result()["threshold"])


@pytest.mark.parametrize(
    ("wrong", "rounds", "paused"), [(0, 1, False), (6, 3, False), (99, 3, True)]
)
def test_practice_goes_on_until_it_is_passed(lab, pages, capsys, wrong, rounds, paused):
    changes = {
        "trial.correct": "answer == 180",
        "trial.feedback": "never",
        "tracks.psi.stop.trials": 2,
    }
    changes |= {"sessions.main": {"tracks": ["psi"], "practice_trials": 4, "practice_pass": 0.75}}
    sit(lab, Rig(lambda n: [(0.7, "right" if n <= wrong else "left")]), "coherence", changes)
    assert (events(lab).trial_type == "practice").sum() == 4 * rounds
    assert pages[0].startswith("The first trials are for practice.")
    assert sum("more practice" in page for page in pages) == rounds - 1
    assert ("failed 3 rounds of practice" in capsys.readouterr().err) == paused


def test_a_blocked_study_stopped_anywhere_equals_an_unbroken_one(psilab, lab):
    session = {
        "tracks": ["psi"],
        "blocked": {"order": "random", "rounds": 2},
        "practice_trials": 2,
        "catch": {"every": 3},
    }
    tables = []
    for folder, stop in (("whole", 99), ("broken", 1)):
        config = write_config(lab / folder, "adaptation", QUICK, {"sessions.main": session})
        command = (
            "run",
            config,
            "--subject",
            1,
            "--seed",
            1,
            *STILL,
            "--stop-after",
            stop,
            "--json",
        )
        while not psilab(*command).json["finished"]:
            pass
        tables.append(
            events(lab / folder).drop(columns=["onset", "sitting", "long_adaptor", "phase_onsets"])
        )
    assert len(tables[0]) == 2 + 12 + 4
    pd.testing.assert_frame_equal(*tables)


def test_days_come_in_turn_and_keep_their_gap(lab):
    def day(**request):
        rig = Rig(lambda n: [(0.6, "left")])
        return sit(lab, rig, "training", SHORT_DAYS, {"participants": None}, **request)

    with pytest.raises(UserError, match="train1 must be finished before train2"):
        day(session="train2")
    assert day().session == "train1"
    with pytest.raises(UserError, match=r"at least 12 h after train1.*wait 12 h"):
        day()
    (sitting,) = day(early=True).record.sittings
    assert "at least 12 h" in sitting.problems_accepted[0]
    assert set(events(lab, session="train2").day) == {2}


@pytest.mark.parametrize("posterior", ["fresh", "carried"])
def test_a_posterior_starts_afresh_or_is_carried_over_widened(psilab, lab, posterior):
    config = write_config(
        lab, "training", {"sessions.train.posterior": posterior, "sessions.train.warm_up_trials": 0}
    )
    command = (
        "run",
        config,
        "--subject",
        1,
        "--seed",
        1,
        *OBSERVER,
        "weibull:threshold=15,slope=2",
        "--json",
    )
    first = psilab(*command).json["result"]["psi"]
    second = psilab(*command, "--stop-after", 1).json
    opening = [events(lab, session=day).tilt[0] for day in ("train1", "train2")]
    if posterior == "fresh":
        assert opening[0] == opening[1]
    else:
        assert opening[0] < opening[1] < 2 * first["threshold"]
        prior = (
            Record.read(second["record"]).header.carried["psi"]["weibull"].parameters["threshold"]
        )
        assert (prior.mean, prior.sd) == pytest.approx(
            (first["threshold"], np.ptp(first["threshold_95"]) / 2), rel=0.15
        )
    assert psilab(*command).json["result"]["psi"]["threshold"] == pytest.approx(15, rel=0.3)


def test_one_sessions_estimate_sets_anothers_stimulus(psilab, lab):
    later = {
        "tracks": ["fixed"],
        "values": {"coherence": {"estimate": "threshold", "session": "main", "track": "psi"}},
    }
    config = write_config(
        lab,
        "coherence",
        {"sessions.later": later, "tracks.fixed": {"rule": "constant", "stop": {"trials": 5}}},
    )
    command = (
        "run",
        config,
        "--subject",
        1,
        "--seed",
        1,
        *OBSERVER,
        "weibull:threshold=0.2,slope=2,lapse=0",
        "--json",
    )
    psilab("check", config)
    assert "finish session main first" in psilab(*command, "--session", "later", status=1).err
    threshold = psilab(*command).json["result"]["psi"]["threshold"]
    psilab(*command)
    assert events(lab, session="later").coherence.tolist() == pytest.approx([threshold] * 5)


def test_groups_stay_balanced_and_have_their_own_sessions(psilab, lab):
    changes = {
        "sessions.extra": {"tracks": ["psi"]},
        "groups.roving.sessions": ["train"],
        "sessions.train.days": 1,
    }
    config = write_config(lab, "training", SHORT_DAYS, changes)
    for subject in range(8):
        psilab("run", config, "--subject", subject, "--seed", subject, *LEARNER)
    status = psilab("status", config, "--json").json["simulated"]
    groups = [row["group"] for row in status["subjects"]]
    assert Counter(groups[:4]) == Counter(groups[4:]) == {"steady": 2, "roving": 2}
    assert groups not in (["steady", "roving"] * 4, ["steady", "steady", "roving", "roving"] * 2)
    assert {(row["group"], row["next"]) for row in status["subjects"]} == {
        ("steady", "extra"),
        ("roving", None),
    }
    table = pd.concat([events(lab, subject) for subject in range(8)])
    assert table.groupby("group")["axis"].nunique().to_dict() == {"roving": 3, "steady": 1}
    psilab("withdraw", config, "--subject", groups.index("roving"), *SIMULATED_SET)
    assert "steady: 4; roving: 3" in psilab("status", config).out
    psilab("run", config, "--subject", 9, *LEARNER)
    assert set(events(lab, 9).group) == {"roving"}
    assert (
        "stays in the group"
        in psilab("run", config, "--subject", 9, *LEARNER, "--group", "steady", status=1).err
    )


def test_people_are_asked_about_once_and_notes_are_kept(psilab, lab):
    changes = {
        "participants.remark": {"question": "Anything else?"},
        "sessions.train.least_gap_h": 0,
    }
    with pytest.raises(UserError, match="--field age=VALUE"):
        sit(lab, Rig(), "training", SHORT_DAYS, changes)
    typed = ["old", "12", "31,5", "L", "=1+1"]
    for _ in range(2):
        sit(
            lab,
            Rig(lambda n: [(0.6, "left")]),
            "training",
            SHORT_DAYS,
            changes,
            ask=lambda question: typed.pop(0),
        )
    config, root = lab / "configs/training.yaml", lab / "data/training"
    (row,) = pd.read_csv(root / "participants.tsv", sep="\t").itertuples()
    assert (row.age, row.handedness, row.remark, typed) == (31.5, "left", "'=1+1", [])
    assert json.loads((root / "participants.json").read_bytes())["age"]["Units"] == "year"
    psilab("note", config, "--subject", 1, "Tired [bold]today")
    psilab("withdraw", config, "--subject", 1, "--reason", "Moved away")
    psilab("rename", config, 1, 2)
    psilab("merge", config, "data", "--data", "other")
    said = psilab("status", config, "--data", "other").out
    assert all(words in said for words in ("Tired [bold]today", "Withdrawn. Moved away"))


@pytest.mark.parametrize(
    ("observer", "correct", "keys"),
    [
        ("guessing", 0.5, 2),
        ("one-key", 0.5, 1),
        ("weibull:threshold=0.02,slope=5,lapse=0,reversed=1", 0, 2),
        ("weibull:threshold=0.02,slope=5,lapse=0,lapsing=0.4", 0.8, 2),
    ],
)
def test_observers_who_do_not_do_the_task(psilab, lab, observer, correct, keys):
    changes = {
        "stimuli.coherence": 0.8,
        "tracks": {"psi": {"rule": "constant", "stop": {"trials": 200}}},
    }
    config = write_config(lab, "coherence", changes, {"sessions.main": {"tracks": ["psi"]}})
    psilab("run", config, "--subject", 1, "--seed", 1, *OBSERVER, observer)
    assert (events(lab).correct.mean(), events(lab).key.nunique()) == (
        pytest.approx(correct, abs=0.08),
        keys,
    )


@pytest.mark.parametrize(
    ("shipped", "changes", "message"),
    [
        (
            "adaptation",
            {"conditions.still.values": {}},
            "conditions.still: this has no value for adaptor_speed",
        ),
        ("adaptation", {"conditions.still.values.adaptor_speed": "fast"}, "holds texts elsewhere"),
        ("adaptation", {"conditions.still.tracks": ["spi"]}, "there is no track spi"),
        ("adaptation", {"easy": None}, "warm_up_trials: say what makes a trial easy"),
        (
            "adaptation",
            {"conditions.leftward.values.adaptor_speed": 5000},
            "speed_deg_s: this is 5000",
        ),
        ("coherence", {"sessions.main.blocked": True}, "blocks need `conditions`"),
        ("coherence", {"easy.coherence": 2}, "coherence: this is 2"),
        (
            "coherence",
            {"sessions.main.values": {"x": {"estimate": "treshold", "session": "main"}}},
            "no treshold.*threshold",
        ),
        ("training", {"sessions.train1": {"tracks": ["psi"]}}, "one name"),
        ("training", {"derived.axis": "1 / (day - 4)"}, "derived.axis: this is inf where day=4"),
        ("training", {"derived.axis": 'group == "rovin"'}, "group is never 'rovin'"),
    ],
)
def test_check_names_the_line_of_a_fault_in_the_plan(psilab, lab, shipped, changes, message):
    assert re.search(
        rf"yaml:\d+: .*{message}",
        psilab("check", write_config(lab, shipped, changes), status=1).err,
    )


@pytest.mark.parametrize("name", ["coherence", "two_interval", "csf", "adaptation", "training"])
def test_a_shipped_study_suits_an_ordinary_calibrated_monitor(psilab, lab, name):
    monitor = write_monitor(lab, resolution_px=[1920, 1080])
    assert (
        psilab("check", CONFIGS / f"{name}.yaml", "--monitor", monitor, "--json").json["problems"]
        == []
    )


def test_simulate_tries_each_condition_that_holds_a_dimension_fixed(psilab, lab):
    changes = {
        "models.weber.formula": "Phi((s2 - s1) / (9 * weber))",
        "parameters.lapse": None,
        "conditions.medium": None,
    }
    config = write_config(lab, "two_interval", NO_ORDER_BIAS, changes)
    options = ("--observers", 20, "--jobs", 1, "--json")
    slow, fast = psilab("simulate", config, *options).json["conditions"]
    assert (slow["condition"], fast["condition"]) == ("slow", "fast")
    tables = (Path(one["report"]).with_name("tables") / "accuracy.csv" for one in (slow, fast))
    slow_error, fast_error = (pd.read_csv(path).rmse.iloc[-1] for path in tables)
    assert slow_error > 1.3 * fast_error  # at 1 deg/s no probe differs enough for this model
    assert psilab("simulate", config, "--condition", "fast", *options).json == fast
