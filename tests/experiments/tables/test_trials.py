"""People's tables. The cases are simulated; their right values are independent fits."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import CONFIGS, ROOT, SIMULATED, SMALL_SPEED, write_config
from support.tables import rows, table_samples, used

from experiments import UserError, fit
from experiments.files import read_limited
from experiments.tables.trials import TableOptions, read_trials

CASES = ROOT / "tests" / "fixtures" / "cases"
PSYCHOMETRIC = CONFIGS / "psychometric.yaml"
COUNTS = ("--column", "successes=k", "--column", "total=n")
BY_POSITION = {"columns": {"intensity": "1", "response": "2"}}
PERCENT = {"columns": {"percent": "p", "total": "n"}}
TWO_COUNTS = {"columns": {"successes": "yes", "failures": "no"}}
PROPORTION = {"columns": {"proportion": "p", "total": "n"}}


def read(*texts, dimensions=None, **options):
    paths = [Path(f"{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, "utf-8")
    return read_trials(paths, TableOptions(dimensions or {"intensity": []}, **options))


@pytest.mark.parametrize(
    ("command", "trials", "threshold", "slope", "said"),
    [
        ("headerless_trials.csv --column intensity=1 --column response=2", 100, 0.0863, 1.416, ""),
        (
            "headerless_counts.csv --column intensity=1 --column successes=2 --column total=3",
            *(240, 0.0672, 1.705, ""),
        ),
        ("cue_valid.csv", 200, 0.1004, None, "whose valid is 0 are used"),
        ("cue_valid.csv --where valid=0", 100, 0.1482, 2.647, "not chosen by --where (100)"),
        ("joined_bom.csv --by id", 50, 0.0749, 1.98, "repeated header (1)"),
        ("comment_lines.csv", 60, 0.0520, 5.715, "comment (2)"),
        ("proportions.csv --column percent=percent --column total=n", 200, 0.0812, 1.684, ""),
        (
            "zero_is_miss.csv --response 1=0 --response 2=1 --response 0=none",
            *(100, 0.0808, 2.659, "no response (12)"),
        ),
    ],
)
def test_cases(psilab, command, trials, threshold, slope, said):
    name, *options = command.split()
    ran = psilab("fit", PSYCHOMETRIC, CASES / name, *options, "--json")
    assert said in ran.err
    assert len(ran.json["groups"]) == (2 if "--by" in options else 1)
    for group in ran.json["groups"]:
        found = group["models"]["weibull"]["parameters"]
        assert group["trials"] == trials
        assert found["threshold"] == pytest.approx(threshold, abs=1e-4)
        assert slope is None or found["slope"] == pytest.approx(slope, abs=5e-3)


def test_a_level_that_a_model_cannot_take_names_its_row(psilab, lab):
    error = psilab("fit", PSYCHOMETRIC, CASES / "log_levels.csv", *COUNTS, status=1).err
    assert "row 2" in error and "look logarithmic" in error and "weibull_db" in error
    error = psilab("fit", PSYCHOMETRIC, CASES / "negative_level.csv", *COUNTS, status=1).err
    assert "row 2: model weibull cannot take intensity=-0.003; correct" in error
    (lab / "t.csv").write_text("intensity,k,n\n0.1,1,2\n-5,,\n\n0.2,1,2\n-1,1,2\n0.3,1,2\n")
    error = psilab("fit", PSYCHOMETRIC, "t.csv", *COUNTS, status=1).err
    assert "t.csv, row 6" in error


@pytest.mark.parametrize(
    ("text", "options", "skipped"),
    [
        ("0.5,1\n0.5,1\n2,0", BY_POSITION, {}),
        ("Pilot\n0.5,1\n0.5,1\n2,0", BY_POSITION, {"above the table": 1}),
        ("level,said\n0.5,1\n0.5,1\n2,0", BY_POSITION, {}),
        ("0.5\t1\tok\n0.5\t1\tok\n2\t0\tok", BY_POSITION, {}),
        ("id,2,1\na,1,0.5\na,1,0.5\na,0,2", BY_POSITION | {"by": ["id"]}, {}),
        ("# intensity response\n0.5 1\n0.5 1\n2 0", {}, {}),
        (" intensity \t response \n  0.5   1 \n0.5 1\n 2 0 ", {}, {}),
        ("# intensity,response\n0.5,1\n0.5,1\n2,0", {}, {}),
        ("#,intensity,response\n#1,0.5,1\n#N/A,0.5,1\n#3,2,0", {}, {}),
        ("intensity,response\n0.5,1\n# a, b, c\n0.5,1\n%rest\n2,0", {}, {"comment": 2}),
        ("intensity,response\n[%],0/1\n0.5,1\n0.5,1\n2,0", {}, {"units": 1}),
        (
            'Run\n"intensity",response\ndeg,\n0.5,1\n\ufeffRun\n"intensity",response\ndeg,\n0.5,1\n2,0',
            {},
            {"above the table": 1, "units": 1}
            | {"repeated title": 1, "repeated header": 1, "repeated units": 1},
        ),
        ("intensity,response\n0.5,1\n0.5,1\n9,-1\n2,0", {"labels": {"-1": None}}, {}),
        ("intensity,response,\n0.5,1,a note\n0.5,1\n2,0,,,,", {}, {}),
    ],
)
def test_layouts(lab, text, options, skipped):
    trials = read(text, **options)
    assert rows(trials) == [[0.5, 0, 1], [0.5, 0, 1], [2, 1, 0]]
    assert trials.skipped == skipped


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0.5,1\n2,0", {}, "no header, so its columns go by position, 1 to 2"),
        ("1,1\n0,5,1\n2,0", BY_POSITION, "row 2: it has 3 cells where most have 2"),
        ("intensity,response\n1,1\nresponse,intensity\n1,0", {}, "row 3: this is a second header"),
        ("intensity,response\nhigh,yes\n1,1", {"labels": {"yes": 1, "1": 1}}, "row 2, column int"),
        ("intensity,response\n1,1\ninf,0", {}, "row 3, column intensity: 'inf' is not a number"),
        ("intensity,response\n1,1\n1,2", {}, "LABEL=none"),
        ('intensity,response\n1,1\n"1,1\n' + "1,1\n" * 70 + '"1,1', {}, "row 3: a quote"),
        ("intensity,yes,no\n1,5,5\n2,10,", TWO_COUNTS, "row 3, column no: this count is missing"),
        ("intensity,yes,no\n1,,10\n2,5,5", TWO_COUNTS, "row 2, column yes: this count is missing"),
        ("intensity,p,n\n1,50,10\n2,90,", PERCENT, "row 3, column n: this count is missing"),
        ("intensity,p,n\n1,50,10", {}, "for counts, --column total=THEIRS"),
        ("intensity,response\n1,1", {"by": ["who"]}, "Its columns are: intensity, response$"),
        ("intensity,p,n\n1,51,10", PERCENT, "row 2, column p: 51% of 10 is not a whole number"),
        ("intensity,p,n\n1,0.5,1000\n2,1,1000", PERCENT, "give proportion=p"),
        ("intensity,p,n\n1,50,10", PROPORTION, "from 0 to 1"),
        ("intensity,p,n\n1,50,10", {"columns": {"percent": "p"}}, "total and one of percent"),
        ("intensity,response\n1,1", {"where": [("file", "x")]}, "file=x; it holds 0.csv"),
    ],
)
def test_refusals(lab, text, options, message):
    with pytest.raises(UserError, match=message):
        read(text, **options)


def test_rounded_shares_give_their_counts(lab):
    expected = [[1, 1, 2], [2, 7, 1], [3, 0, 7]]
    assert rows(read("intensity;p;n\n1;66,7 %;3\n2;13;8\n3;100;7\n4;;5", **PERCENT)) == expected
    assert rows(read("intensity,p,n\n1,0.67,3\n2,12.5%,8\n3,1,7", **PROPORTION)) == expected


def test_a_long_ragged_table_loses_no_row(lab):
    rng = np.random.default_rng(0)
    lines = rng.choice(["", "1,1", "2,0" + "," * 39, "3"], 30_000)
    trials = read("\n".join(["intensity,response" + ",more" * 38, *lines]))
    assert trials.trials.rows.tolist() == [*np.flatnonzero(lines != "") + 2]
    assert used(trials).counts.sum(axis=0).tolist() == [
        np.char.startswith(lines, k).sum() for k in "21"
    ]


def test_labels_that_look_alike_are_one(lab):
    text = "id,intensity,response\nZoé B,1,not seen\nZoe\u0301\u00a0B\u00a0,1,not\u00a0seen"
    (sample,) = table_samples(read(text, by=["id"], labels={"not seen": 0}))
    assert (sample.cell, sample.data.trials) == ({"id": "Zoé B"}, 2)


def test_marks_count_only_in_psilabs_own_tables(lab):
    body = "1,1,practice,1,0\n1,1,main,0,0\n1,,main,1,1\n1,None,main,1,1\n,,,1,1\n1,1,main,1,0\n"
    text = f"intensity,response,trial_type,valid,analysed\n{body}1,1,main,1,1"
    unanswered = {"no response": 2, "not a trial": 1}
    (ours,) = table_samples(read(text))
    assert ours.data.trials == 1
    assert ours.left_out == {"practice": 1, "not valid": 1, "not analysed": 1} | unanswered
    (theirs,) = table_samples(read(text.replace("analysed", "cued")))
    assert (theirs.data.trials, theirs.left_out) == (4, unanswered)


def test_a_folder_of_tables_with_their_own_layouts(lab):
    files = {
        "a/run.csv": "row,intensity,response\nx,0.5,1",
        "b/run.txt": "response;intensity;row\n0;1,5;x\n1;1,5;y",
        "b/aborted.csv": "participant,date",
        "b/._run.csv": "\0",
        "README.txt": "Notes",
    }
    for name, text in files.items():
        (lab / name).parent.mkdir(exist_ok=True)
        (lab / name).write_text(text)
    reading = TableOptions({"intensity": []}, by=["file", "row", "intensity"], where=[("row", "x")])
    trials = read_trials([Path(), Path("a/run.csv")], reading)
    assert rows(trials) == [[0.5, 0, 1], [1.5, 1, 0]]
    assert [trials.place(row) for row in range(2)] == ["a/run.csv, row 2", "b/run.txt, row 2"]
    assert [sample.cell["file"] for sample in table_samples(trials)] == ["a/run.csv", "b/run.txt"]
    assert "aborted.csv has no trials" in trials.notes[0]
    with pytest.raises(UserError, match=r"1\.csv, row 2, column id: 'AB' differs from 'ab'"):
        read("id,intensity,response\nab,1,1", "id,intensity,response\nAB,1,1", by=["id"])


def test_a_data_set_brings_its_subjects_and_sessions(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED, {"counterbalancing": None})
    for subject in ("007", "8"):
        psilab("run", config, "--subject", subject, *SIMULATED)
    root = lab / "data/speed-simulated"
    by = ["subject", "session"]
    samples = table_samples(read_trials([root], TableOptions({"s1": [], "s2": []}, by=by)))
    assert [(*s.cell.values(), s.data.trials, s.left_out) for s in samples] == [
        (subject, "algorithm", 20, {"practice": 2}) for subject in ("007", "8")
    ]
    people = pd.read_csv(root / "participants.tsv", sep="\t").assign(withdrawn=[0, 1])
    people.to_csv(root / "participants.tsv", sep="\t", index=False)
    ran = psilab("fit", config, "data")
    assert "withdrew: subject 8" in ran.err and "Read 20 trials" in ran.err
    assert "simulated data" in ran.out


def test_text_dimensions(psilab, lab):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cue": ["none", "Left"] * 1500, "x": rng.choice(np.arange(-3, 5), 3000)})
    table["response"] = rng.random(3000) < stats.norm.cdf(table.x - (table.cue == "Left"))
    table.to_csv(lab / "t.csv")
    (lab / "c.yaml").write_text(
        "study: cue\nstimuli: {x: {from: -3, to: 4, steps: 8}, cue: {values: [none, left]}}\n"
        "parameters: {shift: {from: -2, to: 2, steps: 21}}\n"
        "models: {m: {formula: \"1 / (1 + exp(-1.7 * (x - shift * (cue == 'left'))))\"}}\n"
    )
    for options in ([], ["--where", "cue=left", "--value", "cue=left"]):
        (group,) = psilab("fit", "c.yaml", "t.csv", *options, "--json").json["groups"]
        assert group["models"]["m"]["parameters"]["shift"] == pytest.approx(1, abs=0.15)
    assert "mean left?" in psilab("fit", "c.yaml", "t.csv", "--value", "cue=lft", status=1).err
    with pytest.raises(UserError, match="row 3, column cue: 'up' is not among"):
        read("cue,response\nnone,1\nup,0", dimensions={"cue": ["none", "left"]})


def test_derived_values_and_texts_in_figures(psilab, lab):
    # Counts in exact proportion to the model, which a fit must therefore give back.
    (lab / "t.csv").write_text(
        "x,cue,k,n\n1,none,50,100\n1,Left,25,100\n3,left,50,100\n1,up,50,100"
    )
    (lab / "c.yaml").write_text(
        "study: cue\nstimuli: {cue: {values: [none, left, up]}, x: {values: [1, 3]}}\n"
        "derived: {level: log(x), cued: \"cue == 'left'\"}\n"
        "parameters: {shift: {from: -2, to: 2, steps: 21}}\n"
        "models: {m: {formula: 1 / (1 + exp(shift * cued - level))}}\n"
    )
    (group,) = psilab("fit", "c.yaml", "t.csv", *COUNTS, "--json").json["groups"]
    assert group["models"]["m"]["parameters"]["shift"] == pytest.approx(np.log(3), abs=1e-4)
    axes = Figure().subplots(3)
    fit("c.yaml", "t.csv", columns={"successes": "k", "total": "n"}).plot_curves(col="cue", ax=axes)
    assert [(ax.get_title(), ax.get_xlabel()) for ax in axes] == [
        (f"cue {cue}", "X") for cue in ("none", "left", "up")
    ]
    (lab / "t.csv").write_text("x,cue,k,n\n1,none,5,10\n-1,left,2,10")
    error = psilab("fit", "c.yaml", "t.csv", *COUNTS, status=1).err
    assert "row 3: model m cannot take cue=left, x=-1" in error


def test_a_config_with_no_models_is_refused(psilab, lab):
    (lab / "c.yaml").write_text("study: s\nstimuli: {intensity: {values: [0.1, 1]}}\n")
    error = psilab("fit", "c.yaml", CASES / "cue_valid.csv", status=1).err
    assert "c.yaml" in error and "fit needs a model" in error


def test_a_table_past_a_limit_is_refused_unparsed(lab):
    with pytest.raises(UserError, match="past the limit of 5,000,000 rows"):
        read('intensity,response\n"never closed' + "\n" * 5_000_001)
    with pytest.raises(UserError, match="past the limit of 2,000 columns"):
        read("intensity,response" + ",x" * 2000)
    (lab / "big.csv").write_bytes(bytes(2**20 + 1))
    with pytest.raises(UserError, match="larger than the limit of 1 MB"):
        read_limited(lab / "big.csv", 1)


def test_the_command_line_starts_without_pandas():
    code = "import sys, experiments.cli as c; c.command_line(); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
