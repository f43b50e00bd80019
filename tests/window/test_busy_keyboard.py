"""Real key presses, with the window or the keyboard's driver held up as on a busy computer."""

import json
import subprocess
import sys

import pytest
from support import environment

SCRIPT = """
import json, subprocess, time
from stimuli.windowing import open_window

window = open_window(0)
keyboard = window._keyboard

def press(*arguments):
    subprocess.run(["xdotool", *arguments], check=True)

def until_return(found=()):
    found = list(found)
    deadline = time.monotonic() + 60
    while "return" not in [one.key for one in found] and time.monotonic() < deadline:
        found += window.presses(window.now() + 0.05)
    return [one for one in found if one.key]

def typed(found):
    return "".join(one.text for one in found).strip()

press("key", "Return")
until_return()
results = {}
driver = keyboard._device
if driver:
    get_keys, held_back = driver.getKeys, []
    def all_but_six(**options):
        keys = get_keys(**options)
        held_back.extend(key for key in keys if key.name == "6")
        return [key for key in keys if key.name != "6"]
    driver.getKeys = all_but_six
    press("key", "2", "5", "6", "period", "5", "Return")
    results["late stamp"] = typed(until_return())
    driver.getKeys = lambda **options: held_back + get_keys(**options)
    began = window.now()
    press("key", "6", "Return")
    six, _ = until_return()
    results["next press has its own time"] = six.time > began - 0.001

keyboard._device = None
press("key", "2", "5", "5", "period", "5", "5", "Return")  # all before the window looks
results["no driver"] = typed(until_return())
press("keydown", "7", "sleep", "1", "keyup", "7", "key", "Return")
results["held"] = typed(until_return())
print(json.dumps(results))
"""


def test_keys_keep_their_order_and_number(screen, lab):
    command = [sys.executable, "-c", SCRIPT]
    env = environment(lab, DISPLAY=screen)
    ran = subprocess.run(command, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    results = json.loads(next(line for line in ran.stdout.splitlines() if line.startswith("{")))
    assert (results["no driver"], results["held"]) == ("255.55", "7")
    if "late stamp" not in results:
        pytest.skip("Psychtoolbox needs real-time priority, which this account lacks")
    assert results["late stamp"] == "256.5"
    assert results["next press has its own time"]
