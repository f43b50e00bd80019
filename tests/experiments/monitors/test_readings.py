"""Tables of photometer readings, as people save them."""

import pytest
from support import ROOT

from experiments import UserError
from experiments.monitors.imported import Hints
from experiments.monitors.readings import import_readings

CASES = ROOT / "tests" / "fixtures" / "cases"
CLEAN = [(0, 0.5), (51, 6.25), (102, 27.5), (153, 65.5), (204, 122.75), (255, 200)]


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
    imported = import_readings(lab / "t.csv", Hints(level_column))
    assert imported.readings == CLEAN
    assert "not grey (3)" in imported.note


@pytest.mark.parametrize(("rows", "limit"), [(30_000, "20,000 rows"), (15_000, "20,000 readings")])
def test_too_many_readings(lab, rows, limit):
    (lab / "t.csv").write_text("level,lum1,lum2\n" + "0,1,1\n255,99,99\n" * (rows // 2))
    with pytest.raises(UserError, match=f"past the limit of {limit}"):
        import_readings(lab / "t.csv", Hints())


def test_no_header_and_no_white(lab):
    (lab / "t.csv").write_text("".join(f"{lum},{level}\n" for level, lum in CLEAN[:-1]) + ",255")
    imported = import_readings(lab / "t.csv", Hints("2", ["1"], (0, 255)))
    assert imported.readings == CLEAN[:-1]
    assert "no reading (1)" in imported.note
