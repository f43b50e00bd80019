import re
from pathlib import Path

import pytest
import yaml
from support import CONFIGS

from experiments.config.document import Document
from experiments.config.editing import with_value

GRID = {"from": "0.5", "to": "8", "steps": "5", "unit": "°/s: fast"}
TEXTS = {
    "flow": "stimuli: {x: [1, 2], y: 3} # one\ntracks: {t: {rule: psi}}",
    "block": "# one\nstimuli:\n  x: # two\n    from: 1 # three\n    # four\n    to: 2\n\n"
    "  # five\n  y: 3\ntracks:\n  t:\n    rule: psi # six\n",
    "block list": "stimuli:\n  x:\n  - 1 # one\n  - 2\n  y: 3\ntracks:\n  t: {rule: psi}\n",
    "anchored grid": "stimuli:\n  x: &g {from: 1, to: 2} # one\n  y: *g\n"
    "tracks: {t: {rule: psi}}\n",
    "aliased grid": "stimuli:\n  y: &g [1, 2]\n  x: *g # one\ntracks: {t: {rule: psi}}\n",
    "anchored track": "stimuli: &s {x: 1}\ntracks:\n  t: &t # one\n    rule: psi\n    stimuli: *s\n"
    "  u: {<<: *t, rule: 'a # b'}\n",
    "merged track": "stimuli: {x: 1}\ntracks:\n  u: &u {rule: psi, stimuli: {x: 2, y: 3}}\n"
    "  t:\n    <<: *u # one\n",
    "aliased track": "stimuli: {x: 1}\ntracks:\n  u: &u {rule: psi}\n  t: *u\n",
    "comments in brackets": "stimuli: { # one\n  y: [1, # two\n    2], # three\n"
    "  x: 1\n  # four\n  }\ntracks: {t: {rule: psi}}\n",
    "accents": "# é ✓ 😀\nstimuli:\n  x: {values: [1], unit: °} # one\ntracks: {t: {rule: psi}}\n",
}


def expanded(data):
    """PyYAML's own reading, with every scalar as a text and no object shared."""
    if isinstance(data, dict):
        return {key: expanded(value) for key, value in data.items()}
    return [expanded(item) for item in data] if isinstance(data, list) else str(data)


def check_edit(text, keys):
    edited = with_value(text, keys, GRID, "new")
    entry = wanted = expanded(yaml.safe_load(text))
    for key in keys[:-1]:
        entry = entry.setdefault(key, {})
    entry[keys[-1]] = GRID
    assert expanded(yaml.safe_load(edited)) == wanted
    for comment in [*re.findall(r"# [^\r\n]*", text), "# new"]:
        assert comment.removesuffix("'}") in edited
    return edited


@pytest.mark.parametrize("keys", [("stimuli", "x"), ("tracks", "t", "stimuli", "x")])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", TEXTS)
def test_one_value_changes_and_every_comment_stays(name, newline, keys):
    edited = check_edit(TEXTS[name].replace("\n", newline), keys)
    assert edited.count("\n") == edited.count(newline)


def test_in_a_shipped_config_only_one_line_changes():
    text = (CONFIGS / "speed.yaml").read_text("utf-8")
    for keys in (("stimuli", "s1"), ("tracks", "psi_0.5", "stimuli", "s2")):
        lines = check_edit(text, keys).splitlines()
        assert sum(line not in lines for line in text.splitlines()) == 1


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_line_of_a_shipped_config_survives(path):
    text = path.read_text("utf-8")
    assert with_value(text, ("added",), "a/b", "new") == f"{text}# new\nadded: a/b\n"


def test_other_scalars_stay_as_they_were_typed():
    typed = """["007", 007, '1', 1e-3, +.50, 1_000, 0x1F, True, no, 2026-1-2, 1:30, "", "null"]"""
    text = f"a: {typed}\nb:\nc: |\n  # text\n  more\nno: 1\n007: 2\nd: 1\n"
    edited = with_value(text, ("d",), "null", "new")
    assert typed in edited
    assert Document(Path(), edited).data == Document(Path(), text).data | {"d": "null"}
