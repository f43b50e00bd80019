"""psilab export: what it keeps out, and that its folder analyses as the original does."""

import gzip
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

import pandas as pd
import PIL.Image
import pytest
import yaml
from support import (
    FIXTURES,
    PSILAB,
    SIMULATED,
    SMALL_SPEED,
    environment,
    sit,
    write_config,
    write_monitor,
)
from support.display import BeatingRig

from experiments import load_study
from experiments.config.document import Document
from experiments.config.editing import config_text
from experiments.config.schema.grids import number_or_text
from experiments.errors import UserError
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.storage.contents import Contents
from experiments.storage.dataset import DataSet
from experiments.storage.export import exported_study, write_export
from experiments.storage.export_paths import StandIns, without_folders
from experiments.storage.record import Record

MODEL = """
import numpy as np

def curve(level, threshold):
    return 0.98 - 0.48 * np.exp(-((level / threshold) ** {power}))
"""
STUDY = """
study: faces  # SECRETcomment
data_dir: {lab}/SECRETdata
monitor: {lab}/monitor.yaml
participants:
  age: {{from: 18, to: 89, unit: year}}
  name: {{question: SECRETquestion}}
stimuli: {{level: {{from: 0.05, to: 0.8, steps: 6, log: true}}}}
parameters: {{threshold: {{from: 0.05, to: 0.8, steps: 9, log: true}}}}
models: {{curve: "../SECRETmodels/curve.py:curve"}}
population_prior: prior.yaml
trial:
  vary: {{face: [happy, sad]}}
  phases:
    - seconds: 0.2
      show:
        - image:
            file: "{lab}/SECRET_images - Uni/{{face}}.png"
            size_deg: {size}
            contrast: level
  answers: {{left: happy, right: sad}}
  correct: answer == face
tracks: {{psi: {{rule: psi, stop: {{trials: 25}}}}}}
sessions: {{main: {{tracks: [psi]}}}}
background_cd_m2: 40
text: {{instructions: Say which.}}
"""
DEVICE = """
from stimuli.devices import Device, Event

class Logger(Device):
    path: str

    def open(self, bench):
        self.now = bench.now
        self.events = []

    def on_trial(self, number):
        where = "/".join(["", "srv", "Ann SECRET".lower(), "log.txt"])
        self.events = [Event(self.now(), "lost", f"no such file: '{where}'")]

    def poll(self):
        while self.events:
            yield self.events.pop()
"""


def contents_of(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def holding(folder, *secrets):
    """The files whose name or bytes hold a secret, in any case, as it is or escaped for JSON."""
    spellings = {text for secret in secrets for text in (secret, json.dumps(secret)[1:-1])}
    found = []
    for name, content in contents_of(folder).items():
        searched = name.encode() + (gzip.decompress(content) if name.endswith(".gz") else content)
        if any(text.encode().lower() in searched.lower() for text in spellings):
            found.append(name)
    return found


def numbers(ran):
    """The result of `analyze --json`, without what names a folder."""
    (result,) = ran.json["data_sets"]
    return {key: result[key] for key in result.keys() - {"report", "data_set", "problems"}}


def write_prior(path, mean):
    parameters = {"threshold": {"mean": mean, "sd": 0.5}}
    models = {"curve": {"prior": 1, "broad_share": 0.2, "parameters": parameters}}
    prior = {"data_set": "faces-simulated", "subjects": ["SECRETgone", "7"], "models": models}
    path.write_text(yaml.safe_dump(prior))


def study_with_secrets(psilab, lab):
    """Two versions of a design, with a secret in every place where a lab can leave one."""
    config = lab / "configs" / "faces.yaml"
    for name in ("configs", "SECRETmodels", "SECRET_images - Uni"):
        (lab / name).mkdir()
    write_monitor(lab, calibrated=f"{datetime.now(timezone.utc):%Y-%m-%d}")
    for face, grey in (("happy", 255), ("sad", 0)):
        PIL.Image.new("L", (8, 8), grey).save(lab / "SECRET_images - Uni" / f"{face}.png")
    # The later ID comes first, so that only the times tell which version is the first.
    for subject, version in (("3", 1), ("SECRETgone", 1), ("1", 2), ("2", 2)):
        config.write_text(STUDY.format(lab=lab.as_posix(), size=version), "utf-8")
        (lab / "SECRETmodels" / "curve.py").write_text(MODEL.format(power=version))
        write_prior(lab / "configs" / "prior.yaml", -version)
        answers = "--field", "age=31", "--field", f"name=SECRETname{subject}"
        observer = "--observer", "curve:threshold=0.2", "--no-display"
        psilab("run", config, "--subject", subject, "--seed", ord(subject[0]), *observer, *answers)
    simulated = "--data-set", "simulated"
    psilab("note", config, "SECRETnote", "--subject", "1", *simulated)
    psilab("withdraw", config, "--subject", "SECRETgone", "--reason", "SECRETreason", *simulated)
    with config.open("a") as file:
        file.write("analysis: {notes: true, exclude: {sub-SECRETgone: SECRETwhy, 2: slept}}\n")

    root = lab / "SECRETdata" / "faces-simulated"
    table = pd.read_csv(root / "participants.tsv", sep="\t", dtype=str).set_index("participant_id")
    table["phone"] = "SECRETphone"
    table["vision"] = "corrected"
    table.loc["sub-2", "age"] = "32"
    table.to_csv(root / "participants.tsv", sep="\t")
    credits = {"Name": "Faces", "BIDSVersion": "1.11.0", "Authors": ["A", "B"], "Own": "SECRET"}
    (root / "dataset_description.json").write_text(json.dumps(credits))
    (root / "README").write_text("SECRETreadme")
    (root / "sourcedata" / "superseded").mkdir()
    (root / "sourcedata" / "superseded" / "sub-1_answers.json").write_text("SECRETanswers")
    (root / "sourcedata" / "sub-1" / "tracker.edf").write_text("SECRETtracker")
    record = root / "sourcedata" / "sub-1" / "sub-1_ses-main.sqlite"
    # Older records hold the answers, and a database viewer leaves tables and free pages.
    Contents.read(record).with_header({"participant": {"name": "SECRETname1"}}).write(record)
    with closing(sqlite3.connect(record)) as database:
        database.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE kept AS SELECT 'SECRETtable';"
            "CREATE TABLE gone AS SELECT 'SECRETpage'; DROP TABLE gone;"
        )
    assert b"SECRETpage" in record.read_bytes()
    return config, root


def test_no_secret_leaves_the_lab_and_the_numbers_are_the_same(psilab, lab, tmp_path):
    config, root = study_with_secrets(psilab, lab)
    before = contents_of(root)
    options = "--data-set", "simulated", "--field", "age", "--field", "vision", "--jobs", 1
    result = psilab("export", config, "--out", "out", *options, "--json").json
    assert contents_of(root) == before
    assert (result["subjects"], result["withdrawn"]) == (["1", "2", "3"], 1)
    assert "tracker.edf" in result["warnings"][-1]
    export = Path(shutil.move(lab / "out", tmp_path / "received"))
    assert holding(export, "secret", lab.name) == []
    today = f"{datetime.now(timezone.utc):%Y-%m-%d}"
    assert [name for name in holding(export, today) if "/figures/" not in name] == []

    table = pd.read_csv(export / "participants.tsv", sep="\t")
    assert {*table} == {"participant_id", "age", "vision", "session_order", "withdrawn"}
    assert table.age.tolist() == [31, 32, 31]
    assert json.loads((export / "dataset_description.json").read_text())["Authors"] == ["A", "B"]
    code = export / "code"
    assert {path.read_text() for path in code.rglob("curve.py")} == {
        MODEL.format(power=power) for power in (1, 2)
    }
    priors = [yaml.safe_load(path.read_text()) for path in code.rglob("*prior.yaml")]
    assert sorted(p["models"]["curve"]["parameters"]["threshold"]["mean"] for p in priors) == [
        -2,
        -1,
    ]
    versions = json.loads((code / "versions.json").read_text())
    assert versions["analysis"]["pandas"] == pd.__version__
    assert list(versions["earlier_files"].values()) == [["sub-3_ses-main"]] * 2
    starts = [
        [Record.read(path).sittings[0].started for path in sorted(top.glob("*/sub-[13]/*.sqlite"))]
        for top in (root, export)
    ]
    assert starts[1][1] == datetime(1900, 1, 1, tzinfo=timezone.utc)
    assert starts[1][0] - starts[1][1] == starts[0][0] - starts[0][1]
    page = (export / "derivatives/report/report.html").read_text("utf-8")
    assert "Another subject withdrew" in page

    original = numbers(psilab("analyze", config, "--json", "--jobs", 1))
    for name in ("configs", "SECRETdata", "SECRETmodels", "SECRET_images - Uni"):
        shutil.rmtree(lab / name)
    received = contents_of(export)
    repeated = numbers(psilab("analyze", export, "--json", "--jobs", 1))
    assert contents_of(export) == received
    assert (tmp_path / "received-report" / "report.html").exists()
    assert len(repeated.pop("warnings")) == len(original.pop("warnings")) == 1
    assert repeated == original
    assert len(original["groups"]) == 3
    psilab("check", exported_study(export).config, "--monitor", "monitor.yaml")  # finds the images

    if PSILAB:  # under Wine, no commands are installed
        validator = shutil.which("bids-validator-deno", path=Path(PSILAB).parent)
        ran = subprocess.run(
            [validator, "--json", export], capture_output=True, env=environment(lab)
        )
        verdict = json.loads(ran.stdout)
        issues = verdict["issues"]["issues"]
        assert [i for i in issues if i["severity"] == "error" or "COLUMN" in i["code"]] == []
        assert sorted(verdict["summary"]["subjects"]) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "config",
    sorted(FIXTURES.glob("format-*/configs/*.yaml")),
    ids=lambda path: f"{path.parts[-3]}-{path.stem}",
)
def test_records_of_every_format_keep_their_trials(lab, config):
    shutil.copytree(config.parents[1], lab / "lab")
    study = load_study(lab / "lab" / "configs" / config.name)
    source = DataSet.of(study, None, "simulated")
    write_export(study, source, lab / "out")
    exported = exported_study(lab / "out")
    copy = load_study(exported.config).config
    assert copy.model_dump() == study.config.model_dump() | {"participants": {}}
    for path in source.record_paths("1"):
        original = Contents.read(path)
        shared = Contents.read(exported.root / path.relative_to(source.root))
        assert shared.format == original.format
        assert shared.tables["trials"] == original.tables["trials"]
        assert shared.header["config"]["tracks"] == original.header["config"]["tracks"]


def test_opl_of_format_1_gives_the_same_numbers(psilab, lab):
    shutil.copytree(FIXTURES / "format-1", lab, dirs_exist_ok=True)
    psilab("export", "configs/opl.yaml", "--out", "out", "--data-set", "simulated", "--jobs", 1)
    original = numbers(psilab("analyze", "configs/opl.yaml", "--json", "--jobs", 1))
    assert numbers(psilab("analyze", "out", "--json", "--jobs", 1)) == original


def test_paths_in_a_real_sittings_settings_and_messages_are_hidden(lab):
    devices = [{"logger.py:Logger": {"path": r"C:\Users\SECRET\markers.txt"}}]
    config = write_config(lab, "speed", SMALL_SPEED, {"devices": devices})
    (config.parent / "logger.py").write_text(f"# From {lab}/old\n{DEVICE}", "utf-8")
    monitor = write_monitor(lab, devices={"gaze": {"address": "SECRETaddress"}})
    study = load_study(config)
    source = run(study, Request("1", monitor=str(monitor), stop_after=2), BeatingRig()).data_set
    secrets = "/srv/ann", "Users", "SECRETaddress", lab.name
    assert all(holding(source.root, secret) for secret in secrets)
    summary = write_export(study, source, lab / "out")
    assert holding(lab / "out", *secrets) == []
    assert "logger.py contained the path" in summary.warnings[0]
    (table,) = lab.glob("out/sub-1/*/beh/*_events.tsv")
    assert "no such file: 'elsewhere/log.txt'" in table.read_text()


def test_images_of_sessions_to_come_are_exported_and_changed_ones_are_named(psilab, lab):
    source = lab / "faces.yaml"
    source.write_text(STUDY.format(lab=".", size=1))
    sessions = {name: {"tracks": ["psi"], "values": {"set": name}} for name in ("first", "later")}
    image = {"file": "{set}/{face}.png", "size_deg": 1, "contrast": "level"}
    changes = {"sessions": sessions, "trial.phases": [{"seconds": 0.2, "show": [{"image": image}]}]}
    plain = dict.fromkeys(["participants", "population_prior", "monitor", "data_dir"])
    config = write_config(lab, source, changes, plain, {"models.curve": "curve.py:curve"})
    (config.parent / "curve.py").write_text(MODEL.format(power=2) + "# From /mnt/ann/old.py")
    images = [f"{name}/{face}.png" for name in sessions for face in ("happy", "sad")]
    for name in images:
        (config.parent / name).parent.mkdir(exist_ok=True)
        PIL.Image.new("L", (8, 8), 0).save(config.parent / name)
    sit(psilab, config, 1, "curve:threshold=0.2", "--stop-after", 5)
    PIL.Image.new("L", (8, 8), 9).save(config.parent / "first/sad.png")
    options = "--out", "out", "--data-set", "simulated", "--jobs", 1, "--json"
    changed, path = psilab("export", config, *options).json["warnings"]
    assert changed.startswith("first/sad.png has changed")
    assert path.startswith("code/curve.py seems to hold a path")
    for name in images:
        assert (lab / "out/code" / name).read_bytes() == (config.parent / name).read_bytes()


def test_the_report_names_a_record_by_its_path_in_the_export(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED)
    psilab("run", config, "--subject", "1", "--session", "psi", *SIMULATED, "--seed", 1)
    write_config(lab, "speed", SMALL_SPEED, {"sessions.psi": None, "counterbalancing": None})
    psilab("export", config, "--out", "Ann's", "--data-set", "simulated", "--jobs", 1)
    page = (lab / "Ann's/derivatives/report/report.html").read_text("utf-8")
    assert f"Problem: {Path('sourcedata/sub-1/sub-1_ses-psi.sqlite')} is of session" in page
    assert holding(lab / "Ann's", lab.name, "psilab-export") == []


def test_only_an_untouched_export_is_replaced_and_a_failure_leaves_nothing(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED)
    for subject in (1, 2):
        sit(psilab, config, subject, SIMULATED[1], "--stop-after", 3)
    study = load_study(config)
    source = DataSet.of(study, None, "simulated")
    out = lab / "out"
    write_export(study, source, out)
    source.withdraw("2")

    def fail(draft):
        raise UserError("no report")

    def refused(folder, message, **options):
        before = contents_of(lab), sorted(lab.iterdir())
        with pytest.raises(UserError, match=message):
            write_export(study, DataSet.of(study, None, "simulated"), folder, **options)
        assert (contents_of(lab), sorted(lab.iterdir())) == before

    refused(out, "no report", add_report=fail)
    refused(lab / "new", "no report", add_report=fail)
    refused(out, "has no column age", fields=["age"])
    refused(lab / "configs", "is not an export")
    refused(config, "is not an export")
    refused(lab, "holds the working folder")
    refused(source.root / "derivatives" / "shared", "the study's own data")
    refused(lab / "data" / "speed", "the study's own data")
    (out / "LICENSE").write_text("ours")
    refused(out, "LICENSE was added or changed")
    (out / "LICENSE").unlink()
    assert holding(out, "sub-2")
    write_export(study, source, out)
    assert holding(out, "sub-2") == []
    source.record_paths("1")[0].write_bytes(b"not a record")
    refused(out, "nothing was exported.*is damaged")

    assert "add --data-set" in psilab("export", config, "--out", "new", status=1).err
    assert "not a folder that psilab export wrote" in psilab("analyze", "data", status=1).err
    assert "leave out --data" in psilab("analyze", out, "--data", "data", status=1).err


def test_folders_get_stand_ins_of_their_own_and_other_texts_stay():
    paths = ["/a/b_c/m.py:f", "/a/b c/m.py:f", r"D:\x\{set}\1.png", "../m.py", "../../m.py"]
    texts = ["/ba/", "cd/m²", "/ for left", "x / y", "faces/{face}.png", "/a/b cd"]
    stand_ins = StandIns(paths + texts[:-1], [], [])
    assert stand_ins.in_data(paths) == [
        "elsewhere/1/m.py:f",
        "elsewhere/2/m.py:f",
        r"elsewhere/3\{set}\1.png",
        "elsewhere/4/m.py",
        "elsewhere/5/m.py",
    ]
    assert stand_ins.in_data(texts) == texts
    relative = StandIns(["../ann_lee/{face}.png"], [], [])
    assert relative.in_text("set by ../ann lee/{face}.png") == "set by elsewhere/1/{face}.png"
    assert without_folders(r"in C:\Ann Lee\x.py: 3 cd/m²") == "in elsewhere/x.py: 3 cd/m²"


def test_a_rewritten_config_keeps_texts_apart_from_numbers():
    data = Document(Path(), 'levels: ["008", 008, "1e3", 1e3, "1.50", no]').data
    levels = Document(Path(), config_text(data)).data["levels"]
    assert list(map(number_or_text, levels)) == ["008", 8, "1e3", 1000, "1.50", "no"]
