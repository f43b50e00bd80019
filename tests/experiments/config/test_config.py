import re

import numpy as np
import pytest
from support import CONFIGS, write_config

from experiments import UserError, load_study

SPEED = (CONFIGS / "speed.yaml").read_text("utf-8")


def edited(lab, old, new, text=SPEED):
    assert old in text
    path = lab / "study.yaml"
    path.write_text(text.replace(old, new, 1), "utf-8")
    return path, text[: text.index(old)].count("\n") + 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stimulus_s: 1", "stimuls_s: 1", "timing.stimuls_s: unknown key; did you mean stimulus_s"),
        ("monitor: example", "study: again", r"study: this key is repeated \(first on line"),
        ("from: 0.6, to: 9", "from: 9, to: 0.6", "stimuli.s1: the grid is reversed"),
        ("to: 9, steps: 10", "to: 9, steps: 0", "stimuli.s1.steps: a grid needs 2 or more"),
        ("{from: 0, to: 0.1, steps: 10}", "[]", "parameters.lapse: the grid is empty"),
        ("mean: 0.5, sd: 2", "mean: 50, sd: 0.1", "mu.prior: the prior has no mass on the grid"),
        ("from: 0.6,", "from: 0,6,", "write decimals with a point"),
        ("to: 9, steps: 10", "to: 9 deg, steps: 10", "'9 deg' is not a number"),
        ("background_cd_m2: 91.17", "background_cd_m2: nan", "finite"),
        ("background_cd_m2: 91.17", "background_cd_m2:", "has no value"),
        ("weber: weber_noise", "weber: webber_noise", "did you mean weber_noise"),
        ("weber: weber_noise", "weber: nowhere.py:f", "there is no file"),
        ("rule: random", "rule: randm", "did you mean random"),
        ("[adaptive, random]", "[adaptive, rand]", "there is no track rand"),
        ("  contrast: 0.9", "  contrast: 90", "gabors.contrast: 90 is out of range"),
        ("{speed_deg_s: s2}", "{speed_deg_s: s3}", "no stimulus dimension s3"),
        ("right: right,", "right: left,", "left is already used for left"),
        ("left: left,", "left: lft,", "did you mean left"),
        ("  algorithm: {", "  day_1: {", "BIDS allows only"),
        ("timing:", "timing:\u00a0 a: b: c", "no-break space"),
        ("      lapse: &lapse", "      gues: &lapse", "no model uses this.*did you mean guess"),
        ("  instructions: |\n", "  instructions: |\n    {rigth}\n", "did you mean right"),
        ("task: speed", "task: [speed]", "there is no task"),
        ("  weber: weber_noise", "\tweber: weber_noise", "not valid YAML"),
    ],
)
def test_errors_name_the_file_line_key_and_remedy(lab, old, new, message):
    path, line = edited(lab, old, new)
    with pytest.raises(UserError, match=rf"^{re.escape(str(path))}:{line}: .*{message}"):
        load_study(path)


def test_scalars_are_what_their_key_needs(lab):
    text = SPEED.replace("weber: weber_noise", "no: weber_noise").replace(
        "study: speed", "study: 007"
    )
    text = text.replace("left: left", "left: 1").replace("trials: 750", "trials: 1e3")
    config = load_study(edited(lab, "from: 0.01, to: 0.5", "from: 1e-3, to: 0.5", text)[0]).config
    assert (config.study, config.keys.left, list(config.models)[1]) == ("007", "1", "no")
    assert (config.parameters["beta"].low, config.tracks["random"].stop.trials) == (0.001, 1000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(lab, encoding):
    (lab / "saved.yaml").write_text(SPEED, encoding, newline="\r\n")
    assert load_study("saved.yaml").config == load_study(CONFIGS / "speed.yaml").config


def test_log_listed_and_fixed_grids(lab):
    changes = {"parameters.beta": {"from": 0.01, "to": 1, "steps": 3, "log": True}}
    changes |= {"parameters.gamma": [0, 0.5, 3], "parameters.lapse": 0.02}
    model = load_study(write_config(lab, "speed", changes)).designs.model("generalized")
    assert [p.values.tolist() for p in model.parameters[1:]] == [
        pytest.approx([0.01, 0.1, 1]),
        [0, 0.5, 3],
        [0.02],
    ]


def test_the_speed_config_is_the_papers():
    study = load_study(CONFIGS / "speed.yaml")
    design = study.design("adaptive")
    assert (len(design.candidates), [g.size for g in design.grids.values()]) == (
        200,
        [4250, 4250, 85000],
    )
    sessions = study.config.session_tracks().values()
    assert [sum(study.config.tracks[t].stop.trials for t in tracks) for tracks in sessions] == [
        1500,
        750,
    ]
    assert study.design("psi_8").grids["curve"].size == 41 * 51 * 15


def test_a_model_file_matches_the_built_in_that_it_copies(lab):
    path = write_config(lab, "speed", {"models.weber": "mine.py:weber"})
    (path.parent / "mine.py").write_text(
        "from scipy.special import ndtr\n"
        "def weber(s1, s2, alpha, beta, lapse):\n"
        "    return lapse + (1 - 2*lapse) * ndtr((s2 - s1 - alpha) / beta / (s1**2 + s2**2)**0.5)\n"
    )
    own, shipped = (load_study(p).track("adaptive", 1) for p in (path, CONFIGS / "speed.yaml"))
    for response in np.random.default_rng(0).integers(2, size=10):
        stimulus = own.ask()
        assert stimulus == shipped.ask()
        own.tell(stimulus, response)
        shipped.tell(stimulus, response)
    assert own.design.grids["weber"].table.shape == (10, 425)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sessions.dots20.dots": 400}, "400 dots cannot start"),
        ({"stimuli.direction_sd": [-1, 1]}, "keep this above 0"),
        ({"dots.speed_sd_deg_s": 2}, "step backward"),
        ({"sessions.dots10.tracks": ["noise"]}, "give either blocks"),
        ({"counterbalancing.sessions": ["dots10", "dots30"]}, "no session dots30"),
    ],
)
def test_opl_errors(lab, changes, message):
    with pytest.raises(UserError, match=message):
        load_study(write_config(lab, "opl", changes))


def test_check_reports_sessions_and_saves_screens(psilab, lab):
    result = psilab("check", CONFIGS / "speed.yaml", "--json", "--screenshots", "shots").json
    assert [(s["name"], s["trials"]) for s in result["sessions"]] == [
        ("algorithm", 1500),
        ("psi", 750),
    ]
    assert result["sessions"][0]["seconds"] > 1520 * 1.75
    assert (lab / "shots" / "psi-stimulus.png").exists()


def test_init_overwrites_nothing(psilab, lab):
    psilab("init", "new")
    (lab / "new/configs/speed.yaml").write_text("mine")
    assert "Kept your" in psilab("init", "new").err
    assert (lab / "new/configs/speed.yaml").read_text() == "mine"
    psilab("check", "new/configs/speed_contrast.yaml")
