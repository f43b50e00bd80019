"""What a lab deletes, mends or renames stays so, through every later command and merge."""

import json
import shutil
from contextlib import closing

import pandas as pd
import pytest
import yaml
from support import write_config

from experiments.loop import TrackLoop
from experiments.storage.contents import Contents
from experiments.storage.record import Record

STUDY = {
    "tracks.threshold.stop.trials": 4,
    "sessions": {"one": {"tracks": ["threshold"]}, "two": {"tracks": ["threshold"]}},
    "participants": {"name": {}, "age": {"from": 18}},
}
ROOT = "data/psychometric"
OTHER = "other/psychometric"
NAMES = {"1": "Wilhelmina", "2": "Bartholomew", "3": "Philippa"}


@pytest.fixture
def config(lab):
    return write_config(lab, "psychometric", STUDY)


@pytest.fixture
def sit(config):
    def call(subject, data="data", **answers):
        given = {"name": NAMES.get(subject, "X"), "age": 25} | answers
        trials = TrackLoop(config, subject, participant=given, data=data)
        for trial in trials:
            trials.addResponse(trial["intensity"] > 0.05)

    return call


def table(root):
    path = f"{root}/participants.tsv"
    return pd.read_csv(path, sep="\t", dtype=str, index_col=0, keep_default_na=False)


def save(root, frame):
    frame.to_csv(f"{root}/participants.tsv", sep="\t", na_rep="n/a")


def put(root, subject, column, cell):
    frame = table(root)
    frame.loc[f"sub-{subject}", column] = cell
    save(root, frame)


def holding(folder, text):
    """The files that have a text in their name or among their bytes."""
    return [
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if text in path.name or (path.is_file() and text.encode() in path.read_bytes())
    ]


def as_released(root):
    """Records used to hold the answers too, and enrolments knew nothing of the table's cells."""
    for path in root.glob("sourcedata/*/enrolment.json"):
        enrolment = json.loads(path.read_bytes())
        del enrolment["cells"]
        path.write_text(json.dumps(enrolment))
        for record in path.parent.glob("*.sqlite"):
            answers = {"participant": enrolment["participant"]}
            Contents.read(record).with_header(answers).write(record)


@pytest.mark.parametrize("released", [False, True])
def test_a_deleted_column_or_cell_is_gone_from_every_file(lab, sit, released):
    sit("1"), sit("2", age=77)
    if released:
        as_released(lab / ROOT)
        assert len(holding(lab, "Wilhelmina")) == 3
    trials = (
        Record.read(lab / ROOT / "sourcedata/sub-2/sub-2_ses-one.sqlite").rows if released else None
    )
    save(ROOT, table(ROOT).drop(columns=["name", "session_order"]))
    put(ROOT, "2", "age", "")
    sit("1")  # with the same answers as before
    assert holding(lab, "Wilhelmina") + holding(lab, "Bartholomew") + holding(lab, '"77"') == []
    assert table(ROOT).to_dict("list") == {"age": ["25", ""], "withdrawn": ["0", "0"]}
    if released:
        (path,) = lab.glob(f"{ROOT}/sourcedata/sub-2/*.sqlite")
        assert Record.read(path).rows == trials
    sit("3")
    assert table(ROOT).name.tolist() == ["n/a", "n/a", "Philippa"]
    assert "session_order" not in table(ROOT)


def test_a_mended_answer_replaces_the_old_one_everywhere(lab, sit):
    sit("1")
    as_released(lab / ROOT)
    put(ROOT, "1", "name", "W")
    sit("1")
    assert (holding(lab, "Wilhelmina"), table(ROOT).name.tolist()) == ([], ["W"])


def test_a_row_that_has_gone_is_neither_put_back_nor_lost(lab, sit, capsys):
    sit("1"), sit("2")
    save(ROOT, table(ROOT).drop("sub-2"))
    sit("1")
    assert "the row of sub-2 has gone" in capsys.readouterr().err
    assert holding(lab / ROOT, "Bartholomew") == ["sourcedata/superseded/sub-2_answers.json"]
    assert table(ROOT).loc["sub-2", ["name", "withdrawn"]].tolist() == ["n/a", "0"]


def test_a_backup_of_sourcedata_alone_gives_the_table_again(lab, sit):
    sit("1"), sit("2")
    put(ROOT, "1", "name", "")
    put(ROOT, "2", "age", "26")
    sit("1")
    shutil.copytree(lab / ROOT / "sourcedata", lab / OTHER / "sourcedata")
    sit("2", "other")
    assert table(OTHER)[["name", "age"]].values.tolist() == [["n/a", "25"], ["Bartholomew", "26"]]


def test_an_answer_waits_while_the_table_cannot_be_written(lab, sit):
    sit("1")
    path = lab / ROOT / "participants.tsv"
    sound = path.read_bytes()
    path.write_bytes(b"\xe9" + sound)
    sit("2")
    path.write_bytes(sound)
    sit("1")
    assert table(ROOT).name.tolist() == ["Wilhelmina", "Bartholomew"]


def test_a_withdrawal_shows_even_if_its_column_was_deleted(psilab, config, sit):
    sit("1")
    save(ROOT, table(ROOT).drop(columns="withdrawn"))
    sit("2")
    assert "withdrawn" not in table(ROOT)
    psilab("withdraw", config, "--subject", 2)
    assert table(ROOT).withdrawn["sub-2"] == "1"


@pytest.mark.parametrize("released", [False, True])
def test_each_merge_carries_the_cells_that_were_mended_since(psilab, lab, config, sit, released):
    sit("1", "other")
    if released:
        as_released(lab / OTHER)
    put(OTHER, "1", "glasses", "no")
    shutil.copytree(lab / "other", lab / "backup")
    psilab("merge", config, "other")
    for age, glasses in (("26", "yes"), ("27", "lenses")):
        put(OTHER, "1", "age", age)
        put(OTHER, "1", "glasses", glasses)
        assert f"and is now {age}" in psilab("merge", config, "other").err
        assert table(ROOT).loc["sub-1", ["age", "glasses"]].tolist() == [age, glasses]
    assert "but stays 27" in psilab("merge", config, "backup").err
    assert table(ROOT).age["sub-1"] == "27"


def test_a_merge_undoes_nothing_that_was_mended_or_deleted_here(psilab, lab, config, sit):
    sit("1", "other")
    psilab("merge", config, "other")
    put(ROOT, "1", "age", "30")
    put(OTHER, "1", "age", "31")
    save(ROOT, table(ROOT).drop(columns="name"))
    sit("1", "other"), sit("2", "other")
    as_released(lab / OTHER)
    for _ in range(2):
        said = psilab("merge", config, "other").err
        assert "is 31 in" in said and "the column name was deleted" in said
        assert holding(lab / ROOT, "Wilhelmina") + holding(lab / ROOT, "Bartholomew") == []
        assert table(ROOT).age.tolist() == ["30", "25"] and "name" not in table(ROOT)


def test_a_merge_brings_nothing_that_was_deleted_there(psilab, lab, config, sit):
    sit("1", "other")
    as_released(lab / OTHER)
    save(OTHER, table(OTHER).drop(columns="name"))
    psilab("merge", config, "other")
    assert (holding(lab / ROOT, "Wilhelmina"), table(ROOT).age["sub-1"]) == ([], "25")


def test_merge_and_rename_carry_every_file_of_a_subject(psilab, lab, config, sit):
    sit("1", "other")
    theirs, ours = (lab / root / "sourcedata/sub-1" for root in (OTHER, ROOT))
    files = {
        "sub-1_ses-one_sitting-1_eye.edf": b"samples",
        "gaze/sub-1_ses-one_sitting-2.hdf5": b"more",
        "gaze/tracker.sqlite": b"its own",
        "sub-12_seating.txt": b"left",
    }
    (theirs / "gaze").mkdir()
    for name, content in files.items():
        (theirs / name).write_bytes(content[:3])  # as if still being written
    psilab("merge", config, "other")
    for name, content in files.items():
        (theirs / name).write_bytes(content)
    (ours / "sub-12_seating.txt").write_bytes(b"right")
    assert "differs from the file here" in psilab("merge", config, "other").err
    psilab("merge", config, "other")
    psilab("rename", config, 1, 7)
    folder = ours.with_name("sub-7")
    files = {name.replace("sub-1_", "sub-7_"): content for name, content in files.items()}
    del files["sub-12_seating.txt"]
    assert {name: (folder / name).read_bytes() for name in files} == files
    assert sorted(path.read_bytes() for path in folder.glob("sub-12_*")) == [b"left", b"right"]


def test_an_old_id_stays_in_nothing_that_psilab_wrote(psilab, lab, sit):
    prior = {"data_set": "psychometric", "subjects": ["Maria", "1"], "models": {}}
    config = write_config(lab, "psychometric", STUDY, {"analysis.exclude": {"Maria": "Ill"}})
    sit("Maria"), sit("2")
    (record,) = lab.glob(f"{ROOT}/sourcedata/sub-2/*.sqlite")
    Contents.read(record).with_header({"population_prior": prior}).write(record)
    pooled = lab / "configs/psychometric-prior.yaml"
    pooled.write_text(yaml.safe_dump(prior))
    (events,) = lab.glob(f"{ROOT}/sub-Maria/*/beh/*.tsv")
    (lab / ROOT / "sourcedata/superseded").mkdir()
    shutil.copy(events, lab / ROOT / "sourcedata/superseded")
    events.with_name("sub-Maria_ses-one_eeg.set").write_text("Made by hand")
    psilab("note", config, "--subject", "Maria", "Maria was late")
    psilab("analyze", config)
    (lab / ROOT / "derivatives/report/ours.txt").write_text("Made by hand")
    assert "derivatives/report/report.html" in holding(lab / ROOT, "Maria")

    with closing(TrackLoop(config, "2")):
        assert "is using subject 2" in psilab("rename", config, "Maria", 7, status=1).err
    said = psilab("rename", config, "Maria", 7).err
    (note,) = lab.glob(f"{ROOT}/sourcedata/sub-7/note-*")
    assert sorted(holding(lab, "Maria")) == [
        "configs/psychometric.yaml",
        note.relative_to(lab).as_posix(),
    ]
    assert note.name in said and "psychometric.yaml still has" in said
    assert Record.read(record).header.population_prior.subjects == ["7", "1"]
    assert yaml.safe_load(pooled.read_text())["subjects"] == ["7", "1"]
    assert len(holding(lab / ROOT, "Made by hand")) == 2
