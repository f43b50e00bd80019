"""Sessions whose trials come from a list."""

import json
from collections import Counter

import pytest
from support.lists import ROWS, list_config, phases, sit

from experiments import UserError, load_study
from experiments.session.planning import example_plans
from experiments.session.tracks import TrackOrder
from experiments.storage.headers import Row
from experiments.storage.versions import design_versions

FULL = {
    "trial.vary": {"size": [1, 2]},
    "factors": {"height": [0, 3]},
    "trial.phases": phases("disc: {x_deg: target_x, y_deg: height, size_deg: size}"),
    "easy": {"target_x": [-8, 8]},
    "sessions.main": {
        "repeats": 2,
        "blocked": {"rounds": 2},
        "practice_trials": 3,
        "catch": {"every": 10},
    },
}


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_each_row_comes_once_a_cycle_and_copies_are_weights(lab):
    record = sit(list_config(lab))
    order = [row["list_index"] for row in record.rows]
    cycles = [tuple(order[start : start + 5]) for start in (0, 5, 10)]
    assert len(order) == 15 and len(set(cycles)) == 3
    assert all(sorted(cycle) == [1, 2, 3, 4, 5] for cycle in cycles)
    lines = ROWS.splitlines()
    for row in record.rows:
        assert f"{row['cue_x']},{row['target_x']},{row['validity']}" == lines[row["list_index"]]
        assert row["correct"] == (row["answer"] * row["target_x"] > 0)
    sidecar = json.loads(next(lab.rglob("*_events.json")).read_text("utf-8"))
    assert sidecar["cue_x"]["Units"] == "deg" and "track" not in sidecar
    assert "The design called for three trials of each row." in sidecar["TaskDescription"]


def test_rows_are_crossed_with_vary_and_conditions_and_a_stopped_session_goes_on(lab):
    whole = sit(list_config(lab / "whole", FULL))
    main = cells(whole.analysed_only().rows, "block", "height", "list_index", "size")
    assert len(main) == len(set(main)) == 40
    assert set(Counter(trial[1:] for trial in main).values()) == {2}
    easy = [row for row in whole.rows if row.trial_type != "main"]
    assert Counter(row.trial_type for row in easy) == {"practice": 3, "catch": 4}
    assert {abs(row["target_x"]) for row in easy} == {8}
    config = list_config(lab / "parts", FULL)
    for trials in (2, 11, 9):
        sit(config, stop_after=trials)
    names = ("trial_type", "list_index", "target_x", "size", "height", "answer", "seed")
    assert cells(sit(config).rows, *names) == cells(whole.rows, *names)


@pytest.mark.parametrize("order", ["shuffled", "written"])
def test_a_trial_that_was_not_valid_comes_again(lab, order):
    config = list_config(lab, {"trial.list": {"file": "cueing.csv", "order": order}})
    trials = TrackOrder(next(example_plans(load_study(config))), {"size": [1, 2]})
    blank = dict.fromkeys(("sitting", "onset", "duration", "key", "response_time"))
    valid = []
    for number in range(1, 100):
        values = trials.next_trial(number) | {"trial": number, "valid": int(number % 3 > 0)}
        trials.learn(Row.of(blank | values | {"dropped_frames": 0}))
        valid += [values] if values["valid"] else []
        if not trials.left:
            break
    assert number == 44
    for start in (0, 10, 20):
        assert len(set(cells(valid[start : start + 10], "list_index", "size"))) == 10
    in_order = [values["list_index"] for values in valid] == [1, 2, 3, 4, 5] * 6
    assert in_order == (order == "written")


def test_where_gives_practice_and_each_group_their_own_rows(lab):
    rows = "cue_x,target_x,validity,part\n1,1,a,practice\n2,2,a,old\n3,3,b,old\n4,4,a,young\n"
    where = 'part == ("practice" if trial_type == "practice" else group)'
    changes = {
        "trial.list": {"file": "cueing.csv", "where": where},
        "groups": {"old": {}, "young": {}},
        "sessions.main": {"practice_trials": 2, "days": 2},
    }
    config = list_config(lab, changes, rows)
    for subject, group, expected in (("1", "old", [2, 3]), ("2", "young", [4])):
        for _ in range(2):
            shown = [row["cue_x"] for row in sit(config, subject, group=group).rows]
            assert shown[:2] == [1, 1] and sorted(shown[2:]) == expected


@pytest.mark.parametrize("key", ["listen", "until"])
def test_a_simulated_subject_waits_for_the_target(lab, key):
    (target,) = phases("disc: {x_deg: target_x, size_deg: 1}")
    waiting = [{"seconds": 2, key: "answer"}, target | {"time_from": True}]
    rows = sit(list_config(lab, {"trial.phases": waiting}), stop_after=15).rows
    assert all(row.valid and row.response_time > 0 for row in rows)


def methods(lab, changes=None, rows=ROWS):
    study = load_study(list_config(lab, changes, rows))
    return TrackOrder(next(example_plans(study)), {}).description()


def test_the_methods_give_each_columns_values_and_shares(lab):
    rows = "cue_x,target_x,validity,word\n"
    rows += "".join(f"{n % 2 * 12 - 6},{n},{'in' * (n < 4)}valid,w{n}\n" for n in range(1, 13))
    text = methods(lab, {"factors": {"size": [2]}}, rows)
    for words in (
        "There was one condition, in which the size was 2.",
        "The main trials came from a list of 12 rows.",
        "The cue x was −6° or 6°, equally often.",
        "The target x took 12 different values, from 1° to 12°.",
        "The validity was “invalid” (25% of the rows) or “valid” (75%).",
        "The word took 12 different values.",
    ):
        assert words in text


def test_the_methods_count_only_the_rows_that_are_used(lab):
    where = '(validity == "invalid") == (trial_type == "practice")'
    changes = {"trial.list": {"file": "cueing.csv", "where": where}}
    text = methods(lab, changes | {"sessions.main.practice_trials": 2})
    assert "from 3 of the rows in a list of 5 rows. The practice trials came from 2 other" in text
    assert "The validity was “valid”." in text
    assert "The design called for three trials of each main row." in text
    changes["trial.list"]["where"] = "list_index <= day"
    text = methods(lab, changes | {"sessions.main.days": 3})
    assert "The cue x was −5° or 5°." in text  # their shares differ from day to day


def test_beside_tracks_each_track_goes_through_the_list(lab):
    changes = {
        "stimuli": {"size": [1, 2, 3], "cue_x": [-5, 5]},
        "tracks": {name: {"rule": "random", "stop": {"trials": 10}} for name in "ab"},
        "trial.phases": phases("disc: {x_deg: target_x, y_deg: cue_x, size_deg: size}"),
        "sessions.main": {"tracks": ["a", "b"]},
    }
    rows = sit(list_config(lab, changes)).rows
    assert list(Counter(cells(rows, "track", "list_index")).values()) == [2] * 10
    assert set(cells(rows, "list_index", "cue_x")) == {(1, -5), (2, 5), (3, 5), (4, -5), (5, 5)}
    with pytest.raises(UserError, match="repeats: the session's tracks"):
        load_study(list_config(lab, changes | {"sessions.main.repeats": 2}))


def test_an_edited_list_is_a_change_of_design_but_another_way_of_saving_it_is_not(lab):
    config = list_config(lab)
    first = sit(config, stop_after=4)
    assert first.header.config["trial"]["list"]["columns"]["cue_x"] == [-5, 5, 5, -5, 5]
    list_config(lab, rows=ROWS.replace("-5,5,", "-5,6,"))
    with pytest.raises(UserError, match=r"target_x at list_index 4 \(was 5, now 6\)"):
        sit(config)
    second = sit(config, "2")
    list_config(lab, {"trial.list": "saved.txt"})
    (config.parent / "saved.txt").write_text("Title\n" + ROWS.replace(",", ";"), "utf-16")
    records = [sit(config), second]
    records.append(sit(list_config(lab, {"sessions.main.repeats": 1}), "3"))
    versions = design_versions(type(load_study(config).config), records)
    assert [versions.numbers[record.path] for record in records] == [1, 2, 1]


def test_an_export_has_the_list_without_what_was_not_read(psilab, lab):
    rows = "cue_x;target_x;validity;id;notes\n-5;-5,5;valid;007;ask Ann\n5;-5;invalid;8;\n"
    config = list_config(lab, {"trial.list": {"file": "cueing.csv", "ignore": ["notes"]}}, rows)
    sit(config)
    assert psilab("status", config, "--json").json["simulated"]["subjects"]
    psilab("export", config, "--out", "shared", "--data-set", "simulated", "--jobs", 1)
    exported = load_study(lab / "shared" / "code" / config.name).config.trial_list
    assert exported.columns == load_study(config).config.trial_list.columns
    assert not any(b"ask Ann" in path.read_bytes() for path in lab.glob("shared/**/*.*"))
