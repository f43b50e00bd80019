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


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("level,luminance", "{0},{1}"),
        ("Booth 2, 3 March\n\nGREY LEVEL;Lum (cd/m²)", "{0};{comma}"),
        ("Luminance\tnote\tinput", "{1}\tok\t{share}"),
        ("  level   cd/m2", "  {0}   {comma}"),
        ("level, reading 1, reading 2,", "{0}, {1}, ,"),
        ("Measured by,AB\nDistance,57\nStep,Photometer,Y,x,y", "{0},i1,{1},0.31,0.33"),
        ("Grey,Minolta,Minutes\n0-255,cd/m2,", "{0},{1},5"),
        ("level,lum_r,lum_g,lum_b,lum_w", "{0},1,2,1,{1}"),
        ("Luminance by grey level in booth two\n# level lum", "{0} {1}"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_tables_as_people_save_them(lab, header, row, encoding):
    rows = [
        row.format(*pair, comma=str(pair[1]).replace(".", ","), share=pair[0] / 255)
        for pair in CLEAN
    ]
    (lab / "t.csv").write_text("\r\n".join([header, *rows, ""]), encoding)
    assert import_readings(lab / "t.csv", Hints()).readings == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n128,40\n255,200", "not clear which column"),
        ("level,lum\n0,1\n100,40\n200,150", "scale is unclear"),
        ("level,lum\n0,1\n128,4o\n200,99\n255,200", "row 3, column lum: '4o' is not a number"),
        ("level,lux\n0,1\n128,40\n255,200", "is in lux"),
        ("level,lum 1,lum 2\n0,1,1\n128,10,40\n255,50,200", "differ too much"),
        ("level,lum,gun\n0,1,R\n255,200,G", "none is white"),
        ("level,lum,which\n0,1,R\n255,200,G", "none is white"),
        ("level,R,G,B\n0,1,1,1\n255,24,80,21", "single guns"),
        ("level,LumRed\n0,1\n255,24", "single guns"),
        ("level,lum1,lum2,lum3\n0,1,1,1\n128,6,18,5\n255,24,80,21", "too much to be repeats"),
        ("level,lum,gun\n0,1,1\n255,24,1\n0,1,2\n255,80,2", "too much to be repeats"),
        ("level,lum\n0,1\n64,6\n128,40\n255,200\n255,45", "rows 5, 6: .* from 45 to 200"),
        ("level,lum\n0,-0.01\n255,200", "row 2, column lum: a luminance is 0 to"),
        ("level,lum\n,[fL]\n0,1\n255,200", "is in fL"),
        ("level,lum\n0.5,40\n0.7,90\n1,200", "scale is unclear"),
    ],
)
def test_ambiguous_tables_are_refused(lab, text, message):
    (lab / "t.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        import_readings(lab / "t.csv", Hints())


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


def test_three_guns_are_no_repeats():
    for named in ([], ["lum_red", "lum_green", "lum_blue"]):
        with pytest.raises(UserError, match="single guns"):
            import_readings(CASES / "guns_rgb.csv", Hints(luminance_columns=named))


@pytest.mark.parametrize("header", ["R,G,B,Y", "red level,green level,blue level,cd/m2"])
@pytest.mark.parametrize("level_column", [None, "2"])
def test_a_level_for_each_gun_gives_the_greys(lab, header, level_column):
    rows = [f"{level},{level},{level},{luminance}" for level, luminance in CLEAN]
    rows += ["255,0,0,43", "0,255,0,143", "0,0,255,14"]
    (lab / "t.csv").write_text("\n".join([header, *rows]))
    found = import_readings(lab / "t.csv", Hints(level_column))
    assert found.readings == CLEAN
    assert "not grey (3)" in found.note


@pytest.mark.parametrize(("rows", "limit"), [(30_000, "20,000 rows"), (15_000, "20,000 readings")])
def test_too_many_readings(lab, rows, limit):
    (lab / "t.csv").write_text("level,lum1,lum2\n" + "0,1,1\n255,99,99\n" * (rows // 2))
    with pytest.raises(UserError, match=f"past the limit of {limit}"):
        import_readings(lab / "t.csv", Hints())


def test_no_header_and_no_white(lab):
    (lab / "t.csv").write_text("".join(f"{lum},{level}\n" for level, lum in CLEAN[:-1]) + ",255")
    found = import_readings(lab / "t.csv", Hints("2", ["1"], (0, 255)))
    assert found.readings == CLEAN[:-1]
    assert "no reading (1)" in found.note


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
