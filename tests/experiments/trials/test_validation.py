"""`psilab check` refuses a trial that cannot be played or recorded, and names the config's line."""

import pytest

STUDY = """\
study: refused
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
from experiments.trials import Coding, Phase, Question, Task, Trial


class Mine(Task):
    def trial(self, values, rng):
        keys = {{"f": 0, "j": 1}}
        phases = [Phase(0.5)]
        columns = {{}}
        asks = True

        def code(answers):
            return Coding(response=answers.get("answer"))

        {change}
        if asks:
            phases.append(Phase(until=Question(keys)))
        return Trial(phases, code, columns)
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
        "a phase never ends; give it seconds",
    ),
    "negative seconds": ("phases.append(Phase(-0.5))", "a phase cannot last -0.5"),
    "too many frames": ("phases.append(Phase(frames=2_000_000))", "a phase cannot last 2000000"),
    "no stimulus": (
        'phases.append(Phase(0.5, ["gabor"]))',
        "a phase shows 'gabor', which is no Stimulus",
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
}


@pytest.mark.parametrize(("change", "message"), PYTHON_FAULTS.values(), ids=PYTHON_FAULTS)
def test_a_fault_of_a_python_task_is_refused_at_the_task(psilab, lab, change, message):
    write_python_task(lab, change)
    assert f"study.yaml:{LINE_AFTER_STUDY}: task: {message}" in refusal(psilab)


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
