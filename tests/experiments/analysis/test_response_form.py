"""Whether a continuous response is an angle or an error is read from the config."""

import pandas as pd
import pytest

from experiments import load_study
from experiments.analysis.response_form import response_form

STUDY = """
study: tilt
trial:
  random: {tilt: {from: 0, to: 180}}
  phases:
    - {seconds: 0.1, show: [{line: {length_deg: 2, width_deg: 0.1, orientation_deg: tilt}}]}
  dial: {radius_deg: 5, period: 180}
  response: wrap(answer - tilt, 180)
sessions:
  main: {repeats: 60}
background_cd_m2: 50
text: {instructions: "Press {go_on} to start."}
"""
MODEL = """
parameters:
  kappa: {from: 1, to: 200, steps: 5, log: true}
models:
  noisy: {formula: "von_mises(0, kappa%s)"}
"""


def written(lab, text):
    path = lab / "configs" / "tilt.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return str(path)


@pytest.mark.parametrize(
    ("expression", "period", "is_error"),
    [
        ("answer", 180, False),
        ("answer - tilt", 180, True),
        ("wrap(tilt - answer, 180)", 180, True),
        ("wrap(answer - tilt - 90, 180)", 180, True),
        ("wrap(2 * (answer - tilt))", 360, True),
        ("wrap(answer + 90, 180)", 180, False),
        ("abs(wrap(answer - tilt, 180))", None, False),
    ],
)
def test_the_form_of_a_response(lab, expression, period, is_error):
    trial = load_study(written(lab, STUDY)).config.trial
    assert response_form(trial, expression)[:2] == (period, is_error)


def test_a_model_must_have_the_period_of_the_response(psilab, lab):
    psilab("check", written(lab, STUDY + MODEL % ", 0, 180"))
    assert "has a period of 180" in psilab("check", written(lab, STUDY + MODEL % ""), status=1).err


def test_an_observer_has_the_period_that_it_is_given(psilab, lab):
    observer = "von_mises:mean=0,kappa=30,period=180"
    psilab("run", written(lab, STUDY), "--subject", "1", "--no-display", "--observer", observer)
    (events,) = lab.rglob("*_events.tsv")
    assert pd.read_csv(events, sep="\t").response.std() == pytest.approx(5.3, rel=0.3)
