"""The design table, and the crossed factors that can fill it."""

import re

import numpy as np
import pandas as pd
import pytest
from support import CONFIGS, NO_ORDER_BIAS, sit, write_config, write_monitor
from support.display import Rig

from experiments import UserError, load_study
from experiments.config.observers import ObserverChoice
from experiments.presentation.runner import run
from experiments.presentation.sitting import Sitting
from experiments.session.admission import Request

CROSSED = NO_ORDER_BIAS | {
    "conditions": None,
    "factors": {"s1": [1, 3, 9], "contrast": [0.1, 0.5]},
    "trial.phases": [
        {
            "seconds": 0.5,
            "show": [
                {
                    "gabor": {
                        "size_deg": 6,
                        "frequency_c_deg": 1,
                        "contrast": "contrast",
                        "orientation_deg": "direction",
                        "speed_deg_s": "s2 if probe_first else s1",
                    }
                }
            ],
        }
    ],
    "sessions.main": {"tracks": ["psi"]},
    "simulation.rehearsal": {
        "parameters": {"weber": "(0.3 if contrast < 0.2 else 0.1) / s1 ** 0.3", "lapse": 0}
    },
}


def test_the_table_has_a_row_for_each_group_session_day_condition_and_track(psilab, lab):
    changes = {
        "values": {"dose": 0},
        "recorded_only": ["dose"],
        "groups": {"drug": {"values": {"dose": 5}}, "control": {"sessions": ["pre"]}},
        "conditions.medium": None,
        "conditions.fast.tracks": ["psi", "fixed"],
        "tracks.fixed": {"rule": "constant", "stop": {"trials": 29}},
        "sessions": {
            "pre": {"tracks": ["psi"], "conditions": ["slow"], "values": {"dose": 1}},
            "train": {"tracks": ["psi"], "days": 2},
        },
    }
    config = write_config(lab, "two_interval", changes)
    rows = load_study(config).table.rows
    assert [(*row.cell, row.track, row.values["dose"], row.held["s1"]) for row in rows] == [
        ("drug", "pre", None, "slow", "psi", 1, 1),
        ("drug", "train", 1, "slow", "psi", 5, 1),
        ("drug", "train", 1, "fast", "psi", 5, 9),
        ("drug", "train", 1, "fast", "fixed", 5, 9),
        ("drug", "train", 2, "slow", "psi", 5, 1),
        ("drug", "train", 2, "fast", "psi", 5, 9),
        ("drug", "train", 2, "fast", "fixed", 5, 9),
        ("control", "pre", None, "slow", "psi", 1, 1),
    ]
    assert [set(row.design.candidates.columns["s1"]) for row in rows[1:3]] == [{1}, {9}]
    assert rows[0].design is rows[-1].design
    checked = psilab("check", config, "--design", "--json")
    assert checked.json["design"][3] == {
        "group": "drug",
        "session": "train",
        "day": 1,
        "condition": "fast",
        "track": "fixed",
        "rule": "constant",
        "trials": 29,
        "values": {"dose": 5, "s1": 9},
    }
    assert re.search(r"control +pre +– +slow +psi +psi-marginal +80 +1 +1", checked.err)


def test_a_value_called_rule_does_not_hide_a_tracks_rule(psilab, lab):
    config = write_config(lab, "two_interval", {"values.rule": "odd", "recorded_only": ["rule"]})
    assert re.search(
        r"slow +psi +psi-marginal +80 +odd +1", psilab("check", config, "--design").out
    )


def test_a_study_with_no_sessions_has_a_row_for_each_track():
    study = load_study(CONFIGS / "psychometric.yaml")
    assert [row.track for row in study.table.rows] == list(study.config.tracks)
    assert study.table.session_days() == []


def test_factors_make_a_condition_of_each_combination_and_are_analysed_as_factors(psilab, lab):
    config = write_config(lab, "two_interval", CROSSED)
    result = psilab("rehearse", config, "--subjects", 3, "--jobs", 1, "--out", "out", "--json").json
    trials = pd.read_csv(next(lab.glob("out/rehearsal-data/*/sub-1/*/beh/*.tsv")), sep="\t")
    counts = trials.groupby(["condition", "s1", "contrast"]).size().to_dict()
    assert counts == {(f"s1-{s}_contrast-{c}", s, c): 80 for s in (1, 3, 9) for c in (0.1, 0.5)}
    found = {}
    for fit in result["groups"]:
        cell = (float(fit["group"]["s1"]), float(fit["group"]["contrast"]))
        found.setdefault(cell, []).append(fit["models"]["weber"]["parameters"]["weber"])
    assert {fit["group"]["s1"] for fit in result["groups"]} == {"1", "3", "9"}
    truth = {(s, c): (0.3 if c < 0.2 else 0.1) / s**0.3 for s, c in found}
    assert {cell: np.mean(each) for cell, each in found.items()} == pytest.approx(truth, rel=0.3)
    assert {row["factor"] for row in result["differences"]} == {"s1", "contrast"}
    figure = (lab / "out/figures/estimates.svg").read_text("utf-8")
    assert "Reference speed (deg/s)" in figure  # along x
    assert re.search(r'id="legend_1".*>Contrast<.*>0\.1<.*>0\.5<', figure, re.DOTALL)  # the series
    assert "each combination of reference speed (1, 3 or 9 deg/s) and contrast (0.1 or 0.5)" in (
        lab / "out/report.html"
    ).read_text("utf-8")
    options = ("--power", "--observers", 6, "--trials", 8, "--subjects", 4, "--jobs", 1, "--json")
    powers = psilab("simulate", config, *options).json["power"]
    assert {row["factor"] for row in powers} == {"s1", "contrast"}


def test_a_session_under_way_notices_an_edited_level(psilab, lab):
    options = ("--subject", 1, "--no-display", "--observer", "guessing", "--stop-after", 3)
    psilab("run", write_config(lab, "two_interval", CROSSED), *options)
    psilab("run", write_config(lab, "two_interval", CROSSED), *options)
    edited = write_config(lab, "two_interval", CROSSED, {"factors.contrast": [0.1, 0.4]})
    refusal = psilab("run", edited, *options, status=1).err
    assert "have changed: factors.contrast (was [0.1, 0.5], now [0.1, 0.4])" in refusal


def test_no_edit_to_the_factors_pools_recorded_conditions_and_fit_knows_them_too(psilab, lab):
    def config(**factors):
        changes = {"factors": {"s1": [3], "contrast": [0.1, 0.5], **factors}}
        changes |= {"recorded_only": list(factors), "tracks.psi.stop.trials": 6}
        return write_config(lab, "two_interval", CROSSED, changes)

    def labels(*command):
        result = psilab(*command, "--json").json
        fits = result.get("data_sets", [result])[0]["groups"]
        return [{k: v for k, v in fit["group"].items() if k != "subject"} for fit in fits]

    both_eyes = config(eye=["left", "right"])
    psilab("run", both_eyes, "--subject", 1, "--no-display", "--observer", "guessing")
    crossed = labels("fit", both_eyes, "data/twointerval-simulated")
    assert sorted((label["eye"], label["contrast"]) for label in crossed) == [
        (eye, contrast) for eye in ("left", "right") for contrast in ("0.1", "0.5")
    ]
    for edited in ({"viewing": ["left", "right"]}, {}):
        assert len({label["condition"] for label in labels("analyze", config(**edited))}) == 4


def test_staircases_keep_their_factors_after_a_level_is_edited_and_say_if_one_has_gone(psilab, lab):
    def config(factors):
        stairs = {"rule": "staircase", "dimension": "ratio", "start": 2, "stop": {"trials": 40}}
        changes = {"factors": factors, "values": {"s1": 3}, "tracks": {"psi": stairs}}
        changes |= dict.fromkeys(["models", "parameters", "simulation"])
        recorded_only = [name for name in factors if name != "contrast"]
        return write_config(lab, "two_interval", CROSSED, changes, {"recorded_only": recorded_only})

    begun = config({"contrast": [0.1, 0.5], "eye": ["left", "right"]})
    for subject in (1, 2):
        sit(psilab, begun, subject, "normal:x=ratio,mu=1,sigma=0.1")
    edited = config({"contrast": [0.1, 0.4], "eye": ["left", "right"]})
    (result,) = psilab("analyze", edited, "--json").json["data_sets"]
    assert {row["factor"] for row in result["differences"]} == {"contrast", "eye"}
    (result,) = psilab("analyze", config({"contrast": [0.1, 0.5]}), "--json").json["data_sets"]
    assert {row["factor"] for row in result["differences"]} == {"condition"}
    assert "the records have the factor eye" in result["warnings"][-1]


def test_a_block_can_announce_its_levels(lab, monkeypatch):
    blocked = {"order": "written", "instructions": "Use your {eye} eye in block {block}."}
    changes = {"factors": {"eye": ["left", "right"]}, "values": {"contrast": 0.5, "s1": 3}}
    changes |= {"sessions.main.blocked": blocked, "tracks.psi.stop.trials": 1}
    study = load_study(
        write_config(lab, "two_interval", CROSSED, changes, {"recorded_only": ["eye"]})
    )
    shown = []
    monkeypatch.setattr(Sitting, "_show", lambda self, messages: shown.extend(messages))
    request = Request("1", monitor=str(write_monitor(lab)), observer=ObserverChoice("guessing", {}))
    run(study, request, Rig(lambda number: []))
    texts = [message.text.format(**message.values, go_on="") for message in shown]
    assert [text for text in texts if "eye" in text] == [
        "Use your left eye in block 1.",
        "Use your right eye in block 2.",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conditions": {"slow": {}}}, "factors: give either factors or conditions"),
        ({"factors.contrast": [0.1, 0.1]}, "factors.contrast: 0.1 is listed twice"),
        ({"factors.contrast": []}, "factors.contrast: this is empty"),
        ({"factors.contrast": [0.1, "high"]}, "factors.contrast: contrast holds texts"),
        ({"factors.contrast": list(range(70))}, "factors: these factors give 210 conditions"),
        ({"factors.subject": [1, 2]}, "factors.subject: the tables of results have a column"),
        ({"factors.weber": [1, 2]}, "factors.weber: this name is taken"),
        ({"values": {"contrast": 0.3}}, "values.contrast: the factor contrast sets this"),
        ({"factors.size": [1, 2]}, "factors.size: no phase uses size"),
        ({"sessions.main.conditions": ["s1-1"]}, "there is no condition s1-1"),
    ],
)
def test_factors_that_cannot_be_meant_are_refused(psilab, lab, change, message):
    config = write_config(lab, "two_interval", CROSSED, change)
    assert message in psilab("check", config, status=1).err


def test_keys_for_sessions_are_refused_without_sessions(lab):
    with pytest.raises(UserError, match="factors: this applies only to a study with sessions"):
        load_study(write_config(lab, "psychometric", {"factors": {"eye": ["left", "right"]}}))
