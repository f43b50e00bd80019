"""The shipped study of isoluminance, from its pixels to its second session's colour."""

import numpy as np
import pytest
from support import write_config, write_monitor
from support.display import Rig

from experiments import load_study
from experiments.interface import analyze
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


BALANCE = "normal:x=green,mu=0.3,sigma=0.03,lapse=0.01"
MOTION = "weibull:x=contrast,threshold=0.04,slope=2.5,guess=0.5,lapse=0.01"


def sit(psilab, config, observer, *options, status=0):
    arguments = "--subject", "1", "--seed", "1", "--no-display", "--observer", observer, *options
    ran = psilab("run", config, *arguments, status=status)
    return " ".join((ran.out + ran.err).split())


def test_the_report_states_and_draws_each_tracks_own_model(lab, psilab):
    config = write_config(lab, "isoluminance", {})
    sit(psilab, config, BALANCE)
    other = write_monitor(lab, readings=[[n, 1 + 120 * (n / 255) ** 2] for n in range(0, 256, 15)])
    assert "measured on another display" in sit(psilab, config, MOTION, "--monitor", other)
    results = analyze(config, data_set="simulated")
    findings = " ".join(results.findings)
    assert "measured on another display" in findings
    assert "No subject had" not in findings
    assert "no model" not in findings
    assert "about 80% of answers are correct" in findings  # 0.5 + (0.5 − 0.03) × (1 − 1/e)
    assert "staircase" not in results.methods
    for said in ("Φ((x − mu) / sigma)", "uniform from 0.08 to 0.6", "fixed at 0.5", "4,620 grid"):
        assert said in results.methods
    balance, motion = results.plot_curves()
    mu, threshold = results.estimates["estimate"]
    assert np.interp(mu, *balance.lines[-1].get_data()) == pytest.approx(0.5, abs=0.05)
    assert np.interp(threshold, *motion.lines[-1].get_data()) == pytest.approx(0.8, abs=0.05)
    assert motion.get_ylabel() == "Proportion correct"


def test_thresholds_of_different_dimensions_are_not_compared(lab, psilab):
    changes = {
        "tracks.minimum_motion.targets": ["threshold"],
        "tracks.minimum_motion.models": {"rise": {"function": "weibull", "inputs": {"x": "green"}}},
        "sessions.motion.values": {"green": 0.3},
        "parameters.mu": None,
        "parameters.sigma": None,
    }
    config = write_config(lab, "isoluminance", changes)
    sit(psilab, config, BALANCE)
    assert "another display" not in sit(psilab, config, MOTION)
    results = analyze(config, data_set="simulated")
    assert list(results.estimates["name"]) == ["threshold_green", "threshold_contrast"]
    assert results.differences.empty


def test_a_guessers_estimate_sets_no_colour_however_narrow_it_is(lab, psilab):
    wanted = {"estimate": "mu", "session": "balance"}
    config = write_config(lab, "isoluminance", {"sessions.motion.values.green": wanted})
    sit(psilab, config, "normal:x=green,mu=0.3,sigma=0.03,lapse=0.45")
    assert "easy trials were correct" in sit(psilab, config, MOTION, status=1)
