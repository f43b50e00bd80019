"""`psilab check` refuses a trial that cannot be played or recorded, and names the config's line."""

import pytest
from support import sit

from experiments.presentation import preflight

STUDY = """\
study: refused
data_dir: data
stimuli:
  level: [0.1, 0.5]
tracks:
  main: {rule: constant, stop: {trials: 4}}
sessions:
  one: {tracks: [main]}
background_cd_m2: 50
text: {instructions: "Press {go_on} to start."}
"""
LINE_AFTER_STUDY = len(STUDY.splitlines()) + 1
WRITTEN_TRIAL = """\
trial:
  phases:
    - seconds: 0.5
      show: [{gabor: {size_deg: 3, frequency_c_deg: 1, contrast: level}}]
"""
PYTHON_TASK = """\
from experiments.trials import Coding, Feedback, Phase, Question, Task, Trial


class Mine(Task):
    def trial(self, values, rng):
        keys = {{"f": 0, "j": 1}}
        phases = [Phase(0.5)]
        columns = {{}}
        more = {{}}
        asks = True

        def code(answers):
            return Coding(response=answers.get("answer"))

        {change}
        if asks:
            phases.append(Phase(until=Question(keys)))
        return Trial(phases, code, columns, **more)
"""


def write_python_task(lab, change):
    """Write a study whose task is sound but for one more line in its `trial`."""
    (lab / "mine.py").write_text(PYTHON_TASK.format(change=change))
    (lab / "study.yaml").write_text(STUDY + "task: mine.py:Mine\n")


def write_trial(lab, lines):
    """Write a study whose trial is in the config, and ends with these lines."""
    ending = "".join(f"  {line}\n" for line in lines)
    (lab / "study.yaml").write_text(STUDY + WRITTEN_TRIAL + ending)


def refusal(psilab):
    return " ".join(psilab("check", "study.yaml", status=1).err.split())


def test_the_studies_are_accepted_without_their_faults(psilab, lab):
    write_python_task(lab, "pass")
    psilab("check", "study.yaml")
    write_trial(lab, ["answers: {f: 0, j: 1}", "correct: answer == 1"])
    psilab("check", "study.yaml")


PYTHON_FAULTS = {
    "response out of range": (
        'keys["k"] = 2',
        "an answer is coded as the response 2; make it a whole number from 0 to 1, or raise "
        "`responses`",
    ),
    "no response": (
        "code = lambda answers: Coding(correct=True)",
        "an answer is coded as the response None; make it a whole number from 0 to 1",
    ),
    "no coding": ("code = lambda answers: 1", "a trial's `code` gives 1; make it give a Coding"),
    "no question": (
        "asks = False",
        "a trial asks nothing; give a phase `until=Question(...)`",
    ),
    "column among the first": (
        'columns["onset"] = 1',
        "every table has a column onset; give the trial's another name",
    ),
    "column among the last": (
        'columns["response_time"] = 1',
        "every table has a column response_time; give the trial's another name",
    ),
    "list in a column": (
        'columns["place"] = [1, 2]',
        "column place holds [1, 2]; make it a number or a text",
    ),
    "column of some trials": (
        'if values["level"] > 0.3: columns["strong"] = 1',
        "only some trials have the column strong; list it in the task's columns",
    ),
    "endless phase": (
        "phases.append(Phase())",
        "a phase never ends; give it seconds, or a question under `until`",
    ),
    "endless tone": (
        "phases.append(Phase(until=Question(keys), tone_hz=440))",
        "a tone needs a phase of known length; give it seconds or frames",
    ),
    "negative seconds": ("phases.append(Phase(-0.5))", "a phase cannot last -0.5"),
    "too many frames": ("phases.append(Phase(frames=2_000_000))", "a phase cannot last 2000000"),
    "no stimulus": (
        'phases.append(Phase(0.5, ["gabor"]))',
        "a phase shows 'gabor', which is not a Stimulus",
    ),
    "unknown key": ('keys["lfet"] = 0', "there is no key 'lfet'; did you mean left?"),
    "no keys or buttons": (
        "keys.clear()",
        "the question answer needs keys or buttons, each with an answer",
    ),
    "key with no answer": (
        'keys["k"] = None',
        "the question answer needs keys or buttons, each with an answer",
    ),
    "nothing but no_answer": (
        'phases.append(Phase(1, until=Question(name="seen", no_answer=0)))',
        "the question seen needs keys or buttons, each with an answer",
    ),
    "two questions of one name": (
        'phases.append(Phase(until=Question({"a": "sure", "b": "unsure"})))',
        "two questions are named answer; give one another `name`",
    ),
    "two questions in one phase": (
        'phases.append(Phase(until=Question(keys), listen=Question(keys, name="seen")))',
        "a phase takes one question; give until or listen",
    ),
    "question in feedback": (
        'more["feedback"] = Feedback([Phase(until=Question(keys, name="seen"))], [])',
        "feedback cannot ask a question",
    ),
    "marker too high": (
        "phases.append(Phase(0.5, marker=300))",
        "a phase's marker is 300; make it a whole number from 0 to 255",
    ),
    "negative first_seconds": (
        "phases.append(Phase(0.5, first_seconds=-3))",
        "a phase's first_seconds is -3; make it a number from 0",
    ),
    "part of a frame": (
        "phases.append(Phase(frames=2.5))",
        "a phase's frames is 2.5; make it a whole number from 0",
    ),
    "seconds and frames": (
        "phases.append(Phase(0.5, frames=3))",
        "a phase has both seconds and frames; give only one",
    ),
    "seconds as a text": ('phases.append(Phase("0.5"))', "a phase's length is the text '0.5'"),
    "negative pitch": ("phases.append(Phase(0.5, tone_hz=-440))", "a phase's tone_hz is -440"),
    "negative interval": ('more["interval_s"] = -1', "a trial's interval_s is -1"),
    "negative delay": ('more["feedback"] = Feedback([], [], -1)', "the feedback's delay_s is -1"),
    "column of the coding": ('columns["response"] = 1', "psilab writes a column response itself"),
    "column of devices": ('columns["event_log"] = 1', "psilab writes a column event_log itself"),
    "column of an answer": ('columns["answer"] = 1', "an answer would replace the column answer"),
    "column of a dimension": (
        'columns["level"] = 2 * values["level"]',
        "psilab gives the trial a value level, which would replace the trial's column of that name",
    ),
    "column of the trial's type": (
        'columns["trial_type"] = "congruent"',
        "psilab gives the trial a value trial_type",
    ),
    "question named after a column": (
        'phases.append(Phase(until=Question(keys, name="correct")))',
        "psilab writes a column correct itself",
    ),
    "question named after a dimension": (
        'phases.append(Phase(until=Question(keys, name="level")))',
        "an answer would replace the column level",
    ),
}


@pytest.mark.parametrize(("change", "message"), PYTHON_FAULTS.values(), ids=PYTHON_FAULTS)
def test_a_fault_of_a_python_task_is_refused_at_the_task(psilab, lab, change, message):
    write_python_task(lab, change)
    assert f"study.yaml:{LINE_AFTER_STUDY}: task: {message}" in refusal(psilab)


def test_a_question_given_by_its_name_is_refused(psilab, lab):
    write_python_task(lab, 'phases.append(Phase(until="answer"))')
    assert "`until` and `listen` take a Question, and not its name" in refusal(psilab)


def test_a_column_may_repeat_a_value_of_the_trial(psilab, lab):
    write_python_task(lab, 'columns["level"] = values["level"]')
    psilab("check", "study.yaml")


def test_a_session_that_has_begun_goes_on_with_a_fault_that_bars_a_new_one(
    psilab, lab, monkeypatch
):
    write_python_task(lab, "columns.update(level=9, response=9); phases += [Phase(1, marker=300)]")
    with monkeypatch.context() as unchecked:
        unchecked.setattr(preflight, "require_trials_as_meant", lambda *_: None)
        unchecked.setattr(preflight, "require_free_column_names", lambda *_: None)
        sit(psilab, "study.yaml", 1, "weibull:threshold=0.3,slope=2", "--stop-after", 2)
    sit(psilab, "study.yaml", 1, "weibull:threshold=0.3,slope=2")
    assert "marker is 300" in refusal(psilab)


WRITTEN_FAULTS = {
    "constant response": (
        ["answers: {f: 0, j: 1}", "response: answer < 2"],
        "the response is the same whatever the answer; make it depend on that",
    ),
    "no correct answer": (
        ["answers: {f: 0.1, j: 0.6}", "correct: answer == level"],
        "no answer is correct on 1 of 2 kinds of trial, such as where track=main, level=0.5",
    ),
    "overlapping buttons": (
        ["buttons: {seen: {x_deg: -1}, unseen: {x_deg: 1}}", 'correct: answer == "seen"'],
        "the buttons seen and unseen overlap; move one",
    ),
}


@pytest.mark.parametrize(("lines", "message"), WRITTEN_FAULTS.values(), ids=WRITTEN_FAULTS)
def test_a_fault_of_a_written_trial_is_refused_at_the_trial(psilab, lab, lines, message):
    write_trial(lab, lines)
    assert f"study.yaml:{LINE_AFTER_STUDY}: trial: {message}" in refusal(psilab)
