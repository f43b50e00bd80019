"""Each shipped study, rehearsed, gives back what its simulated subjects were given."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CONFIGS, write_config

from experiments import analyze, load_study
from experiments.lab import DEMOS, demo_config
from experiments.presentation.dry_run import dry_run
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.simulation.methods import distinct_holdings
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.rehearsal import rehearse


def estimates_and_truths(lab, name, parameter, subjects):
    """Each track's estimate, the ends of its interval, and the truth."""
    # Its own 80 trials are too few for every estimate to come as close as the test asks.
    changes = {"tracks.psi.stop.trials": 300} if name == "two_interval" else {}
    config = write_config(lab, name, changes)
    data_set = rehearse(load_study(config), lab, subjects, cores=1)
    for subject in data_set.subjects():
        for record in data_set.records(subject)[0]:
            for (condition, _), found in record.header.track_results.items():
                row = next(row for row in record.rows if row.text("condition") == condition)
                truth = record.header.observer.at(row)[parameter]
                yield found[parameter], *found[f"{parameter}_95"], truth


@pytest.mark.parametrize(
    ("name", "parameter", "subjects", "ratio", "difference"),
    [
        ("coherence", "threshold", 2, 0.3, 0),
        ("two_interval", "weber", 2, 0.4, 0),
        ("csf", "peak", 3, 0.3, 0),
        ("adaptation", "mu", 2, 0, 0.19),
        ("training", "threshold", 2, 0.35, 0),
    ],
)
def test_a_rehearsal_recovers_the_truth(lab, name, parameter, subjects, ratio, difference):
    found, low, high, truth = np.transpose(
        list(estimates_and_truths(lab, name, parameter, subjects))
    )
    assert len(set(truth)) >= subjects
    assert found == pytest.approx(truth, rel=ratio, abs=difference)
    assert ((truth < low) | (truth > high)).sum() <= 1


def rehearsed(lab, name, subjects, changes=None):
    """A rehearsal's results, and a function that gives a subject's true values on such a trial."""
    config = write_config(lab, name, changes or {})
    data_set = rehearse(load_study(config), lab, subjects, cores=1)
    results = analyze(config, data_set="simulated", data=data_set.root.parent, jobs=1)

    def truth(subject, **trial):
        ((record,), _) = data_set.records(subject.removeprefix("sub-"))
        return record.header.observer.at(trial)

    return results, truth


def misses(estimates, truths):
    return ((truths < estimates.low) | (truths > estimates.high)).sum()


def test_the_cueing_study_recovers_its_validity_effect(lab):
    results, truth = rehearsed(lab, "cueing", 6)
    (effect,) = results.differences.query("name == 'response_time'").itertuples()
    assert {effect.first, effect.second} == {"valid", "invalid"}
    assert abs(effect.estimate) == pytest.approx(0.03, abs=0.012)
    assert effect.p < 0.01
    times = results.estimates.query("name == 'response_time'")
    reacting = [
        truth(row.subject, validity=row.validity)["reacting_s"] for row in times.itertuples()
    ]
    assert np.std(times.estimate - reacting) < 0.5 * np.std(reacting)
    assert results.population.query("name == 'accuracy'").estimate.mean() == pytest.approx(
        0.97, abs=0.02
    )


def test_the_confidence_study_recovers_d_prime_and_the_m_ratio(lab):
    changes = {"sessions.main.repeats": 600, "factors.contrast": [0.02]}
    results, truth = rehearsed(lab, "confidence", 3, changes)
    estimates = results.estimates.query("name in ('d_prime', 'm_ratio')")
    trial = {"contrast": 0.02, "present": 1}
    truths = [truth(row.subject, **trial)[row.name] for row in estimates.itertuples()]
    assert list(estimates.estimate) == pytest.approx(truths, abs=0.2)
    assert (len(truths), misses(estimates, truths) <= 1) == (6, True)


def test_the_reaction_time_study_recovers_its_diffusion(lab):
    results, truth = rehearsed(lab, "reaction_time", 2)
    estimates = results.estimates.query("name != 'lapse'")
    truths = [
        truth(row.subject, condition=row.condition)[row.name] for row in estimates.itertuples()
    ]
    assert list(estimates.estimate) == pytest.approx(truths, rel=0.2)
    assert (len(truths), misses(estimates, truths) <= 2) == (12, True)


def test_the_reaction_time_study_allows_for_a_tight_deadline(lab):
    phases = [
        {
            "until": "answer",
            "seconds": 0.9,
            "show": [
                {
                    "dots": {
                        "size_deg": 8,
                        "count": 9,
                        "speed_deg_s": 5,
                        "direction_deg": "direction",
                        "coherence": "coherence",
                    }
                }
            ],
        }
    ]
    changes = {"trial.phases": phases, "simulation.rehearsal.spread": {}}
    results, truth = rehearsed(lab, "reaction_time", 1, changes)
    bound = results.estimates.query("name == 'bound' and condition == 'accuracy'").iloc[0]
    assert bound.low < truth(bound.subject, condition="accuracy")["bound"] < bound.high
    assert "later than the deadline (0.9 s)" in results.methods


@pytest.mark.parametrize("model", ["noisier", "guessing"])
def test_the_direction_study_recovers_its_model_and_concentration(lab, model):
    results, truth = rehearsed(lab, "direction", 3, {"simulation.rehearsal.observer": model})
    assert results.models.query("model == @model").probability.min() > 0.95
    estimates = results.estimates.query("model == @model and name == 'kappa'")
    truths = [truth(subject)["kappa"] for subject in estimates.subject]
    assert list(estimates.estimate) == pytest.approx(truths, rel=0.5)
    assert (len(truths), misses(estimates, truths) <= 1) == (3, True)


@pytest.mark.parametrize(("name", "factor"), [("masking", "noise"), ("flow", "condition")])
def test_a_rehearsal_recovers_the_threshold_in_each_condition(lab, name, factor):
    results, truth = rehearsed(lab, name, 3)
    estimates = results.estimates.query("name == 'threshold'")
    angles = {"expansion": 0, "rotation": 90, "contraction": 180}
    trials = [
        {"flow": angles[k]} if k in angles else {"noise": float(k)} for k in estimates[factor]
    ]
    truths = np.array(
        [
            truth(who, **trial)["threshold"]
            for who, trial in zip(estimates.subject, trials, strict=True)
        ]
    )
    assert truths.max() > 2 * truths.min()
    errors = np.log(estimates.estimate / truths)
    assert errors.groupby(estimates[factor]).mean().abs().max() < 0.2
    assert (len(truths) >= 9, misses(estimates, truths) <= 2) == (True, True)


def test_the_surface_study_recovers_each_subjects_thresholds(lab):
    results, truth = rehearsed(lab, "surface", 3)
    found = results.surfaces
    rows = found.to_dict("records")
    at_75 = (-np.log(1 - 0.25 / 0.49)) ** (1 / 3)  # of a Weibull function's own threshold
    truths = at_75 * np.array([truth(**row)["threshold"] for row in rows])
    assert (found.subject.nunique(), truths.max() > 8 * truths.min()) == (3, True)
    assert np.sqrt(np.mean(np.log10(found.estimate / truths) ** 2)) < 0.15
    assert misses(found, truths) < 0.1 * len(found)


def test_the_opl_study_is_rehearsed_with_room_to_learn(psilab, lab):
    changes = {f"sessions.dots{count}.blocks": 60 for count in (10, 20)}
    result = psilab("rehearse", write_config(lab, "opl", changes), "--subjects", 1, "--json").json
    for session in result["sessions"]:
        assert 0.55 < np.mean(session["proportion_correct"]) < 0.95
        assert all(0.0001 < efficiency < 0.02 for efficiency in session["efficiency"][1:])
    assert result["truth"][0]["observer"].startswith("curve:threshold=")


@pytest.mark.parametrize("name", DEMOS)
def test_each_demo_is_short_and_can_be_sat(lab, name):
    study = load_study(demo_config(name, lab))
    (session, *_) = dry_run(study, None, None).sessions
    request = Request(
        "demo", observer=SimulatedPopulation(study).typical_observer(session.name), no_display=True
    )
    assert (run(study, request).record.finished, session.seconds < 120) == (True, True)


def test_a_demo_reports_on_no_earlier_run_in_its_folder(psilab, lab, monkeypatch):
    def with_no_window(study, request):
        return run(study, replace(request, no_display=True, pilot=False))

    monkeypatch.setattr("experiments.cli.setup.has_desktop", lambda: True)
    monkeypatch.setattr("experiments.cli.setup.runner.run", with_no_window)
    study = load_study(demo_config("cueing", lab / "out"))
    observer = SimulatedPopulation(study).typical_observer("main")
    with_no_window(study, Request("earlier", observer=observer))
    psilab("demo", "cueing", "--simulated", "--out", "out")
    assert "sub-earlier" not in (lab / "out" / "report.html").read_text("utf-8")


def test_a_report_keeps_conditions_and_days_apart(psilab, lab):
    changes = {
        "conditions.medium": None,
        "sessions.main.days": 2,
        "simulation.rehearsal": {
            "parameters": {"weber": '(0.5 if condition == "slow" else 0.2) / day ** 2', "lapse": 0}
        },
    }
    config = write_config(lab, "two_interval", changes)
    fits = psilab("rehearse", config, "--subjects", 1, "--out", "out", "--json").json["groups"]
    found = {
        ("main" + fit["group"]["day"], fit["group"]["condition"]): fit["models"]["weber"][
            "parameters"
        ]
        for fit in fits
    }
    truth = {("main1", "slow"): 0.5, ("main1", "fast"): 0.2}
    truth |= {("main2", "slow"): 0.125, ("main2", "fast"): 0.05}
    assert {key: own["weber"] for key, own in found.items()} == pytest.approx(truth, rel=0.45)
    assert (lab / "out/figures/estimates.svg").exists()


def test_catch_trials_show_up_a_subject_who_guesses(psilab, lab):
    changes = {"sessions.main": {"tracks": ["stairs"], "catch": {"every": 5}}}
    options = ("--subjects", 1, "--also", "guessing", "--json")
    rows = psilab("rehearse", write_config(lab, "coherence", changes), *options).json["quality"]
    sound, guesser = (int(row["catch trials correct"].split()[0]) for row in rows[:2])
    assert guesser < 16 < sound


def test_a_named_condition_is_simulated_even_with_a_track_that_it_lacks(lab):
    changes = {"tracks.other": {"rule": "random", "stop": {"trials": 5}}}
    study = load_study(write_config(lab, "two_interval", changes))
    assert list(distinct_holdings(study, "slow", "other")) == ["slow"]


def test_notes_that_are_asked_for_reach_the_report_as_text(psilab, lab):
    config = write_config(lab, "two_interval", {"tracks.psi.stop.trials": 4})
    for subject in "123":
        psilab("run", config, "--subject", subject, "--observer", "guessing", "--no-display")
    simulated = ("--data-set", "simulated")
    psilab("note", config, "wore <new> glasses", "--subject", 2, *simulated)
    (result,) = psilab("analyze", config, "--notes", "--json").json["data_sets"]
    assert "wore &lt;new&gt; glasses" in Path(result["report"]).read_text("utf-8")


def test_the_two_interval_model_tells_an_order_bias_from_a_poor_threshold(psilab, lab):
    """The responses come from an observer for whom the second interval looks 15% faster."""
    rng = np.random.default_rng(0)
    ratio = rng.choice(np.geomspace(0.7, 1.4, 7), 2000)
    probe_first = rng.integers(2, size=2000)
    seen = np.where(probe_first, ratio / 1.15, ratio * 1.15) * rng.lognormal(0, 0.11, 2000)
    table = {"s1": 3, "ratio": ratio, "probe_first": probe_first, "response": 1 * (seen > 1)}
    pd.DataFrame(table).to_csv(lab / "trials.csv", index=False)
    (fit,) = psilab("fit", CONFIGS / "two_interval.yaml", "trials.csv", "--json").json["groups"]
    found = fit["models"]["weber"]["parameters"]
    assert [found["weber"], found["order_bias"]] == pytest.approx([0.11, 0.15], abs=0.02)
