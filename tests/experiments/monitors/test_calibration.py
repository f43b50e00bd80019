"""The command `psilab calibrate`, with imported readings and with typed ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, outside_data
from support.display import Rig

from experiments import UserError
from experiments.monitors.calibration import CalibrationRequest, calibrate
from experiments.monitors.imported import Hints
from experiments.monitors.monitor import read_monitor
from experiments.monitors.readings import import_readings

CASES = ROOT / "tests" / "fixtures" / "cases"
GIVEN = ("--width-cm", 50, "--distance-cm", 57, "--resolution", "1920x1080", "--refresh-hz", 60)
CLEAN = [(0, 0.5), (51, 6.25), (102, 27.5), (153, 65.5), (204, 122.75), (255, 200)]


def imported(psilab, name):
    result = psilab(
        "calibrate", "booth", "--readings", outside_data(f"display/{name}"), *GIVEN, "--json"
    ).json
    return np.array(result["curve_cd_m2"]), result


def test_the_projector_with_a_title_line(psilab, lab):
    curve, _ = imported(psilab, "projector_7T_NOVA_coil.csv")
    level, *readings = (
        pd.read_csv(outside_data("display/projector_7T_NOVA_coil.csv"), skiprows=1).to_numpy().T
    )
    assert np.interp(127.5 * (level + 1), range(256), curve) == pytest.approx(
        np.mean(readings, 0), rel=0.003
    )
    assert (lab / "configs/monitors/booth.png").stat().st_size > 5000


def test_the_table_with_four_guns(psilab):
    curve, _ = imported(psilab, "psyphy_RGB_projector.csv")
    white = pd.read_csv(outside_data("display/psyphy_RGB_projector.csv")).query("Gun == 'W'")
    assert np.interp(255 * white.GL, range(256), curve) == pytest.approx(
        white.Lum.to_numpy(), rel=0.003
    )


def test_the_shuffled_table_with_strays(psilab):
    curve, _ = imported(psilab, "hrl_max7full.csv")
    table = pd.read_csv(outside_data("display/hrl_max7full.csv"), sep=" ").query("Intensity > 0.2")
    misses = (
        np.interp(255 * table.Intensity, range(256), curve) / table.iloc[:, 1:].median(axis=1) - 1
    )
    assert abs(misses.median()) < 0.005
    assert misses.abs().median() < 0.02  # the readings drift by several percent
    assert curve[-1] < 490  # the reading at white is itself a stray


def test_monitor_center_gives_its_newest_calibration(psilab):
    curve, result = imported(psilab, "LightCrafter.json")
    assert (result["calibrated"], curve[-1]) == ("2018-10-31", pytest.approx(620, abs=0.5))


def s_shaped(level):
    """A simulated projector, which no power law fits."""
    return 2 + 400 * np.sin(np.pi / 2 * level / 255) ** 3


def test_a_simulated_projector_with_a_title_and_signed_levels(psilab, lab):
    levels = np.linspace(0, 255, 17)
    readings = np.column_stack([levels / 127.5 - 1, np.outer(s_shaped(levels), [0.99, 1.01])])
    header = '"The booth, with a filter",\nPixel intensity,First [cd/m^2],Second [cd/m^2]'
    np.savetxt("readings.csv", readings, delimiter=",", header=header, comments="")
    ran = psilab("calibrate", "booth", "--readings", "readings.csv", *GIVEN, "--json")
    assert ran.json["curve_cd_m2"][40:] == pytest.approx(s_shaped(np.arange(40, 256)), rel=0.01)
    assert (lab / "configs/monitors/booth.png").stat().st_size > 5000


def test_simulated_shuffled_readings_with_strays(psilab):
    rng = np.random.default_rng(0)
    levels = rng.permutation(np.linspace(0, 1, 512))
    readings = (1 + 480 * levels[:, None] ** 2.4) * rng.normal(1, 0.01, (512, 5))
    readings[:8] *= 1.5
    header = "Intensity " + " ".join(f"Luminance{n}" for n in range(5))
    np.savetxt("readings.csv", np.column_stack([levels, readings]), header=header, comments="")
    ran = psilab("calibrate", "booth", "--readings", "readings.csv", *GIVEN, "--json")
    true = 1 + 480 * (np.arange(50, 256) / 255) ** 2.4
    assert ran.json["curve_cd_m2"][50:] == pytest.approx(true, rel=0.015)


def test_levels_keep_their_values_with_no_black(psilab):
    ran = psilab("calibrate", "booth", "--readings", CASES / "no_black.csv", *GIVEN)
    assert "only the measured levels, 8 to 255" in ran.out
    curve = read_monitor(Path("configs/monitors/booth.yaml")).curve()
    asked = np.array([0.249, 5.01, 50, 100.2])
    assert 0.2 + 100 * (curve.level(asked) / 255) ** 2.2 == pytest.approx(asked, rel=0.005)
    assert curve.level(0) == 8
    with pytest.raises(UserError, match="use --level-range 0 255"):
        import_readings(CASES / "no_black.csv", Hints(level_range=(8, 255)))


@pytest.mark.parametrize(
    ("name", "count", "ends"),
    [("dense_soft_top.csv", 86, [0.25, 191.15]), ("units_row.tsv", 9, [0.30, 113.3])],
)
def test_the_ends_are_the_measured_ones(psilab, name, count, ends):
    ran = psilab("calibrate", "booth", "--readings", CASES / name, *GIVEN, "--json")
    assert f"Read {count} readings" in ran.err
    assert ran.json["curve_cd_m2"][::255] == pytest.approx(ends)


def test_typed_readings_survive_slips_and_an_interruption(lab):
    request = CalibrationRequest(lab / "booth.yaml", {}, levels=6)

    def typing(*answers):
        queue = list(answers)

        def ask(question):
            if not queue:
                raise KeyboardInterrupt
            return queue.pop(0)

        return ask

    with pytest.raises(KeyboardInterrupt):
        calibrate(
            request,
            typing("53", "x", "30", "57", "0,5", "62.5", "b", "6.25", "oops", "2.75"),
            Rig(),
        )
    rig, checks = Rig(refresh_hz=72), np.linspace(0.5, 200, 11)[1:-1] + 1
    rest = ("65.5", "122.75", "200", "3", "27.5", "", "y", *map(str, checks), "")
    calibrate(request, typing("53", "30", "57", *rest), rig)
    monitor = read_monitor(request.path)
    assert (monitor.readings, monitor.refresh_rate_hz, monitor.resolution_px) == (
        CLEAN,
        72,
        (1280, 720),
    )
    assert [patch.luminance for patch in rig.texts[:4]] == [153, 204, 255, 102]
    assert monitor.verification_error() == pytest.approx(1 / 199.5, abs=1e-4)
