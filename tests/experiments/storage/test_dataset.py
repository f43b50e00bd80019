"""Records and tables that are copied, merged, renamed, held or edited."""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing

import pandas as pd
import pytest
from support import FIXTURES, SIMULATED, SMALL_SPEED, events, write_config, write_monitor
from support.display import Rig

from experiments import load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage import record as records
from experiments.storage.record import Record
from experiments.storage.writer import Writer

ROOT = "data/speed-simulated"
RECORD = f"{ROOT}/sourcedata/sub-1/sub-1_ses-algorithm.sqlite"
SIMULATED_SET = ("--data-set", "simulated")


@pytest.fixture
def config(lab):
    return write_config(lab, "speed", SMALL_SPEED, {"counterbalancing": None})


@pytest.fixture
def sit(psilab, config):
    return lambda subject, *options, **status: psilab(
        "run", config, "--subject", subject, *SIMULATED, *options, **status
    )


def problems(psilab, config):
    return " ".join(psilab("status", config, "--json").json["simulated"]["problems"])


def snapshot(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.suffix in (".sqlite", ".tsv")
    }


def test_a_participants_table_that_does_not_decode_is_left_alone(lab, sit):
    sit(1, "--stop-after", 1)
    path = shutil.copyfile(
        FIXTURES / "cases" / "participants_mac_roman.tsv", lab / ROOT / "participants.tsv"
    )
    before = path.read_bytes()
    assert "not UTF-8" in sit(2, "--stop-after", 1).err
    assert path.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_all_that_a_lab_wrote_survives(lab, sit, encoding):
    sit(1, "--stop-after", 1)
    path, (sidecar,) = lab / ROOT / "participants.tsv", lab.rglob("*_events.json")
    path.write_text(
        'note\tparticipant_id\tnote\r\n"très\tbien"\tsub-1\t007\r\nsoon\tsub-9\t\r\n',
        encoding,
        newline="",
    )
    sidecar.write_text(json.dumps(json.loads(sidecar.read_bytes()) | {"InstitutionName": "Ours"}))
    sit(1, "--stop-after", 1), sit(2, "--stop-after", 1)
    table = pd.read_csv(path, sep="\t", dtype=str, index_col="participant_id")
    assert table.loc["sub-1", ["note", "note.1"]].tolist() == ["très\tbien", "007"]
    assert (list(table.index), table.note["sub-9"]) == (["sub-1", "sub-9", "sub-2"], "soon")
    assert json.loads(sidecar.read_bytes())["InstitutionName"] == "Ours"


def test_a_table_follows_its_record_whatever_their_dates(psilab, lab, config, sit):
    sit(1, "--stop-after", 8)
    shutil.copytree(lab / "data", lab / "backup/data")
    sit(1)
    shutil.copy(lab / RECORD, lab / "backup" / RECORD)
    os.utime(lab / "backup" / RECORD, (0, 0))
    psilab("analyze", config, "--data", "backup/data")
    assert len(events(lab / "backup")) == 22


def test_a_shorter_record_copied_over_a_longer_one_loses_no_table(psilab, lab, config, sit):
    sit(1, "--stop-after", 8)
    short = (lab / RECORD).read_bytes()
    sit(1)
    (lab / RECORD).write_bytes(short)
    assert "holds trials or edits" in psilab("analyze", config).out
    (kept,) = lab.glob(f"{ROOT}/sourcedata/superseded/*.tsv")
    assert (len(events(lab)), len(pd.read_csv(kept, sep="\t"))) == (8, 22)


def test_the_same_command_writes_a_table_that_a_kill_prevented(lab, sit):
    sit(1), sit(1)
    shutil.rmtree(lab / ROOT / "sub-1")
    assert "finished every session" in sit(1, status=1).err
    assert len(events(lab, session="algorithm")) == 22


def test_a_deleted_record_takes_its_table_out_of_the_data_set(psilab, lab, config, sit):
    sit(1), sit(2)
    (lab / RECORD).unlink()
    psilab("analyze", config)
    assert not (lab / ROOT / "sub-1").exists()
    assert "superseded" in problems(psilab, config)


def test_merge_adds_subjects_and_takes_the_longer_copy(psilab, lab, config, sit):
    sit(1, "--stop-after", 5), sit(2, "--stop-after", 5)
    shutil.copytree(lab / "data", lab / "other")
    sit(1, "--data", "other"), sit(3, "--data", "other"), sit(2)
    before = snapshot(lab / "other")
    merged = psilab("merge", config, "other", "--json").json
    assert [len(merged[key]) for key in ("added", "lengthened", "already_here")] == [1, 1, 1]
    assert [len(events(lab, subject)) for subject in "123"] == [22, 22, 22]
    assert (snapshot(lab / "other"), problems(psilab, config)) == (before, "")
    assert len(psilab("merge", config, "other", "--json").json["already_here"]) == 3


def test_merge_refuses_two_people_until_one_is_renamed(psilab, lab, config, sit):
    sit(2), sit(2, "--data", "other", "--session", "psi"), sit(5, "--data", "other")
    before = snapshot(lab / "data")
    assert "may be two people" in psilab("merge", config, "other", status=1).err
    assert snapshot(lab / "data") == before
    psilab("rename", config, 2, "2b", "--data", "other", *SIMULATED_SET)
    psilab("merge", config, "other")
    subjects = psilab("status", config, "--json").json["simulated"]["subjects"]
    assert {row["subject"]: row["next"] for row in subjects} == {
        "2": "psi",
        "2b": "algorithm",
        "5": "psi",
    }


def test_merge_refuses_copies_that_went_different_ways(psilab, lab, config, sit):
    sit(1, "--stop-after", 3)
    shutil.copytree(lab / "data", lab / "other")
    sit(1, "--stop-after", 1), sit(1, "--stop-after", 1), sit(1, "--data", "other")
    assert "different trials" in psilab("merge", config, "other", status=1).err


def test_a_plain_copy_of_two_people_is_noticed_by_every_command(psilab, lab, config, sit):
    sit(1), sit(1, "--data", "other", "--session", "psi", "--stop-after", 2), sit(2)
    shutil.copytree(lab / "other", lab / "data", dirs_exist_ok=True)
    assert "contradict each other" in problems(psilab, config)
    assert "contradict each other" in sit(1, status=1).err
    assert "contradict each other" in psilab("pool", config, *SIMULATED_SET, status=1).err
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    assert ([g["group"]["subject"] for g in result["groups"]], len(result["problems"])) == (
        ["sub-2"],
        1,
    )
    psilab("merge", config, "--same-person", 1)
    assert sit(1, "--json").json["finished"]


def test_a_renamed_subject_goes_on_and_leaves_no_trace(psilab, lab, config, sit):
    sit("Maria", "--stop-after", 5, "--seed", 1), sit(2, "--seed", 1)
    shutil.copytree(lab / "data", lab / "backup")
    assert "choose another ID" in psilab("rename", config, "Maria", 2, *SIMULATED_SET, status=1).err
    psilab("rename", config, "Maria", 7, *SIMULATED_SET)
    files = [path for path in (lab / ROOT).rglob("*") if path.is_file()]
    assert [p for p in files if "maria" in str(p).lower() or b"Maria" in p.read_bytes()] == []
    sit(7)
    assert events(lab, "7").s2.tolist() == events(lab, "2").s2.tolist()
    assert "who is called 7 here" in psilab("merge", config, "backup", status=1).err
    shutil.copytree(lab / "backup", lab / "data", dirs_exist_ok=True)
    assert "subjects 7 and Maria contradict" in problems(psilab, config)


def test_simulated_records_never_count_as_real(psilab, lab, config, sit):
    for subject in "123":
        sit(subject), sit(subject)
    (lab / ROOT).rename(lab / "data/speed")
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    assert result["groups"] == result["estimates"] == []
    assert "holds simulated data" in result["problems"][0]
    assert "has 0 subjects" in psilab("pool", config, status=1).err


def test_a_record_that_another_program_holds_is_not_called_damaged(
    psilab, lab, config, sit, monkeypatch
):
    sit(1, "--stop-after", 2)
    monkeypatch.setattr(records, "_TIMEOUT_S", 0.01)
    with closing(sqlite3.connect(lab / RECORD)) as viewer:
        viewer.execute("BEGIN EXCLUSIVE")
        said = problems(psilab, config) + sit(1, status=1).err
    assert said.count("held by another program") >= 2
    assert "damaged" not in said
    assert sit(1, "--json").json["finished"]


def test_a_reader_pauses_a_session_and_loses_nothing(lab, sit, monkeypatch):
    def append(writer, trial, original=Writer.append):
        if trial.fields.trial == 4:
            viewer = sqlite3.connect(lab / RECORD, check_same_thread=False)
            viewer.execute("BEGIN")
            viewer.execute("SELECT * FROM trials").fetchone()
            threading.Thread(target=lambda: (writer.held.wait(30), viewer.close())).start()
        original(writer, trial)

    monkeypatch.setattr(Writer, "append", append)
    assert "PAUSED. Another program" in sit(1).err
    assert events(lab).trial.tolist() == list(range(1, 23))


def test_a_session_that_goes_on_at_another_distance_says_so_everywhere(psilab, lab, config, capsys):
    for distance in (57, 70):
        monitor = str(write_monitor(lab, distance_cm=distance))
        run(load_study(config), Request("1", monitor=monitor, stop_after=4), Rig())
    assert "distance 57 cm, then 70 cm" in capsys.readouterr().err
    sidecar = json.loads(next(lab.rglob("*_events.json")).read_bytes())
    assert "ScreenDistance" not in sidecar["StimulusPresentation"]
    assert [(s["FirstTrial"], s["ScreenDistance"]) for s in sidecar["Sittings"]] == [
        (1, 0.57),
        (5, 0.7),
    ]
    assert "from trial 5 on: distance 57 cm, then 70 cm" in psilab("analyze", config).out


def test_a_sidecar_takes_a_measurement_that_only_the_first_sitting_has(lab, config):
    for measured in ({"light_delay_s": 0.01}, {}):
        monitor = str(write_monitor(lab, **measured))
        run(load_study(config), Request("1", monitor=monitor, stop_after=4), Rig())
    sidecar = json.loads(next(lab.rglob("*_events.json")).read_bytes())
    assert "LightDelay" not in sidecar["StimulusPresentation"]
    assert [sitting.get("LightDelay") for sitting in sidecar["Sittings"]] == [0.01, None]


def test_a_renamed_session_is_neither_hidden_nor_repeated(psilab, lab, config, sit):
    sit(1)
    sessions = {
        "first": SMALL_SPEED["sessions"]["algorithm"],
        "psi": SMALL_SPEED["sessions"]["psi"],
    }
    write_config(lab, "speed", SMALL_SPEED, {"counterbalancing": None, "sessions": sessions})
    (row,) = psilab("status", config, "--json").json["simulated"]["subjects"]
    assert (row["sessions"]["first"]["state"], row["next"]) == ("finished", "psi")
    sit(1)
    assert "finished every session" in sit(1, status=1).err
    assert psilab("analyze", config, "--json").json["data_sets"][0]["groups"][0]["trials"] == 30
    assert Record.read(lab / RECORD).header.session == "algorithm"
