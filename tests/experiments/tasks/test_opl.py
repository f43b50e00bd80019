import numpy as np
import pytest
from scipy import stats
from support import CONFIGS, SMALL_OPL, events, write_config, write_monitor
from support.display import Rig, is_stimulus

from experiments import UserError, load_study
from experiments.config.observers import ObserverChoice
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.record import Record
from experiments.tasks.opl.simulation import OplSettings, simulate_observer

CENTRES = {"right": (10, 0), "up": (0, 10), "left": (-10, 0), "down": (0, -10)}
ANGLES = {"right": 0, "up": np.pi / 2, "left": np.pi, "down": -np.pi / 2}
IDEAL = ("--observer", "ideal", "--no-display")


def sit(lab, rig, changes=(), monitor=(), **request):
    study = load_study(write_config(lab, "opl", SMALL_OPL, dict(changes)))
    monitor = str(write_monitor(lab, **dict(monitor)))
    return run(study, Request("1", monitor=monitor, seed=1, **request), rig)


def says_faster(**options):
    return Rig(lambda number: [(0.6, "j")], **options)


@pytest.mark.parametrize(("rate", "hold"), [(60, 1), (120, 2)])
def test_the_positions_stored_are_those_drawn(lab, rate, hold):
    rig = says_faster(refresh_hz=rate)
    trial = next(sit(lab, rig, monitor={"refresh_rate_hz": rate}, stop_after=1).record.trials())
    drawn = [scene.items[0].centres_px for _, scene in rig.flips if is_stimulus(scene)]
    assert len(drawn) == 4 * 12 * hold
    x, y = np.moveaxis(np.sin(np.radians(trial.positions)), -1, 0)
    expected = 1280 / 53 * 57 * np.stack([x, y], -1) / np.sqrt(1 - x**2 - y**2)[..., None]
    for flip in range(12 * hold):
        assert drawn[flip] == pytest.approx(expected[:, flip // hold].reshape(-1, 2))
    visible = [
        (start, end)
        for (start, shown), (end, _) in zip(rig.pointer_log, rig.pointer_log[1:], strict=False)
        if shown
    ]
    moving = [time for time, scene in rig.flips if is_stimulus(scene)]
    assert len(visible) == 5
    assert not any(start <= time <= end for time in moving for start, end in visible)


def test_blocks_are_as_the_paper_describes(psilab, lab):
    config = write_config(lab, "opl", SMALL_OPL, {"sessions.dots10.blocks": 120})
    record = Record.read(
        psilab("run", config, "--subject", "1", *IDEAL, "--seed", 0, "--json").json["record"]
    )
    speeds, turns = {"slower": [], "standard": [], "faster": []}, []
    for trial in record.trials():
        row = trial.fields
        if row["trial_type"] == "main":
            directions = dict(zip(CENTRES, row["directions"].split(","), strict=True))
            assert sorted(directions.values()) == sorted(ANGLES)
            assert directions[row["target_place"]] == row["target_direction"]
            for (place, direction), dots in zip(directions.items(), trial.positions, strict=True):
                assert np.linalg.norm(dots[0] - CENTRES[place], axis=1).max() <= 2.5
                steps = (np.diff(dots, axis=0) @ [1, 1j]).ravel()
                speeds[row["target_speed"] if place == row["target_place"] else "standard"] += [
                    *abs(steps) * 60
                ]
                turns += [*np.angle(steps * np.exp(-1j * ANGLES[direction]))]
    for values, mean in zip(speeds.values(), (3.2, 4, 4.8), strict=True):
        assert stats.kstest(values, stats.norm(mean, 0.5).cdf).pvalue > 0.001
    assert stats.kstest(turns, stats.norm(0, 0.8).cdf).pvalue > 0.001
    table = events(lab)
    assert (table.groupby("block").target_direction.nunique() == 1).all()
    for column in ("target_place", "target_speed", "directions"):
        assert stats.chisquare(table[column].value_counts()).pvalue > 0.001
    assert table[table.trial_type == "direction"].buttons.nunique() > 20
    assert table.correct.all()


def test_a_spoilt_or_cut_block_is_kept_left_out_and_replaced(lab):
    def script(number):
        return [(0.3, "escape"), (0.5, "y")] if number == 9 else [(0.6, "j")]

    sit(lab, Rig(script, drop={2}))
    sit(lab, says_faster())
    table = events(lab)
    assert table.block.tolist() == [1] * 2 + [2] * 5 + [3] * 2 + [*np.repeat([4, 5, 1, 3], 5)]
    assert table.analysed.tolist() == [0] * 2 + [1] * 5 + [0] * 2 + [1] * 20
    assert table.valid.tolist().count(0) == 1


def test_a_run_of_spoilt_blocks_pauses_though_most_trials_are_good(lab, capsys):
    sit(lab, says_faster(drop={3, 6, 9}))
    assert capsys.readouterr().err.count("PAUSED") == 1


def test_a_last_block_cut_short_comes_back_with_new_dots(lab):
    record = sit(lab, says_faster(drop={2}), {"sessions.dots10.blocks": 1}).record
    first, _, again, *_ = record.trials()
    assert not np.allclose(first.positions, again.positions)


def test_a_session_in_two_sittings_has_the_dots_and_answers_of_an_unbroken_one(psilab, lab):
    config = write_config(lab, "opl", SMALL_OPL, {"sessions.dots10.blocks": 45})
    command = ("run", config, "--no-display", "--seed", 1, "--json", "--subject", "1")
    command += ("--observer", "noisy-memory:noise=2,efficiency=0.002")
    unbroken = psilab(*command, "--data", "unbroken").json["record"]
    psilab(*command, "--stop-after", 50)
    resumed = psilab(*command).json["record"]
    trials = [list(Record.read(path).trials()) for path in (unbroken, resumed)]
    assert trials[1][-1].fields["sitting"] == 2
    for one, other in zip(*trials, strict=True):
        assert one.fields["answer"] == other.fields["answer"]
        assert np.array_equal(one.positions, other.positions)
    assert len({trial.positions.sum() for trial in trials[0] if trial.positions.size}) == 45 * 4


@pytest.mark.parametrize(
    ("monitor", "message"),
    [
        ({"refresh_rate_hz": 144}, "not a whole multiple"),
        ({"distance_cm": 67}, r"seat the subject at 61\.\d cm"),
    ],
)
def test_an_unfit_display_is_refused(psilab, lab, monitor, message):
    with pytest.raises(UserError, match=message):
        sit(lab, Rig(), monitor=monitor)
    assert (
        "only a pilot"
        in psilab("check", CONFIGS / "opl.yaml", "--monitor", "monitor.yaml", status=1).err
    )


def test_the_learning_sessions_take_the_subjects_threshold(psilab, lab):
    config = write_config(lab, "opl", {"sessions.dots10.blocks": 1})
    command = ("run", config, "--subject", "1", "--no-display", "--seed", 1, "--observer")
    assert "no threshold yet" in psilab(*command, "ideal", "--session", "dots10", status=1).err
    found = psilab(*command, "curve:threshold=0.83,slope=3,lapse=0.01", "--json").json["result"][
        "noise"
    ]
    assert found["threshold_95"][0] < 0.83 < found["threshold_95"][1]
    psilab(*command, "partial-memory:fm=0.5")
    assert events(lab, session="dots10").direction_sd.to_numpy() == pytest.approx(
        found["threshold"]
    )


@pytest.mark.parametrize(
    ("trials", "threshold", "why"), [(4, 1, "too wide"), (150, 0.01, "limit of its range")]
)
def test_an_unreliable_threshold_stops_them(psilab, lab, trials, threshold, why):
    config = write_config(lab, "opl", {"tracks.noise.stop.trials": trials})
    command = ("run", config, "--subject", "1", "--no-display", "--seed", 1, "--observer")
    psilab(*command, f"curve:threshold={threshold},slope=3,lapse=0")
    assert why in psilab(*command, "ideal", status=1).err


def test_analysis_of_a_simulated_ideal_learner(psilab, lab):
    contrast = 0.5 / 4 / np.sqrt(44)  # d′ = 1
    sessions = {"few": {"dots": 4, "blocks": 500}, "short": {"dots": 8, "blocks": 3}}
    config = write_config(
        lab, "opl", SMALL_OPL, {"sessions": sessions, "dots.speed_contrast": float(contrast)}
    )
    for _ in sessions:
        psilab("run", config, "--subject", "1", *IDEAL, "--seed", 1)
    few, short = psilab("analyze", config, "--json", "--out", "out").json["data_sets"][0][
        "sessions"
    ]
    assert few["proportion_correct"] == pytest.approx([0.694, 0.841, 0.841, 0.841], abs=0.06)
    assert few["efficiency"] == pytest.approx([1] * 4, abs=0.5)
    observers = {row["observer"]: row for row in few["observers"]}
    assert [observers["ideal"][f"same dots, trial {t}"] for t in range(1, 5)] == few[
        "proportion_correct"
    ]
    assert observers["non-learning"]["ΔAIC"] > 20
    assert (few["direction_correct"], short["efficiency"]) == (1, None)
    assert len((lab / "out/tables/tests-sub-1.csv").read_text("utf-8").splitlines()) == 11


@pytest.mark.parametrize("contrast", [0.01, 0.9])
def test_the_surfaces_share_a_colour_scale_that_spans_their_values(lab, contrast):
    grids = {
        f"simulation.surface_{name}": [1, 2] for name in ("direction_sd_rad", "speed_sd_deg_s")
    }
    config = load_study(write_config(lab, "opl", grids, {"simulation.surface_blocks": 50})).config
    settings = OplSettings(ObserverChoice("ideal", {}), blocks=10, contrast=contrast)
    blocks = simulate_observer(config, settings)[0].blocks
    (figure,) = (block.make() for block in blocks if block.name == "surfaces" and block.make)
    surfaces = [ax.collections[0] for ax in figure.axes]
    ((low, high),) = {surface.get_clim() for surface in surfaces}
    values = np.array([surface.get_array() for surface in surfaces])
    assert len(surfaces) == 8 and low < high
    assert (low, high) == pytest.approx((values.min(), values.max()), abs=0.011)


def test_simulate_gives_the_reference_curve_and_the_figures(psilab, lab):
    config = write_config(lab, "opl", {"simulation.surface_blocks": 50})
    options = (
        "--dots",
        10,
        "--contrast",
        0.5 / 4 / np.sqrt(110),
        "--blocks",
        12_000,
        "--out",
        "out",
    )
    result = psilab("simulate", config, *options, "--json").json
    assert result["proportion_correct"] == pytest.approx([0.694, 0.841, 0.841, 0.841], abs=0.012)
    assert {path.stem for path in lab.glob("out/figures/*.pdf")} == {
        "learning-curves",
        "weights",
        "surfaces",
    }
    assert "no observer" in psilab("simulate", config, "--observer", "clever", status=1).err
