"""A small study with a list of trials."""

import yaml

from experiments import load_study
from experiments.config.observers import ObserverChoice
from experiments.presentation.runner import run
from experiments.session.admission import Request
from support import write_config

CUEING = """
study: cueing
trial:
  list: cueing.csv
  phases:
    - {seconds: 0.5}
    - {seconds: 0.1, show: [{ring: {x_deg: cue_x, size_deg: 2}}]}
    - {until: answer, time_from: true, show: [{disc: {x_deg: target_x, size_deg: 1}}]}
  answers: {left: -1, right: 1}
  correct: answer == sign(target_x)
sessions:
  main: {repeats: 3}
background_cd_m2: 50
text: {instructions: "Which side is the disc on? Press {go_on} to start."}
analysis: {apart: [validity]}
"""
ROWS = "cue_x,target_x,validity\n-5,-5,valid\n5,5,valid\n5,5,valid\n-5,5,invalid\n5,-5,invalid\n"


def list_config(folder, changes=None, rows=ROWS):
    """Write the study, with dotted keys changed, beside its list."""
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / "source.yaml"
    source.write_text(CUEING, "utf-8")
    path = write_config(folder, source, changes or {})
    (path.parent / "cueing.csv").write_text(rows, "utf-8")
    return path


def phases(*shown):
    """Phases that show stimuli, each written in YAML, until the answer."""
    return [{"until": "answer", "show": [yaml.safe_load(text) for text in shown]}]


def sit(config, subject="1", observer="guessing", **options):
    """Have a simulated subject sit, and give the record."""
    choice = ObserverChoice.parse(observer)
    request = Request(subject, seed=4, observer=choice, no_display=True, **options)
    return run(load_study(config), request).record
