"""Arrays of stimuli, their Methods text, and the replay of what a session showed."""

import numpy as np
import pytest
from support import TWO_INTERVALS, write_config, write_monitor
from support.display import Rig

from experiments import UserError, load_study, replay
from experiments.presentation.dry_run import dry_run
from experiments.presentation.runner import run
from experiments.session.admission import Request
from experiments.trials.templates import Absent
from stimuli.display.scene import Grains, Wave

GABOR = {"size_deg": 1, "frequency_c_deg": 2, "contrast": 0.6}
SEARCH = {
    "gabor": GABOR | {"x_deg": "place - 6", "y_deg": 2, "orientation_deg": "tilt if i else 0"},
    "for": {"i": "count"},
    "random": {"tilt": {"from": 20, "to": 70}},
    "shuffled": {"place": 12},
}


def study(lab, *shows, **trial):
    changes = {
        "stimuli": {"count": [0, 3, 8]},
        "recorded_only": ["count"],
        "derived": None,
        "parameters": None,
        "models": None,
        "trial": {
            "phases": [{"seconds": 0.1, "show": show} for show in shows],
            "answers": {"f": "yes", "j": "no"},
            "correct": 'answer == "yes"',
            **trial,
        },
        "tracks": {"main": {"rule": "constant", "stop": {"trials": 3}}},
        "sessions": {"one": {"tracks": ["main"]}},
    }
    return load_study(write_config(lab, TWO_INTERVALS, changes))


def shown(study, count=8, seed=0):
    trial = study.task.trial({"count": count}, np.random.default_rng(seed))
    return [phase.show for phase in trial.phases]


def problems(lab, *shows, **trial):
    return " ".join(dry_run(study(lab, *shows, **trial), str(write_monitor(lab)), None).problems)


def test_indices_make_a_grid_of_counts_and_lists(lab):
    grid = {
        "text": {"text": "{letter}", "x_deg": "2 * i", "y_deg": '1 if letter == "T" else -1'},
        "for": {"letter": ["T", "L"], "i": "count"},
        "when": "i != 1",
    }
    letters = study(lab, [grid])
    found = [(e.text, e.x_deg, e.y_deg) for e in shown(letters, 3)[0] if e != Absent()]
    assert found == [("T", 0, 1), ("T", 4, 1), ("L", 0, -1), ("L", 4, -1)]
    assert shown(letters, 0)[0] == (Absent(),)  # so that the phase keeps its onset


def test_elements_draw_their_own_numbers_which_arrays_share_by_name(lab):
    rings = {"ring": {"size_deg": 1, "x_deg": "place - 6"}, "for": {"k": 8}}
    search = study(lab, [SEARCH], [rings | {"shuffled": {"place": 12}}])
    trials = [shown(search, seed=seed) for seed in range(60)]
    for gabors, later, _ in trials:
        assert [each.x_deg for each in gabors] == [each.x_deg for each in later]
        assert len({each.x_deg for each in gabors}) == 8
    tilts = np.array([[each.orientation_deg for each in gabors[1:]] for gabors, *_ in trials])
    assert (len(np.unique(tilts)), tilts.min() >= 20, tilts.max() <= 70) == (tilts.size, True, True)
    assert {gabors[0].x_deg for gabors, *_ in trials} == set(range(-6, 6))
    assert shown(search, seed=3) == trials[3]


def test_the_checks_see_every_element(lab):
    grid = {"gabor": GABOR | {"x_deg": "i - 4.5", "y_deg": "j - 4.5"}, "for": {"i": 10, "j": 10}}
    assert problems(lab, [grid], [SEARCH]) == ""
    crowded = {"gabor": GABOR | {"x_deg": "min(i, 8.05)", "contrast": 0.9}, "for": {"i": 10}}
    assert "overlap" in problems(lab, [crowded])
    # Only the last element is off the screen, and only at the very end of its range.
    rare = {"gabor": GABOR | {"x_deg": "60 if i == 2 and far == 1 else 2 * i"}, "for": {"i": 3}}
    far = {"far": {"from": 0, "to": 1}}
    assert "off the screen" in problems(lab, [rare | {"random": far}])
    assert "off the screen" in problems(lab, [rare], random=far)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"for": {"i": 30, "j": 30}}, "900 elements, but an array can have 400"),
        ({"for": {"i": "count / 2"}}, "1.5 where count.*whole number"),
        ({"for": {"count": 3}}, "has this name already"),
        ({"for": {"i": []}}, "give a count"),
        ({"for": {}}, "add `for`"),
        ({"shuffled": {"place": 5}}, "5 values for 8 elements"),
        ({"shuffled": {"place": 12, "spare": 12}}, "does not use spare"),
    ],
)
def test_a_faulty_array_is_refused_at_its_line(lab, changes, message):
    with pytest.raises(UserError, match=rf"yaml(:|, line )\d+(.|\n)*{message}"):
        problems(lab, [SEARCH | changes])


def test_an_array_follows_an_adjustment(lab):
    row = {"gabor": GABOR | {"x_deg": "gap * i"}, "for": {"i": 3}}
    trial = {"answers": {}, "correct": None, "adjust": {"name": "gap", "from": 1, "to": 3}}
    adjusted = study(lab, phases=[{"until": "answer", "show": [row]}], **trial)
    assert [each.make(2.5).x_deg for each in shown(adjusted)[0]] == [0, 2.5, 5]


def test_the_methods_describe_an_array_once_and_define_each_stimulus(lab):
    noise = {"size_deg": 6, "rms_contrast": 0.1, "frequency_c_deg": 2}
    dots = {"size_deg": 8, "count": 50, "speed_deg_s": 4, "flow_deg": 90, "speed_sd_deg_s": 1}
    cue = {"arrow": {"length_deg": 2, "colour": [1, "count / 8", 0]}}
    others = [{"noise": noise}, {"dots": dots}, {"glass": {"size_deg": 8, "colour": "red"}}, cue]
    text = study(lab, [SEARCH], others).task.description("one")
    for expected in (
        "an array of Gabors (size 1°",
        "It had one element for each i from 0 to one less than the count. For each element on each "
        "trial, the tilt was drawn uniformly from 20 to 70; the place was drawn without "
        "replacement from 0 to 11. An element's horizontal position was given by place − 6 (in",
        "still band-pass noise with grains of one pixel",
        "bandwidth 1 octave)",
        "limited to ±3 SDs",
        "flow angle 90°, SD of speeds 1 deg/s",
        "colour red, form concentric, number of dot pairs 200",
        "red, green and blue shares (1, count / 8, 0)",
    ):
        assert expected in text


def test_a_replay_gives_the_frames_that_were_shown(lab):
    noise = {"noise": {"size_deg": 3, "rms_contrast": "rms", "grain_deg": 0.2, "update_hz": 30}}
    shows = ([noise], [SEARCH | {"for": {"i": "count + 1"}}, noise])
    session = study(lab, *shows, random={"rms": {"from": 0.02, "to": 0.1}})
    rig = Rig(lambda _: [(0.5, "f")])
    record = run(session, Request("1", monitor=str(write_monitor(lab)), seed=4), rig).record
    trials = list(replay(session.document.path, record.path))
    items = [item for _, scene in rig.flips for item in scene.items]
    grains = [item.contrast * item.values for item in items if isinstance(item, Grains)]
    again = np.concatenate([trial.noise(phase) for trial in trials for phase in (0, 1)])
    assert (len(again), np.array_equal(again, grains)) == (36, True)
    waves = [item for trial in trials for scene in trial.scenes(1) for item in scene.items]
    assert [i for i in waves if isinstance(i, Wave)] == [i for i in items if isinstance(i, Wave)]
    with pytest.raises(UserError, match="how many frames"):
        trials[0].scenes(2)
    with pytest.raises(UserError, match="config has changed"):
        next(replay(study(lab, [SEARCH]), record.path))
