"""The technician's view."""

import io
import re

import pytest
from rich.console import Console
from support import SMALL_SPEED, sit, write_config, write_monitor
from support.display import Rig

from experiments import load_study, terminal
from experiments.presentation.runner import run
from experiments.session.admission import Request

SOUND = "weibull:threshold=0.12,slope=2,lapse=0.02"


@pytest.mark.parametrize(
    ("observer", "words"),
    [
        ("guessing", "seems to be guessing"),
        ("one-key", "keeps pressing the same key"),
        (f"{SOUND},reversed=1", "look reversed"),
    ],
)
def test_it_speaks_up_within_30_trials(psilab, lab, observer, words):
    config = write_config(lab, "coherence")
    said = [sit(psilab, config, subject, observer, "--stop-after", 30).err for subject in range(5)]
    assert sum(bool(re.search(f"CHECK ON THE SUBJECT.*{words}", one)) for one in said) >= 4


def test_it_leaves_sound_subjects_alone_and_can_be_blind(psilab, lab):
    config = write_config(lab, "coherence")
    runs = [sit(psilab, config, subject, SOUND) for subject in range(4)]
    assert not any("CHECK" in ran.err for ran in runs)
    assert re.search(
        r"Correct at easy stimuli: \d+ of \d+; chose the right-hand side: \d\d%; missed: 0",
        runs[0].err,
    )
    assert "threshold" in runs[0].err and "threshold" in runs[0].out
    for blind in (
        sit(psilab, config, 8, SOUND, "--blind"),
        sit(psilab, write_config(lab, "coherence", {"blind": True}), 9, SOUND, "--json"),
    ):
        assert not re.search("threshold|reversal", blind.err + blind.out)


def test_a_terminal_is_drawn_on_only_between_trials(lab, monkeypatch):
    rig, frames = Rig(drop={4}), []

    class Spy(io.StringIO):
        def write(self, text):
            frames.append(rig.frame)
            return super().write(text)

    screen = Spy()
    monkeypatch.setattr(
        terminal, "_console", lambda stderr: Console(file=screen, force_terminal=True, width=200)
    )
    study = load_study(write_config(lab, "speed", SMALL_SPEED))
    run(study, Request("1", monitor=str(write_monitor(lab)), seed=1), rig)
    assert set(frames) == {0}
    for words in (
        "Practice: 0 trials",
        "20/20",
        "adaptive: trials 12, p_constant",
        "with dropped frames: 1",
    ):
        assert words in screen.getvalue()


def test_a_message_goes_above_the_view_so_that_no_redraw_erases_it(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress("Session", lambda: ["its details"]) as advance:
        advance(1, 2)
        terminal.say("PAUSED [red]")
    erase, up = "\x1b[2K", "\x1b[1A"
    assert f"its details\r{erase}{up}{erase}PAUSED [red]\nSession" in capsys.readouterr().err
