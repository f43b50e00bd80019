"""Gaze as BIDS files, from a stand-in whose every sample is known."""

import json

import numpy as np
import pandas as pd
import pytest
from support import SMALL_SPEED, write_config, write_monitor
from support.display import BeatingRig

from experiments import load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.bids import update_tables

TRACKER = """
from stimuli.devices import Device, Event


class Tracker(Device):
    def open(self, bench):
        self.now, self.count = bench.now, round(100 * bench.now())

    def on_trial(self, number):
        self.eye = "right" if number == 3 else "left"

    def poll(self):
        if eye := self.__dict__.pop("eye", None):
            yield Event(self.count / 100, "tracked eye", eye)
        while self.count / 100 < self.now():
            place = [self.count, 0] if self.count % 50 else None
            yield Event(self.count / 100, "gaze", place, sample=True)
            self.count += 1
"""


def test_gaps_are_filled_eyes_are_apart_and_nothing_is_deleted(lab):
    changes = {"devices": ["tracker.py:Tracker"], "timing.inter_trial_s": 3}
    config = write_config(lab, "speed", SMALL_SPEED, changes)
    (config.parent / "tracker.py").write_text(TRACKER)
    request = Request("1", monitor=str(write_monitor(lab)), stop_after=3)
    outcome = run(load_study(config), request, BeatingRig())
    root = outcome.data_set.root
    sidecars = sorted(root.glob("sub-1/*/beh/*_physio.json"))
    described = [json.loads(path.read_text()) for path in sidecars]
    assert [one["RecordedEye"] for one in described] == ["left", "right"]
    assert described[0]["SamplingFrequency"] == 100
    table = pd.read_csv(sidecars[0].with_suffix(".tsv.gz"), sep="\t", names=described[0]["Columns"])
    # The stand-in's x counts its samples, so a row's number must tell its time, across gaps too.
    assert np.diff(table.timestamp) == pytest.approx(0.01, abs=1e-5)
    assert (table.x_coordinate - table.index).dropna().nunique() == 1
    assert table.x_coordinate.isna().rolling(50).sum().max() == 50

    sidecars[0].write_text(json.dumps(described[0] | {"Manufacturer": "Ours"}))
    update_tables(outcome.data_set)
    assert json.loads(sidecars[0].read_text())["Manufacturer"] == "Ours"
    outcome.record.path.unlink()
    update_tables(outcome.data_set)
    assert not (root / "sub-1").exists()
    assert len(list(root.glob("sourcedata/superseded/*_physio.*"))) == 4
