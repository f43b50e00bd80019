import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure
from support import PSILAB, SIMULATED, SMALL_OPL, SMALL_SPEED, environment, events, write_config

from experiments import analyze
from experiments.storage.record import Record

LONGER = {"tracks.adaptive.stop.trials": 150, "tracks.random.stop.trials": 30}


def finish(psilab, config, subjects):
    for subject in subjects:
        for _ in range(2):
            psilab("run", config, "--subject", subject, *SIMULATED, "--seed", subject)


def test_the_report_of_a_study_under_way(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED, LONGER)
    finish(psilab, config, "13")
    psilab("run", config, "--subject", "2", *SIMULATED, "--stop-after", 40, "--seed", 2)
    psilab("withdraw", config, "--subject", "3", "--data-set", "simulated")
    (result,) = psilab("analyze", config, "--json").json["data_sets"]
    assert [(g["group"]["subject"], g["trials"]) for g in result["groups"]] == [
        ("sub-1", 190),
        ("sub-2", 38),
    ]
    page = Path(result["report"]).read_text("utf-8")
    assert (
        page.index("data are simulated") < page.index("Across all 2") < page.index("Data quality")
    )
    assert "set to end after 150 trials" in page
    assert page.count("two Gabors, a reference and a probe") == 1
    assert "Weber fraction β (beta) was uniform from 0.01 to 0.5" in page
    # Each rule's panel ends where that rule's track did.
    results = analyze(config, data_set="simulated", exclude={"2": "unfinished"}, jobs=1)
    axes = results.plot_models(ax=Figure().subplots(3))
    assert [ax.get_title() for ax in axes] == ["adaptive trials", "psi trials", "random trials"]
    (weber,) = (line for line in axes[0].lines if line.get_label() == "weber")
    (final,) = (row["p_weber"] for row in result["tracks"] if row["track"] == "adaptive")
    assert weber.get_ydata()[-1] == pytest.approx(final, rel=1e-3)
    assert not re.search(r"src=\"(?!data:)|<script|<link|https?:", page)
    links = re.findall(r'href="([^"#]+)"', page)
    assert all(f'id="{place}"' in page for place in re.findall(r'href="#([^"]+)"', page))
    assert all((Path(result["report"]).parent / link).exists() for link in links)
    assert {
        f"figures/{name}.pdf"
        for name in ("probabilities-group", "curves-sub-1", "stimuli-adaptive-sub-2")
    } <= {*links}
    # The exported table, through `fit`, gives the same answer as the record.
    (table,) = lab.glob("data/*/sub-2/*/beh/*.tsv")
    (refitted,) = psilab("fit", config, table, "--json").json["groups"]
    for name, model in result["groups"][1]["models"].items():
        assert refitted["models"][name]["log_evidence"] == pytest.approx(model["log_evidence"])


@pytest.mark.skipif(not PSILAB, reason="under Wine, no commands are installed")
def test_both_tasks_pass_the_bids_validator(psilab, lab, tmp_path):
    finish(psilab, write_config(lab, "speed", SMALL_SPEED), "1")
    sessions = {"first": {"dots": 10, "tracks": ["noise"]}, "then": {"dots": 10, "blocks": 2}}
    config = write_config(
        lab, "opl", SMALL_OPL, {"sessions": sessions, "tracks.noise.stop.trials": 5}
    )
    for _ in sessions:
        psilab("run", config, "--subject", "1", "--observer", "ideal", "--no-display")
    validator = shutil.which("bids-validator-deno", path=Path(PSILAB).parent)
    for name in ("speed", "opl"):
        # The validator will not read below /dev, where `lab` may be.
        copy = shutil.copytree(lab / "data" / f"{name}-simulated", tmp_path / name)
        command = [validator, "--json", copy]
        ran = subprocess.run(command, capture_output=True, text=True, env=environment(lab))
        verdict = json.loads(ran.stdout)
        issues = verdict["issues"]["issues"]
        assert [i for i in issues if i["severity"] == "error" or "COLUMN" in i["code"]] == []
        assert verdict["summary"]["tasks"] == [name]


def test_what_a_lab_adds_to_the_data_set_is_kept(psilab, lab):
    config, root = write_config(lab, "speed", SMALL_SPEED), lab / "data/speed-simulated"
    finish(psilab, config, "1")
    added = "participant_id\thand\nsub-1\tgauchère\nsub-9\tdroitier\n"
    (root / "participants.tsv").write_text(added, "utf-16")
    (root / "README").write_text("ours")
    finish(psilab, config, "2")
    table = pd.read_csv(root / "participants.tsv", sep="\t", index_col=0, na_filter=False)
    assert table.hand.to_dict() == {"sub-1": "gauchère", "sub-9": "droitier", "sub-2": "n/a"}
    assert (root / "README").read_text() == "ours"


def test_a_population_prior_serves_newcomers_only_and_stays_with_the_record(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED, LONGER)
    pool = ("pool", config, "--data-set", "simulated")
    assert "3 or more" in psilab(*pool, status=1).err
    finish(psilab, config, "123")
    psilab("run", config, "--subject", "4", *SIMULATED, "--stop-after", 5)
    prior = psilab(*pool, "--json").json
    assert prior["subjects"] == ["1", "2", "3"]
    changes = {"population_prior": "speed-prior.yaml", "sessions.extra": {"tracks": ["random"]}}
    write_config(lab, "speed", SMALL_SPEED, LONGER, changes)

    def prior_of(subject):
        ran = psilab(
            "run",
            config,
            "--subject",
            subject,
            "--session",
            "extra",
            *SIMULATED,
            "--stop-after",
            1,
            "--seed",
            1,
            "--json",
        )
        return Record.read(ran.json["record"]).header.model_dump()["population_prior"]

    assert prior_of("1") is None
    assert prior_of("5")["models"] == prior["models"]
    assert events(lab, "5").p_generalized[0] == pytest.approx(
        prior["models"]["generalized"]["prior"], abs=0.1
    )
    Path(prior.pop("file")).write_text(yaml.safe_dump(prior | {"subjects": ["9"]}))
    assert prior_of("5")["subjects"] == ["1", "2", "3"]
    for subject in "1234":
        psilab("withdraw", config, "--subject", subject, "--data-set", "simulated")
    (config.parent / "speed-prior.yaml").write_text(yaml.safe_dump(prior))
    assert (
        "subject 1, who has withdrawn"
        in psilab("run", config, "--subject", "6", *SIMULATED, status=1).err
    )
    psilab("analyze", config, "--out", "out")
    assert "sub-5 used a population prior pooled from 3" in (lab / "out/report.html").read_text(
        "utf-8"
    )
