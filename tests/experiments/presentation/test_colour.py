"""Colour as a config states it: what is shown, what is refused, and what the record keeps."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import write_monitor
from support.colour import LMS, XYZ, colour_monitor, light, study_showing
from support.lists import sit

from experiments import load_study
from experiments.analysis.procedure import procedure
from experiments.interface import analyze
from experiments.presentation.dry_run import dry_run, preflights
from experiments.presentation.preflight import Preflight
from experiments.storage.changes import changed_keys
from experiments.storage.record import Record
from experiments.storage.versions import design_versions
from experiments.trials.methods import describe_trial
from stimuli.display.render import render

RED_GREEN = {"cone_contrast": [0.5, -0.5, 0]}
PHOTO = {"image": {"file": "photo.png", "size_deg": 4, "contrast": 0.5}}


def gabor(contrast, colour, **keys):
    keys |= {"colour": colour} if colour else {}
    return {"gabor": {"size_deg": 4, "frequency_c_deg": 1, "contrast": contrast, **keys}}


def disc(colour, **keys):
    return {"disc": {"size_deg": 2, "colour": colour, **keys}}


def checks(config, monitor):
    return next(preflights(load_study(config), str(monitor)))


def problems(config, monitor):
    preflight = checks(config, monitor)
    return " ".join(preflight.problems(preflight.appearance(), 60))


def pictures(preflight, *titles):
    look = preflight.appearance()
    scenes = preflight.screens(look, look.canvas(60))
    return [render(scenes[title], look.screen, look.curve) for title in titles]


def test_a_grey_study_has_the_same_pixels_once_the_guns_are_measured(lab):
    Image.linear_gradient("L").convert("RGB").save(lab / "photo.png")
    config = study_showing(lab, [gabor(0.4, None, x_deg=4), PHOTO])
    (before,) = pictures(checks(config, colour_monitor(lab, False, False)), "stimulus")
    (after,) = pictures(checks(config, colour_monitor(lab)), "stimulus")
    assert before.ndim == 2
    assert np.array_equal(before, after)


def test_an_old_monitor_file_shows_plain_colours_everywhere(lab):
    config = study_showing(
        lab,
        [disc("hue")],
        trial={
            "vary": {"hue": ["red"]},
            "feedback": {"when": "always", "correct_colour": "green", "wrong_colour": [1, 0, 1]},
        },
        background_cd_m2=None,
        background_colour="blue",
        fixation={"colour": "yellow"},
        text={"instructions": "Look.", "colour": "cyan"},
    )
    monitor = colour_monitor(lab, False, False)
    assert not problems(config, monitor)
    inks = {
        "stimulus": (1, 0, 0),
        "fixation": (1, 1, 0),
        "instructions": (0, 1, 1),
        "correct": (0, 1, 0),
        "wrong": (1, 0, 1),
    }
    for ink, levels in zip(inks.values(), pictures(checks(config, monitor), *inks), strict=True):
        assert levels[0, 0].tolist() == [0, 0, 255]
        assert (levels == np.multiply(255, ink)).all(axis=2).sum() > 20


@pytest.mark.parametrize(
    ("stimulus", "remedy"),
    [
        (gabor(0.1, RED_GREEN), "--spectra"),
        (gabor(0.1, {"dkl": {"azimuth_deg": 0}}), "--spectra"),
        (disc({"xy": [0.3, 0.3]}, luminance_cd_m2=30), "--guns"),
        (disc("red", luminance_cd_m2=10), "--guns"),
    ],
)
def test_a_colour_that_needs_more_says_what_to_measure(lab, stimulus, remedy):
    config = study_showing(lab, [stimulus])
    assert remedy in problems(config, colour_monitor(lab, False, False))
    assert not problems(config, colour_monitor(lab))


def test_the_greatest_contrast_that_fits_is_the_edge_of_the_gamut(lab):
    monitor = colour_monitor(lab)
    told = problems(study_showing(lab, [gabor(1, RED_GREEN)]), monitor)
    most = float(re.search(r"contrast can be 0 to ([\d.]+)", told)[1])
    white = light([255] * 3, XYZ)[1]
    black = light([0] * 3, XYZ)[1]
    share = (50 - black) / (white - black)
    cones = light([255] * 3, LMS) * 50 / white
    swing = np.linalg.solve(LMS.T, cones * RED_GREEN["cone_contrast"])
    assert most == pytest.approx(share / abs(swing).max(), rel=0.01)
    assert not problems(study_showing(lab, [gabor(most, RED_GREEN)]), monitor)
    assert "gamut" in problems(study_showing(lab, [gabor(1.02 * most, RED_GREEN)]), monitor)


@pytest.mark.parametrize("colour", [{"xy": [0.55, 0.35]}, "blue"])
def test_a_figure_is_told_the_luminance_that_fits(lab, colour):
    def at(luminance):
        return problems(study_showing(lab, [disc(colour, luminance_cd_m2=luminance)]), monitor)

    monitor = colour_monitor(lab)
    most = float(re.search(r"luminance can be [\d.]+ to ([\d.]+)", at(100))[1])
    assert not at(most)
    assert "gamut" in at(1.02 * most)


def test_sums_are_checked_gun_by_gun(lab):
    def summed(*colours):
        return problems(study_showing(lab, [gabor(0.7, each) for each in colours]), monitor)

    monitor = colour_monitor(lab)
    assert not summed("red", "green")
    assert re.search("red gun.* up to 0.7", summed("red", "magenta"))


def dots(**keys):
    return {"dots": {"size_deg": 4, "count": 200, "dot_size_deg": 0.4, "speed_deg_s": 3, **keys}}


def bar(angle, **keys):
    return {"line": {"length_deg": 4, "width_deg": 0.5, "orientation_deg": angle, **keys}}


@pytest.mark.parametrize(
    "over",
    [
        dots(colour="green", direction_deg=180),
        bar(90, colour="green"),
        {"text": {"text": "+", "height_deg": 3, "colour": "green"}},
        {"glass": {"size_deg": 4, "dot_size_deg": 0.4, "colour": "green"}},
    ],
)
def test_a_colour_covers_another_and_makes_no_third(lab, over):
    monitor = colour_monitor(lab)
    config = study_showing(lab, [dots(colour="red"), over])
    assert not problems(config, monitor)
    (levels,) = pictures(checks(config, monitor), "stimulus")
    assert "It covered the first" in describe_trial(load_study(config).config)
    (alone,) = pictures(checks(study_showing(lab, [dots(count=1), over]), monitor), "stimulus")
    is_green = (alone == [0, 255, 0]).all(axis=2)
    assert is_green.sum() > 200
    assert (levels[is_green] == [0, 255, 0]).all()
    assert (levels == [255, 0, 0]).all(axis=2).sum() > 200


@pytest.mark.parametrize(
    ("shown", "is_refused"),
    [
        ([dots(colour="red"), dots(colour="green", opaque=False)], True),
        ([dots(colour="red"), dots()], True),
        ([dots(colour="red"), dots(opaque=True), dots()], True),
        ([dots(colour="red"), dots(opaque=True)], False),
        ([dots(), dots(), dots(colour="red")], False),
        ([{"ring": {"size_deg": 3.3, "colour": "red"}}, bar(37, width_deg=0.1)], True),
        ([bar(a, colour={"cone_contrast": [-0.6] * 3}) for a in (0, 90)], True),
        ([bar(a, colour={"cone_contrast": [-0.4] * 3}) for a in (0, 90)], False),
        ([bar(0), bar(90)], False),
    ],
)
def test_strokes_that_add_up_in_colour_are_never_clipped(lab, shown, is_refused):
    told = problems(study_showing(lab, shown), colour_monitor(lab))
    assert ("`opaque: true`" in told) if is_refused else not told


@pytest.mark.parametrize(
    ("stimulus", "background", "words"),
    [
        (gabor(0.5, "red"), [0, 0.5, 0], "lose its red"),
        (gabor(0.5, [1, -0.3, 0]), [0.5, 0, 0], "lose its green"),
        (PHOTO, [0.4, 0.4, 0], "lose its blue"),
        (gabor(0.5, "black"), "grey", "would not show"),
        (gabor(0.5, "red"), [0.5, 0, 0], ""),
        (gabor(0.5, "white"), [0, 0.5, 0], ""),
    ],
)
def test_a_modulation_cannot_lose_a_gun(lab, stimulus, background, words):
    Image.new("RGB", (8, 8), (255, 0, 0)).save(lab / "photo.png")
    config = study_showing(lab, [stimulus], background_cd_m2=None, background_colour=background)
    told = problems(config, colour_monitor(lab))
    assert words in told if words else not told


def test_black_or_white_beside_another_colour_is_refused(lab, psilab):
    for stimulus in (
        disc("red", luminance_cd_m2="black"),
        dots(colour="grey", luminance_cd_m2="white"),
    ):
        told = psilab("check", study_showing(lab, [stimulus]), status=1).err
        assert re.search(r"hues.yaml:\d+: .* contradicts the colour", told)
    monitor = colour_monitor(lab)
    shown = [disc("white", luminance_cd_m2="white")]
    assert not problems(study_showing(lab, shown, fixation={"colour": "red"}), monitor)
    fixation = {"colour": "red", "luminance_cd_m2": "black"}
    assert "contradicts" in problems(study_showing(lab, shown, fixation=fixation), monitor)


def test_methods_invent_nothing_and_name_the_cones(lab, psilab):
    row = disc(RED_GREEN, x_deg="3 * i") | {"for": {"i": 3}}
    Image.new("RGB", (8, 8), (255, 0, 0)).save(lab / "photo.png")
    config = study_showing(
        lab,
        [gabor(0.1, None)],  # whose frequency is 1, as an answer is
        [row | {"when": "i != 1"}],
        [row],
        [PHOTO],
        grey_pictures=True,
    )
    options = "--observer", "plain:accuracy=0.9", "--no-display", "--monitor", colour_monitor(lab)
    psilab("run", config, "--subject", "1", *options)
    methods = analyze(config, data_set="simulated").methods
    assert "pressing ← (coded as −1) or → (coded as 1)." in methods
    assert "if the subject answered 1." in methods
    assert "another such" not in methods
    assert "Images were converted to grey." in methods
    assert "measured spectra, with the 2° Smith–Pokorny" in methods


def test_a_hue_is_checked_between_the_ends_of_its_range(lab):
    monitor = colour_monitor(lab)
    ring = [disc({"dkl": {"azimuth_deg": "turn", "radius": 1.05}})]
    assert not problems(study_showing(lab, ring, trial={"vary": {"turn": [0, 360]}}), monitor)
    drawn = {"random": {"turn": {"from": 0, "to": 360}}}
    assert "its radius can be" in problems(study_showing(lab, ring, trial=drawn), monitor)


@pytest.mark.parametrize(
    ("colour", "words"),
    [
        ("rde", "no colour or value called rde"),
        ([255, 0, 0], "not to 255"),
        ([1, 0], "list of 3 numbers"),
        ({"rgb": [1, 0, 0]}, "no form called rgb"),
        ({"xy": [0.7, 0.7]}, "add up to 1"),
        ({"dkl": {"azimuth": 0}}, "azimuth_deg"),
        ("#ff0000", "no colour or value called #ff0000"),
    ],
)
def test_a_malformed_colour_is_told_with_its_line(lab, psilab, colour, words):
    told = psilab("check", study_showing(lab, [disc(colour)]), status=1).err
    assert re.search(rf"hues.yaml:\d+: .*disc.colour: .*{words}", told)


def test_a_session_from_before_colour_keeps_its_pictures_grey(lab, psilab):
    Image.new("RGB", (8, 8), (255, 0, 0)).save(lab / "photo.png")
    monitor = colour_monitor(lab)
    config = study_showing(lab, [PHOTO])
    for subject in "12":
        options = "--observer", "plain:accuracy=0.9", "--no-display", "--monitor", monitor
        psilab("run", config, "--subject", subject, *options)
    first, new = map(Record.read, sorted(lab.rglob("*.sqlite")))
    keys = {key: value for key, value in first.header.config.items() if key != "grey_pictures"}
    sitting = first.sittings[0]
    display = sitting.display.model_copy(update={"colours": None})
    old = replace(
        first,
        header=first.header.model_copy(update={"config": keys}),
        sittings=[sitting.model_copy(update={"display": display})],
    )
    assert new.sittings[0].display.colours == ["picture"]
    assert "spectra" in json.dumps(new.sittings[0].display.monitor.model_dump())

    fresh = checks(config, monitor)
    (in_colour,) = pictures(fresh, "stimulus")
    (going_on,) = pictures(
        Preflight(fresh.study, "main", fresh.schedule, fresh.monitor, old), "stimulus"
    )
    assert in_colour[300, 400, 0] > in_colour[300, 400, 1] + 50
    assert going_on.ndim == 2
    schema = type(fresh.study.config)
    assert "in colour" in design_versions(schema, [old, new]).changes[2][0]

    upgraded = checks(study_showing(lab, [PHOTO], grey_pictures=True), monitor)
    assert np.array_equal(pictures(upgraded, "stimulus")[0], going_on)
    assert not changed_keys(upgraded.study.config, old)
    assert changed_keys(upgraded.study.config, new)


@pytest.mark.parametrize(
    ("keys", "luminance"), [({}, None), ({"opaque": True}, 60), ({"opaque": False}, 40)]
)
def test_a_grey_figure_on_a_colour_is_shown_as_stated_or_refused(lab, keys, luminance):
    patch = disc({"xy": [0.4, 0.33]}, size_deg=6, luminance_cd_m2=30)
    grey = {"disc": {"size_deg": 3, "luminance_cd_m2": 60, **keys}}
    around = {"ring": {"size_deg": 7, "luminance_cd_m2": 60}}
    config = study_showing(lab, [gabor(0.1, None)], [patch, around, grey])
    monitor = colour_monitor(lab)
    told = problems(config, monitor)
    if luminance is None:
        assert "in phase 2, the 3° disc at (0°, 0°) is to be grey" in told and "6° disc" in told
        return
    assert not told
    (levels,) = pictures(checks(config, monitor), "stimulus-2")
    assert light(levels[292:308, 392:408], XYZ)[..., 1].mean() == pytest.approx(luminance, abs=0.2)


def test_a_refused_overlap_names_its_phase_and_its_stimuli(lab):
    fine = [gabor(0.2, None, x_deg=-5), gabor(0.2, None, x_deg=-5)]
    clipped = [gabor(0.7, None, x_deg=3), gabor(0.7, None, x_deg=3.5)]
    told = problems(study_showing(lab, fine, fine + clipped), colour_monitor(lab))
    assert told.startswith("in phase 2, the 4° gabor at (3°, 0°) and the 4° gabor at (3.5°, 0°) ov")


def test_the_methods_give_the_backgrounds_chromaticity(lab):
    config = study_showing(lab, [gabor(0.1, RED_GREEN)])
    record = sit(config, monitor=str(colour_monitor(lab)))
    x, y, _ = XYZ.sum(axis=0) / XYZ.sum()
    assert f"chromaticity was x = {x:.3f}, y = {y:.3f}" in " ".join(procedure({"1": [record]}, 0))


def test_screenshots_are_named_by_condition_and_only_of_screens_that_can_come(lab):
    monitor = str(write_monitor(lab, resolution_px=[320, 240], width_cm=10))
    shown = [{"disc": {"size_deg": "size"}}]
    conditions = {"small": {"values": {"size": 1}}, "large": {"values": {"size": 2}}}

    def titles(**keys):
        study = load_study(study_showing(lab, shown, conditions=conditions, **keys))
        paths = dry_run(study, monitor, lab / "screens").screenshots
        return {Path(path).stem.removeprefix("main-") for path in paths}

    always = {"instructions", "fixation", "paused", "stop", "end"}
    assert titles() == always | {"small-stimulus", "large-stimulus"}
    timed = {"phases": [{"seconds": 1, "until": "answer", "show": shown}]}
    more = titles(trial=timed, breaks={"every_trials": 2}) - titles()
    assert more == {"break", "too-late", "too-early"}
