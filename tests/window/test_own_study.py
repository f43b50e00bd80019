"""A lab's own study, in its own folder, answered by a process that sees only the screen."""

import numpy as np
import pytest
from support import TWO_INTERVALS, events, write_config, write_monitor
from support.outside import running, shows_text, xdotool

from experiments.storage.record import Record

LAB_FILE = """
from experiments.trials import Coding, Phase, Question, Task, Trial
from stimuli.library import PsychoPyStimulus


class Wheel(PsychoPyStimulus):
    contrast: float

    def create(self, window):
        from psychopy import visual

        return visual.GratingStim(
            window, "sqrXsqr", "circle", pos=(self.x_deg, 0), size=6, sf=1, contrast=self.contrast
        )

    def update(self, made, seconds):
        made.ori = 30 * seconds


class Side(Task):
    '''A wheel turned on one side, and the subject said which.'''

    vary = {"side": ["left", "right"]}

    def trial(self, values, rng):
        x_deg = rng.uniform(6, 9) * (1 if values["side"] == "right" else -1)
        wheel = Wheel(x_deg=x_deg, contrast=values["contrast"])
        question = Question({"f": "left", "j": "right"})

        def code(answers):
            right = answers["answer"] == values["side"]
            return Coding(int(right), right)

        return Trial([Phase(show=[wheel], until=question)], code, {"x_deg": x_deg}, 0.5)
"""
LAB_CONFIG = """
study: wheel
task: stimuli.py:Side
stimuli: {contrast: [0.6, 0.8]}
tracks: {main: {rule: constant, stop: {trials: 6}}}
sessions: {one: {tracks: [main]}}
background_cd_m2: 50
text: {instructions: "Which side was the wheel on? Press {go_on} to start."}
"""


def pilot(screen, lab, config):
    # 20 pixels a degree, at a rate that a busy software renderer can keep up.
    monitor = write_monitor(lab, resolution_px=[800, 600], width_cm=40, refresh_rate_hz=20)
    options = "--subject", 1, "--monitor", monitor, "--pilot", "--seed", 1
    return running(screen, lab, "run", config, *options, filmed=True)


def go_on(screen, process):
    process.film.until(shows_text)
    xdotool(screen, "key", "space")
    process.film.until(lambda picture: not shows_text(picture))


def stripes(picture):
    """The complex amplitude at 1 c/deg, just above the fixation dot."""
    row = picture[294, 370:430] - picture[0].mean()
    return (row * np.exp(2j * np.pi * np.arange(60) / 19.9)).sum()


def shows_stripes(picture):
    return abs(stripes(picture)) > 100


def drift(frames):
    """Radians a frame."""
    phases = np.unwrap([np.angle(stripes(picture)) for _, picture in frames])
    return abs(np.diff(phases).mean())


def test_two_intervals_answered_from_the_screen(screen, lab):
    changes = {
        "stimuli": {"s1": [0.5, 0.8], "ratio": [0.4, 2.5]},
        "sessions.one.practice_trials": 1,
    }
    changes |= {f"tracks.{name}.stop.trials": 2 for name in ("main", "stairs", "fixed")}
    changes |= {"tracks.stairs.stimuli": {"s1": 0.5}, "tracks.stairs.start": 2.5}
    gaps = []
    with pilot(screen, lab, write_config(lab, TWO_INTERVALS, changes)) as process:
        for trial in range(7):
            if trial < 2:
                go_on(screen, process)
            first = process.film.stretch(shows_stripes)
            first_ended = process.film.time
            second = process.film.stretch(shows_stripes)
            assert (len(first), len(second)) == (10, 10)
            xdotool(screen, "key", "f" if drift(first) > drift(second) else "j")
            gaps.append(second[0][0] - first_ended)
        assert process.wait(60) == 0, process.stderr.read()
    table = events(lab)
    assert table.trial_type.tolist() == ["practice"] + ["main"] * 6
    assert table.response.tolist() == (table.s2 > table.s1).tolist()
    assert table.correct.all()
    assert table.answer.nunique() == table.response.nunique() == 2
    recorded = np.array([np.diff(np.array(row.split(","), float))[2] for row in table.phase_onsets])
    # A busy computer may stretch a gap, but the table must then say so.
    assert np.median(abs(gaps - recorded)) < 0.025  # a refresh is 0.05


def test_a_task_and_a_psychopy_stimulus_of_the_labs_own_survive_kill_9(screen, lab):
    (config := lab / "configs" / "wheel.yaml").parent.mkdir()
    config.write_text(LAB_CONFIG)
    config.with_name("stimuli.py").write_text(LAB_FILE)
    places = []

    def wheel(picture):
        return np.nonzero(abs(picture[250:350].astype(int) - picture[0].mean()) > 25)[1]

    for trials in (3, 3):
        with pilot(screen, lab, config) as process:
            go_on(screen, process)
            for _ in range(trials):
                shown = process.film.until(lambda picture: len(wheel(picture)) > 3000)
                places.append(np.degrees(np.arctan((wheel(shown).mean() - 399.5) / 20 / 57)))
                xdotool(screen, "key", "j" if places[-1] > 0 else "f")
                process.film.until(lambda picture: len(wheel(picture)) < 3000)
            if len(places) == 3:
                process.film.until(lambda picture: len(wheel(picture)) > 3000)
                process.kill()
            else:
                assert process.wait(60) == 0, process.stderr.read()
    table = events(lab)
    assert (table.sitting.tolist(), table.correct.all()) == ([1, 1, 1, 2, 2, 2], True)
    assert table.x_deg.tolist() == pytest.approx(places, abs=0.25)
    assert table.side.value_counts().tolist() == [3, 3]
    header = Record.read(next(lab.rglob("*.sqlite"))).header
    assert header.model_files == {"stimuli.py": LAB_FILE}
    assert header.description.startswith("A wheel turned on one side")
