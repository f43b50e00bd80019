"""Tables as other programs save them. All are simulated; right values are independent fits."""

import csv
import gzip
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT
from support.tables import rows, used

from experiments import UserError
from experiments.monitors.imported import Hints
from experiments.monitors.readings import import_readings
from experiments.tables.trials import TableOptions, read_trials

CASES = ROOT / "tests" / "fixtures" / "cases" / "tables"
PSE = CASES / "pse.yaml"
EVENTS = ("--column", "x=Level", "--column", "response=Correct")
SHEETS = (CASES / "two_sheets.xlsx", "--sheet", "low", "--sheet", "high")


def estimates(group):
    found = group["models"]["curve"]["parameters"]
    return [found["mu"], found["sigma"]]


def read(*paths, **options):
    return read_trials([Path(path) for path in paths], TableOptions({"x": []}, **options))


def simulated(trials, seed):
    rng = np.random.default_rng(seed)
    x = rng.choice([-1.5, -0.5, 0.5, 1.5], trials)
    response = (x + rng.normal(size=trials) > 0).astype(int)
    return pd.DataFrame({"x": x, "response": response, "rt": rng.random(trials)})


@pytest.mark.parametrize(
    ("name", "options", "trials", "right"),
    [
        ("css_in_cell.csv", (), 48, [0.266, 1.053]),
        ("code_in_cell.csv", (), 48, [0.266, 1.053]),
        ("event_rows.csv", (*EVENTS, "--where", "Zone Type=response_keyboard"), 72, [-0.56, 0.993]),
        (
            "proportion_no_total.csv",
            ("--column", "proportion=p", "--value", "total=20"),
            100,
            [0.054, 1.105],
        ),
    ],
)
def test_cases(psilab, name, options, trials, right):
    (group,) = psilab("fit", PSE, CASES / name, *options, "--json").json["groups"]
    assert group["trials"] == trials
    assert estimates(group) == pytest.approx(right, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("event_rows.csv", EVENTS, "--where COLUMN=VALUE"),
        ("empty_response.csv", (), "column Response is empty. Its other columns are: x, Judgement"),
        ("trials.mat", (), "is MATLAB data; in MATLAB, export its table with writetable"),
        ("with_merged", ("--subject", "participant"), "merged.csv holds the trials of"),
        ("proportion_no_total.csv", ("--column", "proportion=p"), "--value total=NUMBER"),
        ("proportion_no_total.csv", ("--column", "proportion=p", "--value", "total=2.5"), "whole"),
        ("proportion_no_total.csv", ("--column", "proportion=p", "--value", "total=7"), "20% of 7"),
        ("event_rows.csv", (*EVENTS, "--column", "x=1"), "gives x as both Level and 1"),
        ("event_rows.csv", ("--response", "a=1", "--response", "a=0"), "gives a as both 1 and 0"),
        ("event_rows.csv", ("--subject", "a", "--subject", "b"), "--subject is given twice"),
    ],
)
def test_refusals(psilab, name, options, said):
    assert said in psilab("fit", PSE, CASES / name, *options, status=1).err


def test_every_sheet_that_is_named_is_fitted(psilab, lab):
    ran = psilab("fit", PSE, *SHEETS, "--json")
    found = {group["group"]["sheet"]: estimates(group)[0] for group in ran.json["groups"]}
    assert found == pytest.approx({"low": -1.418, "high": 1.548}, abs=1e-3)
    assert "Each sheet is fitted separately" in ran.err
    (lab / "c.yaml").write_text(
        PSE.read_text().replace("{subject_", "{together: [sheet], subject_")
    )
    (pooled,) = psilab("fit", "c.yaml", *SHEETS, "--json").json["groups"]
    assert pooled["trials"] == sum(group["trials"] for group in ran.json["groups"])


def test_sheets_beside_a_text_table(lab):
    with pd.ExcelWriter("book.xlsx") as book:
        simulated(30, 0).to_excel(book, sheet_name="a")
        simulated(40, 1).to_excel(book, sheet_name="b")
        simulated(3, 2).assign(response=[0, 7, 1]).to_excel(book, sheet_name="c")
    simulated(50, 3).to_csv("t.csv")
    trials = read("book.xlsx", "t.csv", sheets=["a", "b"], by=["file", "sheet"])
    assert Counter(zip(*used(trials).labels.values(), strict=True)) == {
        ("book.xlsx", "a"): 30,
        ("book.xlsx", "b"): 40,
        ("t.csv", ""): 50,
    }
    with pytest.raises(UserError, match=r"book\.xlsx, sheet c, row 3, column response"):
        read("book.xlsx", sheets=["a", "c"])


def test_a_total_for_every_row(lab):
    (lab / "t.csv").write_text("x,k\n1,3\n2,\n3,10\n")
    trials = read("t.csv", columns={"successes": "k"}, constants={"total": "10"})
    assert used(trials).counts.tolist() == [[7, 3], [0, 10]]
    with pytest.raises(UserError, match="row 4, column k: the total is less than the count"):
        read("t.csv", columns={"successes": "k"}, constants={"total": "9"})


def test_one_table_without_responses_is_named(lab):
    simulated(30, 0).to_csv("a.csv")
    simulated(30, 1).assign(response="").to_csv("b.csv")
    trials = read(".")
    assert len(used(trials)) == 30
    assert "b.csv: column response is empty" in trials.notes[0]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "cell",
    [
        '<p style="a: 1; b: 2; c: 3; d: 4;">it\'s here</p>',
        '{"keys": ["f", "j"], "path": "C:\\\\a\\\\"}',
        "function () {\n" + "  f(a, b); // c | d\n" * 100 + "}",
        "a\tb\tc\td\te",
        "QUJD" * 50_000,
    ],
    ids=["style", "json", "code", "tabs", "recording"],
)
def test_a_cell_may_hold_anything(lab, separator, quoting, cell):
    table = simulated(12, 0).assign(stimulus=cell)
    table.to_csv("t.csv", sep=separator, quoting=quoting, index=False)
    trials = used(read("t.csv"))
    assert trials.stimuli["x"].tolist() == table.x.tolist()
    assert trials.counts[:, 1].tolist() == table.response.tolist()


@pytest.mark.parametrize(
    "notes", [('"tired', "", '"awake'), ('"', '"', ""), ('"a', "b", 'c"')], ids=str
)
def test_stray_quotes_swallow_no_trials(lab, notes):
    (lab / "t.csv").write_text("x,response,note\n" + "".join(f"1,0,{note}\n" for note in notes))
    with pytest.raises(UserError, match="row 2: a quote is never closed"):
        read("t.csv")


@pytest.mark.parametrize("columns", [["x", "response"], ["x", "response", "rt"]])
def test_a_copy_is_known_however_it_was_saved(lab, columns):
    parts = [simulated(40, seed)[columns] for seed in range(30)]
    for number, part in enumerate(parts):
        part.to_csv(f"p{number}.csv", index=False)
    assert len(used(read("."))) == 1200
    merged = pd.concat(parts[:2], keys=["a", "b"], names=["source", "trial"])
    if "rt" in columns:
        merged = merged.sort_values("x")
    merged[columns[::-1]].to_csv("all.csv", sep=";", decimal=",", float_format="%.15g")
    with pytest.raises(UserError, match=r"all\.csv holds the trials of p0\.csv, p1\.csv, which"):
        read(".")
    (lab / "all.csv").unlink()
    parts[3].to_excel("p3.xlsx")
    with pytest.raises(UserError, match=r"p3\.xlsx holds the trials of p3\.csv"):
        read(".")


def test_short_tables_may_agree_by_chance(lab):
    counts = {"columns": {"successes": "k", "total": "n"}}
    for name in "ab":
        (lab / f"{name}.csv").write_text("x,k,n\n1,2,10\n2,5,10\n3,9,10\n")
    trials = read(".", **counts)
    assert len(used(trials)) == 6
    assert "same rows as another: a.csv, b.csv" in trials.notes[0]
    (lab / "all.csv").write_text("x,k,n\n" + "1,2,10\n2,5,10\n3,9,10\n" * 2)
    with pytest.raises(UserError, match=r"all\.csv holds the trials of a\.csv, b\.csv"):
        read(".", **counts)


class MakesAFile:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_other_formats_are_named_and_never_opened(lab):
    (lab / "p1.psydat").write_bytes(pickle.dumps(MakesAFile()))
    (lab / "p2.rda").write_bytes(gzip.compress(b"RDX3\nX\n"))
    for path, said in [("p1.psydat", "saveAsWideText"), ("p2.rda", "write.csv"), (".", "pickle")]:
        with pytest.raises(UserError, match=said):
            read(path)
    simulated(5, 0).to_csv("p1.csv")
    (note,) = read(".").notes
    assert note.startswith("These files were left out, because they are in other formats: p2.rda. ")
    assert not (lab / "unpickled").exists()
    (lab / "ascii.mat").write_text("   5.0000000e-01   1.0000000e+00\n  -1.5000000e+00   0.0e+00\n")
    reading = read("ascii.mat", columns={"x": "1", "response": "2"})
    assert rows(reading) == [[0.5, 0, 1], [-1.5, 1, 0]]


def test_spectra_are_not_taken_for_a_calibration(lab):
    with pytest.raises(UserError, match="holds spectra, since column nm gives wavelengths"):
        import_readings(CASES / "primaries_spectra.csv", Hints())
    (lab / "t.csv").write_text("Wavelength (nm),reading\n380,0.1\n500,3\n780,0.2\n")
    with pytest.raises(UserError, match="holds spectra"):
        import_readings(lab / "t.csv", Hints(level_range=(380, 780)))
    (lab / "t.csv").write_text("level,luminance,dominant nm\n0,0.1,480\n128,20,481\n255,90,482\n")
    assert import_readings(lab / "t.csv", Hints()).readings == [(0, 0.1), (128, 20), (255, 90)]
