import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import CONFIGS, outside_data, write_config
from support.grids import log_mean, with_eta
from support.tables import table_samples

from experiments import UserError
from experiments.tables.trials import TableOptions, read_trials

CURVE = {"intensity": []}
ROWS = [("007", 0.125, 0), ("007", 0.5, 1), ("7", 0.125, 1), ("007", 0.5, 1), ("7", 1.5, 0)]
EXPECTED = {"007": ([0.125, 0.5], [[1, 0], [0, 2]]), "7": ([0.125, 1.5], [[0, 1], [1, 0]])}
STOCKER = {
    1: ([-290.8112, -282.2649, -280.8727], [-286.975, -276.480, -273.030]),
    2: ([-301.5359, -291.1812, -290.6264], [-297.078, -286.613, -284.225]),
}


def read(path, **options):
    samples = table_samples(read_trials([path], TableOptions(CURVE, **{"by": ["id"]} | options)))
    return {
        s.cell["id"]: (s.data.stimuli["intensity"].tolist(), s.data.counts.tolist())
        for s in samples
    }


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,intensity,response", "{0},{1},{2}"),
        ("ID\t Intensity \tRESPONSE", "{0}\t {1} \t{2}.0"),
        ("sep=;\nid;intensity;response", "{0};{comma};{truth}"),
        ("Pilot, März,,\n\nid,intensity,response,\n,,,", '"{0}","{comma}",{2},\n'),
        ("id intensity response", "{0}  {1} {2}"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_tables_as_people_save_them(lab, header, row, encoding):
    rows = [row.format(*r, comma=str(r[1]).replace(".", ","), truth=bool(r[2])) for r in ROWS]
    (lab / "t.csv").write_text("\n".join([header, *rows]), encoding, newline="\r\n")
    assert read(lab / "t.csv") == EXPECTED


def test_workbooks_labels_and_counts(lab):
    table = pd.DataFrame(ROWS, columns=["id", "intensity", "response"])
    table.replace({"response": {0: "No", 1: "yes"}}).to_excel(
        lab / "t.xlsx", index=False, startrow=2
    )
    assert read(lab / "t.xlsx", labels={"no": 0, "yes": 1}) == EXPECTED
    table.groupby(["id", "intensity"]).response.agg(k="sum", n="size").to_csv(lab / "t.csv")
    assert read(lab / "t.csv", columns={"successes": "k", "total": "n"}) == EXPECTED
    assert list(
        read(lab / "t.csv", columns={"successes": "k", "total": "n"}, where=[("id", "7")])
    ) == ["7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,level,response\n1,1,1", "no column intensity. Its columns are: id, level, response"),
        (
            "id,intensity,response\n1,1,1\n\n1,high,1",
            "row 4, column intensity: 'high' is not a number",
        ),
        ("id,intensity,response\n1,1,1\n1,1,2", "row 3, column response: '2' is not a response"),
        ("id,intensity,response\n1,,1", "row 2, column intensity: there is a response but no"),
        ("id;intensity;response\n1;1,250;1", "could mean 1.25 or 1250"),
        ("id;intensity;response\n1;1.250;1\n1;0,5;1", "could mean 1.25 or 1250"),
        ("id,intensity,response\n1,1,1\n1,0,5,1\n1,1,1", "row 3: it has 4 cells"),
        ("id,intensity,response\n1,1,1\n1,2,0\nTotal,3,1", "row 4: this looks like a summary"),
        ("id,intensity,response\nZoé,1,1\nzoé,2,0", "row 3, column id: 'zoé' differs from 'Zoé'"),
        ("id,intensity,response,response\n1,1,1,0", "2 columns named response"),
        ('id,intensity,response\n1,1,1\n"1,1,1\n1,1,0\n', "row 3"),
    ],
)
def test_bad_tables_are_refused(lab, text, message):
    (lab / "t.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(lab / "t.csv")


@pytest.mark.parametrize("subject", STOCKER)
def test_stocker(psilab, subject):
    options = "--column s1=ref_speed --column s2=test_speed --column response=test_seen_faster "
    options += "--where ref_contrast=0.5 --where test_contrast=0.5 --json"
    table = outside_data(f"human/stocker2006_sub{subject}.csv")
    (group,) = psilab("fit", CONFIGS / "speed.yaml", table, *options.split()).json["groups"]
    evidence, likelihood = STOCKER[subject]
    assert group["trials"] == 480
    assert [m["grid_log_evidence"] for m in group["models"].values()] == pytest.approx(
        evidence, abs=1e-3
    )
    assert [m["log_likelihood"] for m in group["models"].values()] == pytest.approx(
        likelihood, abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("header_only", 1, "no trials"),
        ("staircase_v3.0.2", 1, "all 146 responses are 0"),
        ("staircase_short_v3.1.4", 0, "Participant 000 (16 trials)"),
    ],
)
def test_psychopys_own_output(psilab, name, status, words):
    options = (
        "--column intensity=trials.intensity --column response=trials.response --by participant"
    )
    table = outside_data(f"psychopy/gilmore_{name}.csv")
    ran = psilab("fit", CONFIGS / "psychometric.yaml", table, *options.split(), status=status)
    assert words in ran.out + ran.err


def test_dallmanns_counts(psilab, lab):
    grids = {"mu": [1, 16], "sigma": [0.5, 20]}
    config = write_config(
        lab, "psychometric", {"parameters": grids, "models": {"n": "normal"}, "tracks": None}
    )
    options = "--column intensity=speed --column successes=faster --column failures=slower"
    options += " --where vibration=0"
    table = outside_data("human/dallmann2015_tactile_speed.csv")
    (group,) = psilab("fit", config, table, *options.split(), "--json").json["groups"]
    assert (
        group["trials"]
        == pd.read_csv(table).query("vibration == 0")[["faster", "slower"]].sum().sum()
    )
    assert group["models"]["n"]["parameters"]["mu"] == pytest.approx(8.5, abs=0.5)


def test_target_selection_and_hostile_labels(psilab, lab):
    rng, names = np.random.default_rng(0), ["=cmd|'x'!A1", "<script>$a_$[/b]\x1b[2J"]
    phase = rng.choice(np.linspace(0, 5.5, 8), 6000)
    soa = rng.choice(np.linspace(-250, 250, 9), 6000)
    response = rng.random(6000) < stats.norm.cdf(soa, 20 + 45 * np.sin(phase + 1), 80)
    table = pd.DataFrame({"who": names * 3000, "phase": phase, "soa": soa, "response": response})
    table.to_csv(lab / "t.csv")
    ran = psilab("fit", CONFIGS / "target_selection.yaml", "t.csv", "--by", "who", "--out", "out")
    assert ran.out.count("strongly favoured the sinusoidal") == 2
    assert "[/b]" in ran.out and "\x1b" not in ran.out
    assert "<script>" not in (lab / "out/report.html").read_text("utf-8")
    delays = pd.read_csv(lab / "out/tables/balanced-delay.csv")
    assert delays.who[0] == "'" + names[0]
    truth = 20 + 45 * np.sin(delays["phase (rad)"] + 1)
    assert ((delays["95% low"] < truth) & (truth < delays["95% high"])).sum() >= 13
    assert np.abs(delays["Balanced delay (ms)"] - truth).max() < 25


def test_json_and_csv_give_the_continuous_verdict_and_json_the_grids_too(psilab, lab):
    x, yes = np.array([-2, -1, 0, 1, 2]), np.array([1, 5, 21, 39, 48])
    pd.DataFrame({"intensity": x, "successes": yes, "total": 50}).to_csv(lab / "t.csv")
    grids = {"mu": [-1, 0, 1], "sigma": 1}
    models = {
        "free": {"formula": "normal(intensity, mu, sigma)"},
        "fixed": {"formula": "normal(intensity, 0, sigma)"},
    }
    changes = {"parameters": grids, "models": models, "tracks": None}
    config = write_config(lab, "psychometric", changes, {"stimuli.intensity": x.tolist()})

    def log_evidence(mu, prefix):
        """A session's grid has no overdispersion."""
        chances = stats.norm.cdf(x[:, None], mu)
        logs = with_eta(chances, np.column_stack([50 - yes, yes]), 100)[1]
        return log_mean(logs[0] if prefix else logs)

    command = ("fit", config, "t.csv", "--column", "successes=successes", "--column", "total=total")
    (group,) = psilab(*command, "--out", "out", "--json").json["groups"]
    found = group["models"]["free"]
    written = pd.read_csv(lab / "out/tables/model-comparison.csv").iloc[0]
    for prefix, mu in (("", np.linspace(-1, 1, 2001)), ("grid_", grids["mu"])):
        wanted = log_evidence(mu, prefix)
        assert found[f"{prefix}log_evidence"] == pytest.approx(wanted, abs=0.05)
        assert found[f"{prefix}probability"] == pytest.approx(
            special.expit(wanted - log_evidence([0], prefix)), abs=0.015
        )
    for key in ("log_evidence", "probability"):
        assert written[key] == pytest.approx(found[key])
    assert abs(found["probability"] - found["grid_probability"]) > 0.05
    (group,) = psilab(*command, "--posterior", "particles", "--json").json["groups"]
    assert group["models"]["free"]["grid_probability"] is None
    assert group["models"]["free"]["grid_log_evidence"] is None
