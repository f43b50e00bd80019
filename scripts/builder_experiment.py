"""Writes the manual's Builder recipe as an experiment, and has Builder compile it to a script.

PSYCHOPYS_PYTHON scripts/builder_experiment.py LINES

LINES are those that add_to_psychopy.py printed. The files go in the working folder, with the
manual's own.yaml. check_install.py runs the script.
"""

import re
import sys
from pathlib import Path

from psychopy.experiment import Experiment
from psychopy.experiment.components.code import CodeComponent
from psychopy.experiment.components.grating import GratingComponent
from psychopy.experiment.components.keyboard import KeyboardComponent
from psychopy.experiment.loops import TrialHandler

manual = (Path(__file__).resolve().parents[1] / "docs/how-to/extending.md").read_text("utf-8")
config = re.search(r'title="configs/own.yaml"\n(.*?)```', manual, re.DOTALL)[1]
Path("configs").mkdir()
Path("configs", "own.yaml").write_text(config, "utf-8")
recipe = re.search(r"```text\n(# Begin Experiment\n.*?)```", manual, re.DOTALL)[1]
_, *parts = re.split(r"^# (Begin Experiment|Begin Routine|End Routine)\n", recipe, flags=re.M)
tabs = dict(zip(parts[::2], parts[1::2], strict=True))
tabs["Begin Experiment"] = f"{sys.argv[1]}\n{tabs['Begin Experiment']}"
tabs["End Routine"] += "thisExp.addData('shown', grating.contrast)\n"

experiment = Experiment()
settings = {
    "Show info dlg": False,
    "Experiment info": "{'participant': '007'}",
    "Data filename": "'builder'",
    "Full-screen window": True,
}
for name, value in settings.items():
    experiment.settings.params[name].val = value
routine = experiment.addRoutine("trial")
code = CodeComponent(experiment, "trial", name="code")
for tab, text in tabs.items():
    code.params[tab].val = text
grating = GratingComponent(experiment, "trial", name="grating", stopVal="")
grating.params["contrast"].val = "contrast"
grating.params["contrast"].updates = "set every repeat"
keys = KeyboardComponent(
    experiment,
    "trial",
    name="key_resp",
    allowedKeys="'left','right'",
    storeCorrect=True,
    correctAns="left",
)
for component in (code, grating, keys):
    routine.addComponent(component)
experiment.flow.addRoutine(routine, 0)
experiment.flow.addLoop(TrialHandler(experiment, "trials", nReps=1000), 0, 1)
experiment.saveToXML("builder.psyexp")
Path("builder.py").write_text(str(experiment.writeScript("builder.py")), "utf-8")
