"""The shipped study of isoluminance, from its pixels to its second session's colour."""

import numpy as np
import pytest
from support import write_config
from support.display import Rig

from experiments import load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.rehearsal import rehearse
from stimuli.display.base import Press
from stimuli.display.render import gun_levels
from stimuli.display.scene import Scene, Wave
from stimuli.geometry import Screen

STRIP = Screen((64, 16), (2, 0.5), 57.3)  # the middle two cycles of the gratings
CYCLE = 15  # frames, at 4 Hz


class MotionEnergyRig(Rig):
    """Its simulated subject sees only luminance, and answers by the stronger direction."""

    def __init__(self, weights):
        super().__init__(lambda number: [], size_px=(1920, 1080))
        self.weights = np.array(weights)
        self.seen = []
        self.contrasts = []

    def prepare(self, screen, curve):
        self.curve = curve
        return []

    def flip(self, scene):
        time = super().flip(scene)
        if CYCLE < self.frame <= 2 * CYCLE:
            waves = tuple(item for item in scene.items if isinstance(item, Wave))
            levels = gun_levels(Scene(scene.background, waves), STRIP, self.curve)
            light = 0.5 + 199.5 * (levels / 255) ** 2.2  # the example monitor's
            self.seen.append(light.mean(axis=0) @ self.weights)
        if self.frame == 2 * CYCLE:
            spectrum = np.abs(np.fft.fft2(self.seen[-CYCLE:]))
            rightward, leftward = spectrum[-1, 2], spectrum[1, 2]
            self.contrasts.append(2 * max(rightward, leftward) / spectrum[0, 0])
            self.queue.append(Press(time + 0.6, "right" if rightward > leftward else "left"))
        return time


@pytest.mark.parametrize("weights", [(0.17, 0.76, 0.07), (0.27, 0.66, 0.07)])
def test_motion_reverses_at_the_subjects_own_balance_which_the_next_session_shows(lab, weights):
    changes = {"tracks.minimum_motion.stop.trials": 20, "tracks.direction.stop.trials": 4}
    study = load_study(write_config(lab, "isoluminance", changes))
    balance = weights[0] / weights[1]
    first = run(study, Request("1", pilot=True), MotionEnergyRig(weights)).record
    for row in first.rows:
        assert row["response"] == (row["green"] > balance)
        assert row.get("correct") == (None if row.trial_type == "main" else 1)
    rig = MotionEnergyRig(weights)
    second = run(study, Request("1", pilot=True), rig).record
    assert [row["green"] for row in second.rows] == pytest.approx([balance] * 4, abs=0.01)
    # What is left of luminance, for this subject, is under 1% of the red gun's contrast.
    assert (rig.contrasts < 0.01 * np.array([row["contrast"] for row in second.rows])).all()


def test_a_rehearsal_recovers_each_balance_and_threshold(lab):
    data_set = rehearse(load_study(write_config(lab, "isoluminance", {})), lab, 4, cores=1)
    balances = []
    for subject in data_set.subjects():
        first, second = data_set.records(subject)[0]
        (found,) = first.header.track_results.values()
        balances.append(first.header.observer.at(first.rows[0])["mu"])
        assert found["mu"] == pytest.approx(balances[-1], abs=0.03)
        assert {row["green"] for row in second.rows} == {found["mu"]}
        (found,) = second.header.track_results.values()
        threshold = second.header.observer.at(second.rows[0])["threshold"]
        assert found["threshold"] == pytest.approx(threshold, rel=0.4)
    assert np.ptp(balances) > 0.08
