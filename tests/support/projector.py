"""Shows frames in the real window, one for each line of standard input."""

import json
import sys
from pathlib import Path

import numpy as np

from experiments import load_study
from experiments.config.lab_files import file_of, find_class
from experiments.monitors.monitor import read_monitor
from experiments.presentation.appearance import Appearance
from experiments.presentation.frames import prepare
from experiments.storage.record import Record
from experiments.tasks.opl import layout
from experiments.trials import Phase
from stimuli.library import BUILT_IN, Stimulus
from stimuli.windowing import open_window


def stimulus(kind, parameters):
    sources = {file: (study.folder / file).read_text() for file in filter(None, [file_of(kind)])}
    return find_class(kind, sources, BUILT_IN, Stimulus)(**parameters)


study, monitor = load_study(sys.argv[1]), read_monitor(Path(sys.argv[2]))
window = open_window(0)
appearance = Appearance(study.config, study.folder, monitor.geometry(), monitor.curve())
print(json.dumps(window.prepare(appearance.screen, appearance.curve)), flush=True)
for request in map(json.loads, sys.stdin):
    rate = request.get("rate", 60)
    if "record" in request:
        trial = list(Record.read(request["record"]).trials())[request["trial"]]
        phase = layout.dots_then(study.config, trial.positions, None)[0]
    elif "values" in request:
        phase = study.task.trial(request["values"], np.random.default_rng(request["seed"])).phases[
            0
        ]
    else:
        phase = Phase(1, [stimulus(*entry) for entry in request["stimuli"]], fixation=False)
    (prepared,), first = prepare(
        [phase], appearance, appearance.canvas(rate, window.window), rate, 0
    )
    window.load(first)
    window.flip([prepared.next_scene() for _ in range(request.get("frame", 0) + 1)][-1])
    window.presses(0)
    print(flush=True)
