"""Shows frames of a session in the real window, one for each line of standard input."""

import json
import sys
from pathlib import Path

from experiments import load_study
from experiments.monitors.monitor import read_monitor
from experiments.running.look import Look
from experiments.running.session import Plan
from experiments.storage.record import Record
from experiments.tasks.opl.layout import dot_frames
from experiments.tasks.speed.session import SpeedSession
from stimuli.screens import open_window

study, monitor = load_study(sys.argv[1]), read_monitor(Path(sys.argv[2]))
window = open_window(0)
look = Look(study, monitor.geometry(), monitor.curve())
print(json.dumps(window.prepare(look.screen, look.curve)), flush=True)
if study.config.task == "speed":
    session = SpeedSession(Plan(study, "algorithm"))
for request in map(json.loads, sys.stdin):
    if "record" in request:
        trial = list(Record.read(Path(request["record"])).trials())[request["trial"]]
        frames = dot_frames(study.config, look, trial.positions, 60)
    else:
        frames = session.frames(look, request["stimulus"], request["layout"], request["rate"])
    window.flip(frames[request["frame"]])
    window.presses(0)
    print(flush=True)
