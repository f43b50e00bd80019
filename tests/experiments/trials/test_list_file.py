"""Lists of trials are read as people save them, or refused by row and column."""

import csv
import io

import numpy as np
import PIL.Image
import pytest
from openpyxl import Workbook
from support.lists import ROWS, list_config, phases, sit

from experiments import UserError, load_study
from experiments.config.schema.lists import TrialList
from experiments.presentation.dry_run import dry_run
from experiments.trials.list_file import read_list

CLEAN = "word,x,old,face\ncafé,-1.5,True,007\nice cream,2,FALSE,12\nnone,0.25,true,003\n"
COLUMNS = {
    "word": ["café", "ice cream", "none"],
    "x": [-1.5, 2, 0.25],
    "old": [1, 0, 1],
    "face": ["007", "12", "003"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, content, name="list.csv", **keys):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_list(path, TrialList(file=name, **keys))


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "Words for session 2\n" + CLEAN,
        "Stimuli\n" + CLEAN,
        "Words, second try,,\n,,,\n" + CLEAN,
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("\n", ",,\n") + ",,,,,\n" * 20_000,
        CLEAN.replace("\n", "\n\n"),
        "".join(f",{line.replace(',', ',,', 1)}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("word,x,old", " word , x\u00a0,old ").replace(",2,", ", 2 ,"),
        "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
    ],
    ids=lambda content: repr(content[:30]),
)
def test_a_file_as_people_save_it_gives_the_clean_list(tmp_path, content):
    assert read(tmp_path, content).columns == COLUMNS


def test_a_workbook_gives_the_same_and_asks_which_sheet(tmp_path):
    rows = [["Words"], [], [*COLUMNS], ["café", -1.5, True, "007"], ["ice cream", 2.0, False, 12]]
    rows += [[], ["none", "0,25", True, "003"]]
    found = read(tmp_path, workbook(trials=rows), "list.xlsx")
    assert found.columns == COLUMNS and found.row_numbers == [4, 5, 7]
    two = workbook(notes=[["ask Ann"]], trials=rows)
    with pytest.raises(UserError, match=r"sheets notes, trials; .*sheet: NAME"):
        read(tmp_path, two, "list.xlsx")
    assert read(tmp_path, two, "list.xlsx", sheet="trials").columns == COLUMNS


@pytest.mark.parametrize(
    "cells",
    [
        ["ice cream", "hot dog", "red wine"],
        ["s", "#", "% of", "word", "NA", "-", "total"],
        ["Yes, he did.", 'She said "no"', "a;b"],
        ["faces\\neutral.png", "faces/happy 2.png"],
    ],
)
@pytest.mark.parametrize("alone", [True, False])
def test_any_text_is_a_stimulus(tmp_path, cells, alone):
    text = io.StringIO()
    rows = [["word", "n"], *([cell, 1] for cell in cells)]
    csv.writer(text).writerows(row[:1] if alone else row for row in rows)
    assert read(tmp_path, text.getvalue()).columns["word"] == cells


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("żółć", "windows-1250"), ("мир", "cp1251"), ("été", "mac-roman"), ("café", "windows-1252")],
)
@pytest.mark.parametrize("rest", ["", ";1"])
def test_an_old_encoding_must_be_declared(tmp_path, capsys, word, encoding, rest):
    text = f"word{rest and ';n'}\n{word}{rest}\n"
    with pytest.raises(UserError, match=r"list.csv is not in UTF-8.*CSV UTF-8.*encoding: "):
        read(tmp_path, text.encode(encoding))
    for saved in (encoding, "utf-8"):
        assert read(tmp_path, text.encode(saved), encoding=encoding).columns["word"] == [word]
    for wrong, problem in (("polish", "no encoding polish"), ("ascii", "nor in ascii")):
        with pytest.raises(UserError, match=problem):
            read(tmp_path, text.encode(encoding), encoding=wrong)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("cell", ["TRUE", "1.50", "2.0", "+3", "1e3"])
@pytest.mark.parametrize("name", ["word", "copy"])
def test_a_cell_is_shown_as_it_was_typed_or_refused(lab, cell, name):
    rows = f"word,target_x,validity\n7,1.50,a\n{cell},1,a\n"
    changes = {
        "trial.phases": phases(f'text: {{text: "{{{name}}}", height_deg: 1}}'),
        "derived": {"copy": "word if target_x else previous.word"},
        "no_previous": {"word": "x"},
    }
    with pytest.raises(UserError, match=r"row 3, column word: .* would show it .*text: \[word\]"):
        load_study(list_config(lab, changes, rows))
    changes["trial.list"] = {"file": "cueing.csv", "text": ["word"]}
    assert {row[name] for row in sit(list_config(lab, changes, rows)).rows} == {"7", cell}


@pytest.mark.parametrize(("value", "form"), [(True, "General"), (1.5, "0.00"), (0.5, "0%")])
def test_a_cell_that_a_sheet_shows_in_its_own_way_is_not_shown(tmp_path, value, form):
    book = Workbook()
    for row in (["x", "word"], [value, 7], [value, value]):
        book.active.append(row)
    book.active["B3"].number_format = form
    book.save(path := tmp_path / "list.xlsx")
    assert read_list(path, TrialList(file=path.name), ["other"]).length == 2
    with pytest.raises(UserError, match=r"row 3, column word: .*format Text"):
        read_list(path, TrialList(file=path.name, text=["word"]), ["word"])


@pytest.mark.parametrize(("file", "ending"), [("{picture}", ".png"), ("{picture}.png", "")])
def test_paths_from_windows_work_anywhere(lab, file, ending):
    shown = phases(f'image: {{file: "{file}", size_deg: 3, contrast: 0.5}}')
    rows = f"picture,target_x,validity\nimg\\b{ending},1,a\nimg\\new{ending},1,a\n"
    config = list_config(lab, {"trial.phases": shown}, rows)
    (config.parent / "img").mkdir()
    for name in ("b", "new"):
        PIL.Image.fromarray(np.zeros((4, 4), np.uint8)).save(config.parent / f"img/{name}.png")
    assert not dry_run(load_study(config), None, None).problems[1:]


def test_one_column_keeps_its_decimal_commas(tmp_path):
    assert read(tmp_path, "x\n0,5\n1,5\n2,25\n").columns == {"x": [0.5, 1.5, 2.25]}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.filterwarnings("ignore")
def test_it_agrees_with_psychopy(tmp_path, separator):
    from psychopy.data import importConditions

    text = "word|x|old|corrAns\nred|-1.5|True|left\ntwo\\nlines|2|False|right\n"
    text = text.replace("|", separator).replace(".", "," if separator == ";" else ".")
    ours = read(tmp_path, text)
    theirs = importConditions(str(tmp_path / "list.csv"))
    assert [ours.row(1), ours.row(2)] == [dict(row) for row in theirs]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\nx,y\n1,2\n\n3,\n", "row 5, column y: '' is empty"),
        ("x,y\n1,2\n3,4 deg\n5,6\n", "row 3, column y: '4 deg' is not a number"),
        ("x,y\n1,a\nNaN,b\n", "row 3, column x: 'NaN' is not a number"),
        ("x,y\n1,a\n2,#REF!\n", "row 3, column y: '#REF!' is a spreadsheet error"),
        ("x,y\n1,2\n3,4\n0,5,6\n", "row 4, column 3: '6' is under no heading"),
        ("x,,y\n1,5,2\n3,6,4\n", "row 2, column 2: '5' is under no heading"),
        ("x,x\n1,2\n", "row 1: two columns are named x"),
        ("1,2\n3,4\n", "row 1: the heading 1 is a number"),
        ("cue side,y\n1,2\n", 'cannot be used as a name.*rename: {"cue side": cue_side}'),
        ("correct,y\n1,2\n", 'has a meaning of its own.*"correct": listed_correct'),
        ("x,y\n", "has no trials"),
        ("\n,,\n", "is empty"),
        ('word\n"open\nshut\n', "a quote is never closed"),
        pytest.param("x,y\n" + "1,2\n" * 10_001, "limit of 10,000 rows", id="too long"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=f"list.csv.*{message}"):
        read(tmp_path, content)


def test_the_config_can_mend_headings_and_say_what_is_text(tmp_path):
    content = "cue side,sign,notes\n1,3,\n2,B,check this\n"
    found = read(tmp_path, content, rename={"cue side": "side"}, ignore=["notes"], text=["sign"])
    assert found.columns == {"side": [1, 2], "sign": ["3", "B"]}
    assert found.place(2, ["side"]) == "list.csv, row 3, column cue side"
    assert read(tmp_path, "x,y\n" + "1,2\n" * 10_000).length == 10_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trial.list": "other.csv"}, "trial.list: there is no file"),
        ({"trial.list": {"file": "cueing.csv", "sheat": "a"}}, "did you mean sheet"),
        ({"derived": {"ok": 'validity == "vaild"'}}, "never 'vaild'; did you mean valid"),
        ({"trial.vary": {"cue_x": [1, 2]}}, "has a column cue_x, and the config has that name"),
        ({"trial.phases": phases("text: {text: validity, height_deg: 1}")}, 'write "{validity}"'),
        ({"trial.correct": "key == validity"}, "`answer` in its place.*{left: left, right: right}"),
        ({"stimuli": {"cue_x": [5]}}, "cueing.csv, row 2, column cue_x is -5"),
        ({"stimuli": {"size": [1, 2]}}, "no track to choose the level of size"),
        ({"models": {"m": {"formula": "Phi(cue_x)"}}}, "column cue_x under `stimuli` too"),
        ({"trial.list": {"file": "cueing.csv", "where": "cue_x > 9"}}, "meets this condition"),
        (
            {"trial.phases": phases("disc: {size_deg: -size}"), "derived": {"size": "cue_x"}},
            r"size_deg: cueing.csv, row 3, column cue_x: this is -5",
        ),
        (
            {"trial.correct": "answer == sign(target_x + cue_x)"},
            "cueing.csv, row 5, column cue_x or target_x: no answer is correct",
        ),
    ],
)
def test_a_config_that_does_not_suit_its_list_is_refused(lab, changes, message):
    with pytest.raises(UserError, match=message):
        dry_run(load_study(list_config(lab, changes)), None, None)


def test_what_does_not_fit_the_screen_is_named_by_row_and_column(lab):
    rows = ROWS + "5,60,invalid\n" + "5,5,valid\n" * 300 + "-70,5,invalid\n"
    config = list_config(lab, {"trial.phases": phases("disc: {size_deg: 0.01}")}, rows)
    fine_everywhere = dry_run(load_study(config), None, None).problems[1:]
    assert len(fine_everywhere) == 1 and "cueing.csv" not in fine_everywhere[0]
    problems = dry_run(load_study(list_config(lab, rows=rows)), None, None).problems[1:]
    assert [problem.partition(": the stimuli would reach")[0] for problem in problems] == [
        "cueing.csv, row 7, column target_x",
        "cueing.csv, row 308, column cue_x",
    ]


@pytest.mark.parametrize("command", [["check"], ["run", "--subject", "1", "--pilot"]])
def test_a_missing_or_broken_image_is_named_before_a_window_opens(psilab, lab, command):
    shown = phases('image: {file: "{picture}", size_deg: 3, contrast: 0.5}')
    rows = "picture,target_x,validity\n" + "".join(f"{name}.png,1,valid\n" for name in "abcd")
    config = list_config(lab, {"trial.phases": shown}, rows)
    for name in "ac":
        PIL.Image.fromarray(np.zeros((4, 4), np.uint8)).save(config.parent / f"{name}.png")
    (config.parent / "d.png").write_text("not a picture")
    error = psilab(command[0], config, *command[1:], status=1).err
    assert "cueing.csv, row 3, column picture" in error and "row 5, column picture" in error
    assert "row 2" not in error and "row 4" not in error


def test_a_cell_never_loses_its_quotation_marks(tmp_path):
    with pytest.raises(UserError, match=r"row 3: .* would lose its quotation marks"):
        read(tmp_path, 'word\tx\ngo\t1\n"Stop" he said\t2\n')
    saved = 'word,x\n"go" ,1\n"""Stop"", ""now"" he said",2\n5" disk,3\n'
    assert read(tmp_path, saved).columns["word"] == ["go", '"Stop", "now" he said', '5" disk']


def test_a_shown_column_keeps_its_heading_though_every_row_has_a_comma(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("word\nYes, please\nNo, thanks\n")
    columns = read_list(path, TrialList(file=path.name), {"word"}).columns
    assert columns == {"word": ["Yes, please", "No, thanks"]}
