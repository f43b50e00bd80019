"""What befalls participants.tsv and withdrawals."""

import shutil

import pandas as pd
import pytest
from support import write_config

from experiments.loop import TrackLoop

STUDY = {
    "tracks.threshold.stop.trials": 4,
    "sessions": {"one": {"tracks": ["threshold"]}, "two": {"tracks": ["threshold"]}},
    "participants": {"name": {}},
}
ROOT = "data/psychometric"
TABLE = f"{ROOT}/participants.tsv"


@pytest.fixture
def config(lab):
    return write_config(lab, "psychometric", STUDY)


def sit(config, subject, meanwhile=lambda: None):
    trials = TrackLoop(config, subject, participant={"name": f"Name{subject}"}, data="data")
    for _ in trials:
        if trials.thisN == 2:
            meanwhile()
        trials.addResponse(1)


def table():
    return pd.read_csv(TABLE, sep="\t", dtype=str, index_col=0, keep_default_na=False)


@pytest.mark.parametrize("undone", ["data", "other"])
def test_merge_keeps_a_withdrawal_and_says_how_to_take_it_back(psilab, lab, config, undone):
    sit(config, "1")
    said = psilab("withdraw", config, "--subject", 1).err
    shutil.copytree("data", "other")
    said += psilab("withdraw", config, "--subject", 1, "--undo", "--data", undone).err
    said += psilab("merge", config, "other").err
    assert "psilab withdraw --subject 1 --undo" in said and "Take care" not in said
    assert table().withdrawn["sub-1"] == "1"
    for data in ("data", "other"):
        psilab("withdraw", config, "--subject", 1, "--undo", "--data", data)
    assert "withdraw" not in psilab("merge", config, "other").err
    assert table().withdrawn["sub-1"] == "0"


@pytest.mark.parametrize("gone", ["", "enrolment.json"])
def test_a_new_subjects_answers_outlast_their_folder(lab, config, gone):
    sit(config, "1", lambda: (lab / ROOT / "sourcedata/sub-1" / gone).rename(lab / "away"))
    assert table().name["sub-1"] == "Name1"


def test_a_deleted_column_takes_the_answers_that_awaited_their_row(psilab, lab, config):
    def delete_names():
        table().drop(columns="name").to_csv(TABLE, sep="\t")
        shutil.copytree("data", "crashed")

    sit(config, "1")
    sit(config, "2", delete_names)
    psilab("merge", config, "crashed", "--data", "third")
    assert "name" not in table()
    files = [p for top in ("data", "third") for p in (lab / top).rglob("*") if p.is_file()]
    assert not [path for path in files if b"Name2" in path.read_bytes()]


def test_a_lost_table_comes_back_as_the_message_says(psilab, lab, config):
    sit(config, "1")
    shutil.copytree("data", "other")
    (lab / TABLE).unlink()
    assert "replace it with a backup's or another" in psilab("merge", config, "other").err
    shutil.copy("other/psychometric/participants.tsv", TABLE)
    assert "deleted" not in psilab("merge", config, "other").err
    assert table().name["sub-1"] == "Name1"


def test_stray_quotes_swallow_no_subjects(lab, config, capsys):
    for name in "123":
        sit(config, name)
    text = (lab / TABLE).read_text().replace("Name1", '"Name1').replace("Name3", 'Name3"')
    (lab / TABLE).write_text(text)
    sit(config, "1")
    said = capsys.readouterr().err
    assert "stray quote in the row of sub-1" in said and "has gone" not in said
    assert (lab / TABLE).read_text() == text


@pytest.mark.parametrize(("typed", "left"), [("1", "0"), ("yes", "yes")])
def test_a_withdrawal_by_hand_is_answered_once(config, capsys, typed, left):
    sit(config, "1")
    table().assign(withdrawn=typed).to_csv(TABLE, sep="\t")
    sit(config, "2")
    assert capsys.readouterr().err.count("give psilab withdraw --subject 1.") == 1
    assert table().withdrawn["sub-1"] == left
