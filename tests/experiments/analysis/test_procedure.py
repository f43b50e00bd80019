"""The Methods text on what was done is prose, and is true of the records."""

import shutil
from dataclasses import replace

import pytest
from support import FIXTURES, SMALL_SPEED, TWO_INTERVALS, write_config

from experiments import load_study
from experiments.analysis.procedure import procedure
from experiments.config.observers import ObserverChoice
from experiments.config.terms import algebra
from experiments.presentation.runner import run
from experiments.reports.references import cited_in
from experiments.session.admission import Request
from experiments.storage.record import Record
from experiments.trials.methods import describe_trial


def sat(config, subject="1", **request):
    observer = ObserverChoice.parse("guessing")
    request = Request(subject, seed=1, observer=observer, no_display=True, **request)
    return run(load_study(config), request).record


def text(*records, **options):
    subjects = {str(number): [record] for number, record in enumerate(records)}
    return " ".join(procedure(subjects, 0, **options))


def with_description(record, description):
    return replace(record, header=record.header.model_copy(update={"description": description}))


def test_the_two_interval_study_is_told_in_its_own_words(lab):
    record = sat(write_config(lab, "two_interval", {"tracks.psi.stop.trials": 4}))
    said = text(record)
    assert (
        "counted as 1 if the subject answered “first” when the probe came first, or “second” when "
        "the probe came second, and as 0 otherwise"
    ) in said
    assert "was the probe speed when the probe came first, and otherwise the reference" in said
    assert "completed the session, with 12 valid main trials." in said
    assert not any(code in said for code in ("_", "==", "s1", "s2", "PsychoPy"))
    assert [reference[:9] for reference in cited_in([said])] == ["Prins, N."]
    assert "the standard speed was 1 deg/s" in text(record, labels={"s1": "standard speed"})


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ('answer == "second"', "if the subject answered “second”, and"),
        ('(answer == "first") != probe_first', "“first” when the value of “probe first” was 0, or"),
        ('(answer == "first") == (ratio > s1)', "[(answer = “first”) = (ratio > s1)] was true"),
    ],
)
def test_the_coding_is_worked_out_or_else_given_as_a_formula(lab, response, words):
    study = load_study(write_config(lab, TWO_INTERVALS, {"trial.response": response}))
    assert words in describe_trial(study.config)


def test_a_formula_keeps_its_meaning():
    assert algebra('-a*b**2 if c=="x-y" else 1e-9') == "−a × b^2 if c = “x-y”, otherwise 1e-09"


def test_counts_are_those_of_the_records_and_not_of_the_plan(lab):
    changes = {"sessions.main": {"tracks": ["stairs"]}, "tracks.stairs.stop.reversals": 3}
    config = write_config(lab, "coherence", changes)
    early = sat(config)
    unfinished = sat(config, "2", stop_after=2)
    said = text(early, unfinished)
    assert early.finished and 2 < len(early.rows) < 100
    assert f"and one completed it, with 2 to {len(early.rows)} valid main trials each" in said
    assert "set to end after 100 trials or after 3 reversals" in said
    assert "ractice" not in said and "catch" not in said


def test_a_session_that_ended_in_its_practice_claims_no_main_trials(lab):
    said = text(sat(write_config(lab, "coherence"), stop_after=3))
    assert "with 0 valid main trials" in said and "10 practice" not in said


@pytest.mark.parametrize(("shipped", "changes"), [("speed", SMALL_SPEED), ("coherence", {})])
def test_an_older_wording_of_one_design_is_not_said_again(lab, shipped, changes):
    config = write_config(lab, shipped, changes, {"sessions.psi": None} if changes else {})
    first, second = (sat(config, subject, stop_after=15) for subject in "12")
    older = with_description(first, "Dots moved. Track psi had 100 trials, drawn at random.")
    assert text(older, second) == text(first, second)


def test_an_edited_design_is_told_of_those_who_had_it(lab):
    def with_background(luminance, subject):
        changes = {"background_cd_m2": luminance, "sessions.psi": None}
        return sat(write_config(lab, "speed", SMALL_SPEED, changes), subject, stop_after=4)

    paragraphs = procedure({"1": [with_background(40, "1")], "2": [with_background(60, "2")]}, 0)
    for subject, luminance in ((1, 40), (2, 60)):
        (paragraph,) = (each for each in paragraphs if f"of {luminance} cd/m²" in each)
        assert paragraph.startswith(f"For subject {subject},")


def test_an_older_record_does_not_state_its_plan_as_done(lab):
    (path,) = FIXTURES.glob("format-1/data/speed-simulated/sourcedata/*/*.sqlite")
    said = text(Record.read(shutil.copy(path, lab)))
    assert "had a plan of 12 trials" in said and "did not complete it, with 7 valid" in said
