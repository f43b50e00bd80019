"""Calibrating each gun, and importing spectra."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import environment, outside_data, write_config
from support.display import Rig

from experiments import UserError, load_study
from experiments.analysis.procedure import procedure
from experiments.monitors.calibration import CalibrationRequest, calibrate
from experiments.monitors.imported import Hints
from experiments.monitors.monitor import Monitor, read_monitor
from experiments.monitors.readings import import_guns
from experiments.monitors.spectra import import_spectra
from experiments.presentation.runner import run
from experiments.reports.references import cited_in
from experiments.session.admission import Request
from stimuli.colorimetry import GUNS, chromaticity
from stimuli.errors import DisplayError

GIVEN = ("--width-cm", 50, "--distance-cm", 57, "--resolution", "1920x1080", "--refresh-hz", 60)
RIG = {"width_cm": 50, "distance_cm": 57, "resolution_px": (1920, 1080), "refresh_rate_hz": 60}
BOOTH = Path("configs/monitors/booth.yaml")
# The right answers for the LightCrafter's primaries.
XY = [[0.6825, 0.3096], [0.2861, 0.6335], [0.1537, 0.0281]]
DKL_RGB = [[1, 1, -0.063687], [1, -0.258496, 0.052537], [1, 0.032613, -1]]

# A simulated monitor, whose guns differ in gamma, and have the LightCrafter's ratios.
LEVELS = [0, 51, 102, 153, 204, 255]
BLACK = 0.2
PEAKS = np.array([39.8, 155.2, 5.0])
GAMMAS = np.array([2.0, 2.2, 2.6])


def luminance(*levels):
    return round(BLACK + float(PEAKS @ (np.array(levels) / 255) ** GAMMAS), 4)


def gun_readings(index):
    return [(level, luminance(*level * np.eye(3)[index])) for level in LEVELS]


GREYS = [(level, luminance(level, level, level)) for level in LEVELS]
EACH_GUN = {gun: {"readings": gun_readings(index)} for index, gun in enumerate(GUNS)}


def monitor(**keys):
    return Monitor.model_validate(RIG | {"readings": GREYS} | keys)


@pytest.fixture
def primaries():
    """Simulated spectra, whose luminances are in the ratios of the simulated guns'."""
    nm = np.arange(380.0, 781, 4)
    shapes = np.exp(-0.5 * ((nm[:, None] - [622, 535, 452]) / [10, 28, 9]) ** 2)
    powers = shapes * PEAKS / tristimulus(nm, shapes)[:, 1]
    return pd.DataFrame({"nm": nm} | dict(zip(GUNS, powers.T, strict=True)))


def tristimulus(nm, powers):
    """Each gun's X, Y and Z, as a plain sum over the wavelengths."""
    import colour

    return np.transpose(powers) @ colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][nm]


def plain_xy(primaries):
    xyz = tristimulus(primaries.nm.to_numpy(), primaries[list(GUNS)].to_numpy())
    return xyz[:, :2] / xyz.sum(axis=1, keepdims=True)


def spectra_of(table, path=Path("spectra.csv"), **options):
    table.to_csv(path, index=False, **options)
    return import_spectra(path, Hints()).spectra


@pytest.mark.parametrize("file", ["colour/lightcrafter_primaries.csv", "display/LightCrafter.json"])
def test_the_lightcrafters_matrices_come_out_and_the_greys_stay(psilab, file):
    before = monitor(verification=[{"asked_cd_m2": 50, "measured_cd_m2": 51}], screen=1)
    before.save(BOOTH)
    colour = psilab("calibrate", "booth", "--spectra", outside_data(file), "--json").json["colour"]
    assert np.array(colour["xy"]) == pytest.approx(np.array(XY), abs=5e-5)
    # PsychoPy's tables have three decimals.
    assert np.array(colour["dkl_rgb"]) == pytest.approx(np.array(DKL_RGB), abs=1e-4)
    assert read_monitor(BOOTH).model_copy(update={"spectra": None}) == before


def test_a_file_that_monitor_center_saves_gives_psychopys_own_matrix(psilab, primaries):
    calibrations = pytest.importorskip("psychopy.monitors.calibTools")
    nm = primaries.nm.to_numpy()
    powers = primaries[list(GUNS)].to_numpy().T
    readings = np.array([GREYS, *map(gun_readings, range(3))])[..., 1]
    newest = {"calibDate": 1.7e9, "levelsPre": np.array(LEVELS), "lumsPre": readings}
    saved = {
        "a, the newest": newest | {"spectraNM": nm, "spectraRGB": powers},
        "b, older": newest | {"calibDate": 1.6e9, "lumsPre": readings / 2},
        "c, empty": {"calibDate": 1.8e9, "lumsPre": np.full((4, 6), np.nan)},
    }
    Path("saved.json").write_text(calibrations.json_tricks.dumps(saved, allow_nan=True))
    result = psilab("calibrate", "booth", "--readings", "saved.json", *GIVEN, "--json").json
    assert (result["calibrated"], result["curve_cd_m2"][-1]) == ("2023-11-14", pytest.approx(200.2))
    assert max(result["colour"]["errors"].values()) < 0.002
    assert np.array(result["colour"]["xy"]) == pytest.approx(plain_xy(primaries), abs=5e-4)
    wanted = calibrations.makeDKL2RGB(nm, powers)
    assert np.array(result["colour"]["dkl_rgb"]) == pytest.approx(wanted, abs=1e-3)


def test_a_long_table_of_guns_that_do_not_add_up(psilab):
    rows = [(1.04 * reading, level / 255, "W") for level, reading in GREYS]
    for index, gun in enumerate("RGB"):
        rows += [(reading, level / 255, gun) for level, reading in gun_readings(index)]
    pd.DataFrame(rows, columns=["Lum", "GL", "Gun"]).to_csv("guns.csv", index=False)
    ran = psilab("calibrate", "booth", "--readings", "guns.csv", *GIVEN)
    assert "do not add up to the greys: at level 255 they make 200.2 cd/m²" in ran.out
    curves = read_monitor(BOOTH).colorimetry().curves
    for curve, peak, gamma in zip(curves, PEAKS, GAMMAS, strict=True):
        assert curve.table[LEVELS] == pytest.approx(
            peak * (np.array(LEVELS) / 255) ** gamma, abs=0.03
        )


def test_the_fundamentals_can_be_chosen(psilab, primaries):
    monitor(spectra=spectra_of(primaries)).save(BOOTH)
    assert "stockman_sharpe_2" in psilab("calibrate", "booth", "--cones", "stockman_sharpe_2").out
    known = read_monitor(BOOTH).colorimetry()
    # CIE 170-2 defines its XYZ by this matrix from the fundamentals, which peak at 1, and its Y is
    # L + M. Its chromaticities lie near those of 1931.
    to_xyz = [
        [1.94735469, -1.41445123, 0.36476327],
        [0.68990272, 0.34832189, 0],
        [0, 0, 1.93485343],
    ]
    xyz = to_xyz @ (known.to_cones().guns / [[0.68990272], [0.34832189], [1]])
    assert chromaticity(xyz.T) == pytest.approx(plain_xy(primaries), abs=0.02)
    change = known.to_cones().guns @ known.from_dkl()
    assert [change[0, 1] + change[1, 1], change[2, 1], *change[:2, 2]] == pytest.approx([0] * 4)
    usual = monitor(spectra=spectra_of(primaries)).colorimetry()
    assert abs(known.from_dkl() - usual.from_dkl()).max() > 0.01


def test_spectra_as_people_save_them(lab, primaries):
    clean = monitor(guns=EACH_GUN, spectra=spectra_of(primaries)).colorimetry()
    guns = primaries[list(GUNS)]
    fine = np.arange(390, 760.1, 0.5)
    glow = guns.sum(axis=1) * 0.001
    tables = {
        "order": primaries[["blue", "nm", "green", "red"]][::-1],
        "units": primaries.set_axis(
            ["Wavelength [nm]", *(f"{g} (W/sr/m²/nm)" for g in "RGB")], axis=1
        ),
        "relative": primaries.assign(**guns * 100 / guns.max(axis=None)),
        "each to 1": primaries.assign(**guns / guns.max()),
        "black": primaries.assign(**guns.add(glow, axis=0), dark=glow, white=1001 * glow),
        "finer": pd.DataFrame(
            {"nm": fine} | {g: np.interp(fine, primaries.nm, guns[g]) for g in GUNS}
        ),
        "unnamed": primaries[["nm", "blue", "red", "green"]].set_axis(
            ["λ", "s1", "s2", "s3"], axis=1
        ),
        "long": primaries.melt("nm", var_name="gun", value_name="radiance"),
        "with nm": primaries.assign(nm=primaries.nm.map("{:g}nm".format)),
    }
    found = {name: spectra_of(table) for name, table in tables.items()}
    found["bare"] = spectra_of(primaries, header=False, sep=" ")
    title = "PR-655 export\nIntegration time;100\n\n"
    Path("t.txt").write_text(title + primaries.to_csv(sep=";", decimal=",", index=False), "utf-16")
    primaries.to_excel("t.xlsx", index=False, startrow=2)
    found |= {name: import_spectra(Path(name), Hints()).spectra for name in ("t.txt", "t.xlsx")}
    for name, spectra in found.items():
        known = monitor(guns=EACH_GUN, spectra=spectra).colorimetry()
        assert known.to_cones().guns == pytest.approx(clean.to_cones().guns, rel=0.01), name
        assert known.to_xyz().guns == pytest.approx(clean.to_xyz().guns, rel=0.01), name
        assert not known.problems + known.warnings, name


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="blue"), "no spectrum of blue"),
        (lambda t: t[t.nm > 500], "must span at least 420 to 680"),
        (lambda t: t.assign(nm=t.nm / 1000), "must span"),
        (lambda t: t[abs(t.nm - 530) > 20], "no reading for 44 nm after 508"),
        (lambda t: pd.concat([t, t]), "row 103, column nm: this wavelength comes a second time"),
        (lambda t: t.assign(red=t.red.where(t.nm != 400)), "row 7, column red: it is empty"),
        (lambda t: t.assign(red=np.log10(t.red)), "linear power"),
        (lambda t: t.rename(columns={"red": "red (photons/s)"}), "count of photons"),
        (lambda t: t.assign(red_128=t.red / 4), "both red"),
        (lambda t: t.set_index("nm").T.reset_index(), "a column of wavelengths"),
        (lambda t: t.drop(columns="nm"), "no column of wavelengths"),
        (lambda t: t[:0], "too few rows"),
        (lambda t: t.rename(columns={"red": "blue", "blue": "red"}), "their order"),
        (lambda t: t.assign(**t[list(GUNS)] / t[list(GUNS)].max()), "how bright the guns are"),
    ],
)
def test_unusable_spectra_are_refused_and_nothing_changes(lab, primaries, spoil, message):
    monitor().save(BOOTH)
    spoil(primaries).to_csv("s.csv", index=False)
    with pytest.raises(UserError, match=message):
        calibrate(
            CalibrationRequest(BOOTH, {}, spectra=import_spectra(Path("s.csv"), Hints())), input
        )
    assert read_monitor(BOOTH) == monitor()


def test_the_projectors_guns_are_read_and_do_not_quite_add_up(psilab):
    file = outside_data("display/psyphy_RGB_projector.csv")
    ran = psilab("calibrate", "booth", "--readings", file, *GIVEN)
    table = pd.read_csv(file).pivot(index="GL", columns="Gun", values="Lum")
    for curve, gun in zip(read_monitor(BOOTH).colorimetry().curves, "RGB", strict=True):
        at_levels = np.interp(255 * table.index, range(256), curve.table)
        assert at_levels == pytest.approx((table[gun] - table[gun][0]).to_numpy(), abs=0.03)
    # 71.6 + 427 + 17.8 cd/m², with black counted once, against 503.
    assert "do not add up to the greys: at level 255 they make 514.1 cd/m²" in ran.out


def test_monitor_center_brings_its_guns_and_spectra(psilab):
    file = outside_data("display/LightCrafter.json")
    colour = psilab("calibrate", "booth", "--readings", file, *GIVEN, "--json").json["colour"]
    assert colour["errors"]["guns_add_up"] < 0.01
    assert colour["errors"]["spectra_match_guns"] == pytest.approx(0.230 - 0.199, abs=0.002)
    assert np.array(colour["dkl_rgb"]) == pytest.approx(np.array(DKL_RGB), abs=1e-4)


def test_layouts_of_guns(lab):
    long = pd.DataFrame(
        (gun, level, reading, *XY[index])
        for index, gun in enumerate(GUNS)
        for level, reading in gun_readings(index)
    ).set_axis(["gun", "level", "Y", "x", "y"], axis=1)
    wide = long.pivot(index="level", columns="gun", values="Y").reset_index()
    by_level = long[["Y"]].assign(**{gun[0]: long.level * (long.gun == gun) for gun in GUNS})
    tables = [
        long,
        long[long.level > 0],
        wide,
        wide.add_prefix("lum_").rename(columns={"lum_level": "level"}),
        by_level.drop_duplicates(),
    ]
    for table in tables:
        monitor().save(BOOTH)
        table.to_csv("t.csv", index=False)
        imported = import_guns(Path("t.csv"), Hints())
        guns = calibrate(CalibrationRequest(BOOTH, {}, imported, guns=True), input).guns
        assert [gun.readings for gun in guns.each()] == [gun_readings(index) for index in range(3)]
        assert guns.blue.xy == (tuple(XY[2]) if "x" in table else None)


def test_typed_guns_survive_an_interruption_and_give_the_colorimeters_readings(lab):
    monitor().save(BOOTH)
    request = CalibrationRequest(BOOTH, {}, levels=6, guns=True)
    rig = Rig()
    questions = []

    def technician(question):
        """Reads the simulated monitor, at whatever levels the patch has."""
        questions.append(question)
        assert len(questions) < 100, "the questions never end"
        if len(questions) in (10, 27):
            raise KeyboardInterrupt
        levels = rig.texts[-1].luminance if rig.texts else None
        if question.startswith("CIE"):
            return str(XY[np.argmax(levels)][question.endswith(" y")])
        return "" if question.startswith("Press Enter") else str(luminance(*levels))

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            calibrate(request, technician, rig)
    known = calibrate(request, technician, rig).colorimetry()
    assert sum("level" in question or "CIE" in question for question in questions) == 18 + 6 + 2
    assert known.luminances == pytest.approx(PEAKS)
    assert [curve.table[102] for curve in known.curves] == pytest.approx(PEAKS * 0.4**GAMMAS, 1e-3)
    alone = known.to_xyz().light(np.eye(3))
    assert np.c_[chromaticity(alone), alone[:, 1]] == pytest.approx(np.c_[XY, PEAKS + BLACK])
    assert read_monitor(BOOTH).readings == GREYS
    assert not list(BOOTH.parent.glob("*.json"))
    with pytest.raises(DisplayError, match="--spectra FILE"):
        known.from_dkl()


def test_disagreements_are_warnings_and_then_problems(lab, primaries):
    def boosted(gain):
        greys = [(level, BLACK + gain * (reading - BLACK)) for level, reading in GREYS]
        return monitor(readings=greys, guns=EACH_GUN).colorimetry()

    counts = [(len(k.warnings), len(k.problems)) for k in map(boosted, (1.01, 1.04, 1.5))]
    assert counts == [(0, 0), (1, 0), (0, 1)]
    # A projector with a white segment still shows true greys beside a plain colour.
    assert (boosted(1.5).white, boosted(1.5).guns_measured) == (pytest.approx(300.2), False)
    spectra = spectra_of(primaries.assign(red=2 * primaries.red))
    (problem,) = monitor(guns=EACH_GUN, spectra=spectra).colorimetry().problems
    assert "spectra do not agree" in problem
    spectra = spectra_of(primaries.assign(white=1.2 * primaries[list(GUNS)].sum(axis=1)))
    assert "do not add up to white's" in monitor(spectra=spectra).colorimetry().problems[0]


@pytest.mark.parametrize(("gain", "kept"), [(1.01, True), (1.3, False)])
def test_new_greys_keep_the_guns_only_while_they_add_up(psilab, gain, kept):
    monitor(guns=EACH_GUN).save(BOOTH)
    table = pd.DataFrame(GREYS, columns=["level", "luminance"])
    table.assign(luminance=gain * table.luminance).to_csv("t.csv", index=False)
    ran = psilab("calibrate", "booth", "--readings", "t.csv", *GIVEN)
    assert (read_monitor(BOOTH).guns is not None) == kept
    assert ("Keeping the guns" if kept else "any spectra are discarded") in ran.err


def test_a_file_of_greys_says_what_it_assumes_and_what_to_measure():
    known = monitor().colorimetry()
    total = known.black + sum(curve.table for curve in known.curves)
    assert total == pytest.approx(monitor().curve().table)
    assert "nominal 21.3%, 71.5% and 7.2%" in known.warnings[0]
    with pytest.raises(DisplayError, match="colorimeter"):
        known.to_xyz()
    assert (known.nominal, monitor(readings=[]).colorimetry().nominal) == (False, True)


def test_a_session_does_not_import_the_colour_library(lab, primaries):
    monitor(spectra=spectra_of(primaries)).save(BOOTH)
    script = (
        "import json, sys, pathlib, experiments.cli.calibrate, experiments.presentation.runner\n"
        "from experiments.monitors.monitor import read_monitor\n"
        f"read_monitor(pathlib.Path({str(BOOTH)!r})).colorimetry().from_dkl()\n"
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=environment(lab))
    assert "colour" not in json.loads(output)


@pytest.mark.parametrize(
    ("colour", "cited"),
    [
        (None, []),
        ("red", []),
        ({"xy": [0.35, 0.35]}, ["CIE"]),
        ({"dkl": {"radius": 0.2}}, ["Derrington", "Stockman"]),
    ],
)
def test_the_methods_name_what_the_record_kept_and_the_study_used(lab, primaries, colour, cited):
    keys = {"guns": EACH_GUN, "spectra": spectra_of(primaries), "resolution_px": (1280, 720)}
    monitor(cones="stockman_sharpe_10", **keys).save(BOOTH)
    gabor = {"size_deg": 4, "frequency_c_deg": 1, "contrast": "coherence / 2"}
    gabor |= {"speed_deg_s": 2, "orientation_deg": "direction"}
    shown = [{"gabor": gabor | ({"colour": colour} if colour else {})}]
    config = write_config(lab, "coherence", {"trial.phases": [{"seconds": 0.2, "show": shown}]})
    request = Request("1", monitor=str(BOOTH), pilot=True, stop_after=1)
    record = run(load_study(config), request, Rig()).record
    monitor(**keys).save(BOOTH)
    apparatus = procedure({"1": [record]}, 0)[1]
    authors = [re.match(r"\w+", work)[0] for work in cited_in([apparatus])]
    assert [name for name in authors if name != "Peirce"] == cited
    assert ("10° Stockman" in apparatus) == ("Stockman" in cited)
    assert ("Each gun was linearised" in apparatus) == bool(colour)
