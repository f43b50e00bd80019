"""Texts that an expression chooses, and contrast that follows a Gaussian in time."""

import numpy as np
import pytest
from support import write_monitor
from support.colour import study_showing

from experiments import UserError, load_study
from experiments.presentation.dry_run import preflights
from experiments.presentation.frames import prepare
from experiments.trials.methods import describe_trial


def texts(lab, text):
    entry = {"text": {"text": text, "x_deg": "2 * i"}, "for": {"i": 3}}
    study = load_study(study_showing(lab, [entry], trial={"vary": {"red": [1]}}))
    trial = study.task.trial({"red": 1}, np.random.default_rng(0))
    return [stimulus.text for stimulus in trial.phases[0].show], describe_trial(study.config)


def test_braces_choose_each_elements_text(lab):
    shown, methods = texts(lab, '{"T" if i % 2 == 0 else "X"}')
    assert shown == ["T", "X", "T"]
    assert "text was “T” when i was even, and otherwise “X”" in methods
    assert texts(lab, "{i + red} of {red}")[0] == ["1 of 1", "2 of 1", "3 of 1"]


@pytest.mark.parametrize("text", ['"T" if i % 2 == 0 else "X"', "T if red else X", "i + 1"])
def test_an_expression_with_no_braces_is_refused(lab, text):
    with pytest.raises(UserError, match="put it in braces") as refusal:
        texts(lab, text)
    assert f"'{{{text}}}'" in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["red", "red or green", "not red", "red/green", "2 + 3", "{a, b}", "left if up else no"]
)
def test_ordinary_words_are_shown_as_they_are(lab, text):
    assert texts(lab, text)[0] == [text] * 3


def gabor_checks(lab, sd_s, **phase):
    gabor = {"size_deg": 3, "frequency_c_deg": 1, "contrast": 0.8, "temporal_sd_s": sd_s}
    trial = {"phases": [{"show": [{"gabor": gabor}], **phase}]}
    study = load_study(study_showing(lab, trial=trial))
    return next(preflights(study, str(write_monitor(lab))))


@pytest.mark.parametrize("rate_hz", [60, 146])
def test_the_frames_have_the_stated_peak_and_sd(lab, rate_hz):
    preflight = gabor_checks(lab, 0.03, seconds=0.5)
    look = preflight.appearance()
    (phase, _), _ = prepare(preflight.trials[0].phases, look, look.canvas(rate_hz), rate_hz, 0)
    contrasts = np.array([phase.next_scene().items[0].contrast for _ in range(phase.refreshes)])
    times = np.arange(len(contrasts)) / rate_hz
    middle = np.average(times, weights=contrasts)
    assert contrasts.max() == 0.8 and middle == pytest.approx(0.25, abs=0.6 / rate_hz)
    assert np.average((times - middle) ** 2, weights=contrasts) ** 0.5 == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("sd_s", "phase", "words"),
    [(0.03, {"until": "answer"}, "until an answer"), (0.005, {"seconds": 1}, "half a frame")],
)
def test_an_envelope_that_cannot_be_drawn_is_refused(lab, sd_s, phase, words):
    preflight = gabor_checks(lab, sd_s, **phase)
    (problem,) = preflight.problems(preflight.appearance(), 60)
    assert words in problem


def test_a_reserved_name_is_said_to_be(lab):
    with pytest.raises(UserError, match="duration is reserved for a column"):
        load_study(study_showing(lab, [], trial={"vary": {"duration": [1, 2]}}))
