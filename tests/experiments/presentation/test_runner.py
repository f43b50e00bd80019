"""Real sessions, on a display whose clock the test controls."""

import numpy as np
import pandas as pd
import pytest
from support import (
    CONFIGS,
    GAMMA_READINGS,
    SIMULATED,
    SMALL_SPEED,
    events,
    write_config,
    write_monitor,
)
from support.designs import GRIDS
from support.display import Rig, is_stimulus
from support.plain import PlainComparison

from engine import Track
from experiments import UserError, load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.writer import Writer
from stimuli.errors import WindowClosedError


def sit(lab, rig, changes=(), monitor=(), **request):
    study = load_study(write_config(lab, "speed", SMALL_SPEED, dict(changes)))
    monitor = str(write_monitor(lab, **dict(monitor)))
    return run(study, Request("1", monitor=monitor, seed=1, **request), rig)


@pytest.mark.parametrize("rate", [60, 72, 144])
def test_drift_and_duration_follow_the_refresh_rate(lab, rate):
    rig = Rig(refresh_hz=rate)
    record = sit(lab, rig, monitor={"refresh_rate_hz": rate}, stop_after=1).record
    (trial,) = record.trials()
    shown = [scene.items[:2] for _, scene in rig.flips if is_stimulus(scene)]
    assert (len(shown), len(trial.flip_times), trial.fields["duration"]) == (rate, rate + 1, 1)
    sign = {"left": -1, "right": 1}
    for gabors, speed, side in zip(zip(*shown, strict=True), ("s1", "s2"), (1, -1), strict=True):
        drift = np.diff(np.unwrap([gabor.phase for gabor in gabors], period=1)) * rate / 1.5
        assert drift == pytest.approx(sign[trial.fields["direction"]] * trial.fields[speed])
        assert gabors[0].aperture.x_deg == 6 * side * sign[trial.fields["reference_side"]]


def test_only_a_fresh_press_inside_the_window_counts(lab):
    presses = {
        1: [(-0.2, "right"), (0.5, "right"), (1.2, "x"), (1.5, "left"), (1.6, "right")],
        2: [(6.1, "right")],
        3: [(5.9, "right")],
    }
    sit(lab, Rig(presses.get), {"feedback": "never"}, stop_after=3)
    table = events(lab)
    assert table.key.fillna("").tolist() == ["left", "", "right"]
    assert table.response_time.tolist() == pytest.approx([1.5, np.nan, 5.9], nan_ok=True)
    assert table.valid.tolist() == [1, 0, 1]
    assert (table.early_press[0], table.late_press[1]) == pytest.approx((0.5, 6.1))
    answered = table.dropna(subset="key")
    assert (answered.response == (answered.key != answered.reference_side)).all()
    assert np.diff(table.onset)[0] == pytest.approx(1.5 + 0.75, abs=0.02)


def test_a_dropped_frame_is_kept_feeds_no_posterior_and_is_replaced(lab):
    sit(lab, Rig(drop={6}))
    table = events(lab)
    assert (len(table), table.analysed.sum()) == (23, 20)
    assert table.loc[5, ["valid", "dropped_frames", "analysed"]].tolist() == [0, 1, 0]
    grids = {
        name: np.linspace(*GRIDS[name][[0, -1]], SMALL_SPEED[f"parameters.{name}.steps"])
        for name in GRIDS
    }
    for _, rows in table[table.trial_type == "main"].groupby("track"):
        plain = PlainComparison([1], [1], grids)
        for row in rows.itertuples():
            if row.valid:
                plain.tell(row.s1, row.s2, row.response)
            assert [row.p_constant, row.p_weber, row.p_generalized] == pytest.approx(
                plain.probabilities()
            )


def test_a_run_of_dropped_frames_pauses_for_the_technician(lab, capsys):
    class Unattended(Rig):
        def presses(self, until):
            self.idle_keys = ["escape"] if self.time > 200 else ["space"]
            return super().presses(until)

    outcome = sit(lab, Unattended(drop={4, 5, 6}))
    assert "PAUSED" in capsys.readouterr().err
    assert (len(outcome.record.rows), outcome.stopped_by) == (6, "Escape")


def test_a_pilot_goes_on_regardless_and_says_so(lab):
    outcome = sit(
        lab, Rig(synced=False, drop={3}), monitor={"readings": []}, pilot=True, stop_after=4
    )
    (sitting,) = outcome.record.sittings
    assert (outcome.data_set.root.name, sitting.paced_by) == ("speed-pilot", "clock")
    assert len(sitting.problems_accepted) == 2
    assert events(lab).valid.all()
    assert events(lab).dropped_frames.astype(bool).tolist() == [False, False, True, False]


def test_nothing_but_drawing_happens_during_a_stimulus(lab, monkeypatch):
    rig, calls = Rig(), []

    def spying(original):
        return lambda *arguments: calls.append(rig.frame) or original(*arguments)

    for owner, name in ((Track, "choose"), (Track, "tell"), (Writer, "_commit")):
        monkeypatch.setattr(owner, name, spying(getattr(owner, name)))
    sit(lab, rig)
    assert len(calls) > 60
    assert set(calls) == {0}
    assert not rig.collected


@pytest.mark.parametrize(
    ("rig", "changes", "monitor", "message"),
    [
        ({"synced": False}, {}, {}, "no vertical sync"),
        ({"refresh_hz": 75}, {}, {}, "is 75 Hz, but the monitor file says 60"),
        ({"size_px": (1920, 1080)}, {}, {}, "1920×1080, but the monitor file says 1280×720"),
        ({}, {"sessions.algorithm.refresh_rate_hz": 72}, {}, "demands a refresh rate of 72"),
        ({}, {}, {"readings": []}, "no luminance calibration"),
        ({}, {"gabors.eccentricity_deg": 25}, {}, "off the screen"),
        ({}, {"gabors.frequency_c_deg": 3.4}, {}, "0.51 cycles per frame"),
        ({}, {}, {"distance_cm": 12}, "too fine for the pixels"),
        ({}, {"background_cd_m2": 300}, {}, "reaches 0.5 to 220"),
        ({}, {"background_cd_m2": 150}, {}, "contrast can be 0 to 0.466"),
        ({}, {}, {"verification": [{"asked_cd_m2": 50, "measured_cd_m2": 70}]}, "failed its verif"),
    ],
)
def test_a_real_session_is_refused(lab, rig, changes, monitor, message):
    with pytest.raises(UserError, match=message):
        sit(lab, Rig(**rig), changes, monitor)
    assert not list(lab.glob("data/speed/sourcedata/sub-*"))


def test_a_session_keeps_its_refresh_rate_but_may_be_recalibrated(lab):
    sit(lab, Rig(), stop_after=1)
    with pytest.raises(UserError, match="this session began at 60 Hz"):
        sit(lab, Rig(refresh_hz=120), monitor={"refresh_rate_hz": 120})
    dimmer = [[level, 0.9 * value] for level, value in GAMMA_READINGS]
    assert len(sit(lab, Rig(), monitor={"readings": dimmer}).record.sittings) == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, WindowClosedError, ZeroDivisionError, None])
def test_an_interrupted_session_equals_an_unbroken_one(lab, error):
    def interrupt():
        if error and rig.stimuli == 8:
            raise error

    rig = Rig(lambda n: [(0.5, "escape"), (1.5, "y")] if n == 8 else [(1.3, "left")])
    rig.during_stimulus = interrupt
    if error is ZeroDivisionError:
        with pytest.raises(ZeroDivisionError):
            sit(lab, rig)
    else:
        assert sit(lab, rig).stopped_by
    assert len(events(lab)) == 7
    sit(lab, Rig())
    sit(lab / "whole", Rig())
    broken, whole = (
        events(folder).drop(columns=["onset", "sitting"]) for folder in (lab, lab / "whole")
    )
    pd.testing.assert_frame_equal(broken, whole)
    assert events(lab).onset.is_monotonic_increasing


def test_escape_can_be_taken_back(lab):
    rig = Rig(lambda n: [(1.1, "escape"), (1.5, "n"), (2, "right")])
    assert sit(lab, rig, stop_after=2).stopped_by is None
    assert events(lab).key.tolist() == ["right", "right"]
    assert events(lab).response_time.isna().all()


def test_an_answer_key_never_confirms_a_stop(lab):
    rig = Rig(lambda n: [(1.1, "escape"), (1.3, "y"), (1.5, "n"), (2, "y")])
    assert sit(lab, rig, {"keys.left": "y"}, stop_after=1).stopped_by is None


def test_breaks_come_as_configured(lab):
    sit(lab, Rig(), {"breaks": {"every_trials": 8, "at_least_s": 30}})
    assert np.flatnonzero(np.diff(events(lab).onset) > 30).tolist() == [9, 17]


def test_a_response_that_no_model_allows_is_on_record(lab, capsys):
    changes = {"parameters.lapse": 0, "parameters.beta": 0.001, "parameters.gamma": 0.001}
    sit(lab, Rig(), changes)
    assert "no model allows response" in capsys.readouterr().err
    assert events(lab).analysed.sum() == 20


def test_going_on_is_refused_under_a_changed_design(psilab, lab):
    def attempt(changes, *options, status):
        config = write_config(lab, "speed", SMALL_SPEED, changes)
        return psilab("run", config, "--subject", "1", *SIMULATED, *options, status=status).err

    attempt({}, "--stop-after", 3, "--seed", 4, status=0)
    refusal = attempt({"gabors.contrast": 0.5, "stimuli.s1.steps": 9}, status=1)
    assert "gabors.contrast (was 0.9, now 0.5)" in refusal
    assert "stimuli.s1.steps" in refusal
    assert "--seed 4" in attempt({}, "--seed", 5, status=1)
    attempt({"tracks.psi_2.stop.trials": 5, "simulation.success_rate": 0.9}, status=0)
    assert "never overwritten" in attempt({}, "--session", "algorithm", status=1)


def test_the_whole_study_runs_with_a_simulated_observer(psilab, lab):
    for _ in range(2):
        psilab(
            "run",
            CONFIGS / "speed.yaml",
            "--subject",
            "007",
            "--data",
            "data",
            "--seed",
            1,
            *SIMULATED,
        )
    table = pd.concat([events(lab, "007", session) for session in ("algorithm", "psi")])
    main = table[table.trial_type == "main"]
    assert (len(table), main.groupby("track").size().tolist()) == (2335, [750] + [150] * 5 + [750])
    assert main[main.track == "adaptive"].p_generalized.iloc[-1] > 0.99
    assert main.p_weber.notna().all()
    cells = pd.crosstab(main.reference_side, main.direction).to_numpy() / len(main)
    assert cells == pytest.approx(np.full((2, 2), 0.25), abs=0.03)
    assert (main.track[:750] == "adaptive").mean() == pytest.approx(0.5, abs=0.06)


def test_any_gabor_property_can_be_a_dimension_and_particles_go_on_exactly(lab):
    changes = {"tracks.adaptive.stop.trials": 14, "sessions.main.practice_trials": 0}
    changes |= {
        f"models.{name}.particles": 300 for name in ("no_effect", "noise", "noise_and_bias")
    }
    tables = []
    for folder, stops in ((lab / "whole", [None]), (lab / "broken", [9, None])):
        config = write_config(folder, "speed_contrast", changes)
        (config.parent / "speed_contrast.py").write_bytes(
            (CONFIGS / "speed_contrast.py").read_bytes()
        )
        monitor = str(write_monitor(lab))
        for stop in stops:
            run(
                load_study(config),
                Request("1", monitor=monitor, seed=2, stop_after=stop),
                rig := Rig(),
            )
        tables.append(events(folder).drop(columns=["onset", "sitting"]))
    pd.testing.assert_frame_equal(*tables)
    last = next(scene for _, scene in reversed(rig.flips) if is_stimulus(scene))
    assert [gabor.contrast for gabor in last.items[:2]] == tables[0][["c1", "c2"]].iloc[-1].tolist()
