"""An editor's schema accepts what psilab accepts, and the reference describes every key."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from support import CONFIGS, ROOT
from support.manual import BLOCK, PAGES

from stimuli.devices.keys import KEY_NAMES

SCHEMAS = {
    kind: json.loads((CONFIGS / f"{kind}.schema.json").read_text("utf-8"))
    for kind in ("study", "monitor")
}
REFERENCE = (ROOT / "docs" / "reference" / "config-reference.md").read_text("utf-8")
UNUSUAL = """\
study: 2027
participants: {visit: [1, 2]}
values: {cued: true}
recorded_only: [cued]
trial:
  vary: {form: [radial, concentric], side: [-1, 1]}
  phases:
    - seconds: 0.5
      show:
        - glass: {size_deg: 4, pattern: "{form}", colour: {dkl: {azimuth_deg: 90 * side}}}
        - {text: {text: 7, x_deg: 5 + i}, for: {i: 2}, when: side > 0}
  answers: {1: 1, 2: 2}
  correct: answer == 1
sessions: {one: {repeats: 2}}
background_cd_m2: 50
fixation: {colour: {xy: [0.35, 0.4]}, luminance_cd_m2: 20}
text: {instructions: Go.}
devices: [photodiode, {buttons: {port: COM4, keys: {a: 1}}}]
analysis: {ratings: [1, 2], yes_from: 2, include: [7]}
"""


def problems(text, kind="study"):
    data = json.loads(json.dumps(yaml.safe_load(text), default=str))  # JSON's keys are all texts
    return [error.message for error in Draft202012Validator(SCHEMAS[kind]).iter_errors(data)]


def test_numbers_as_texts_and_names_as_choices_pass_both(psilab):
    Path("unusual.yaml").write_text(UNUSUAL, "utf-8")
    psilab("check", "unusual.yaml")
    assert problems(UNUSUAL) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("azimuth_deg", "azimuth"), ("[0.35, 0.4]", "[0.35]"), ("port:", "prot:"), ("i: 2", "i: {}")],
)
def test_a_slip_in_a_colour_a_device_or_an_array_is_caught(right, wrong):
    assert problems(UNUSUAL.replace(right, wrong))


def test_the_manuals_whole_files_pass():
    found = {
        f"{page.name}, {title}": problems(body, "monitor" if "monitors/" in title else "study")
        for page in PAGES
        for language, title, body in BLOCK.findall(page.read_text("utf-8"))
        if language == "yaml" and title
    }
    assert len(found) > 10
    assert {name: messages for name, messages in found.items() if messages} == {}


def test_the_reference_describes_every_key():
    rows = re.findall(r"^\| `(\S+)` \|.*\| (.*) \|$", REFERENCE, re.MULTILINE)
    assert [key for key, meaning in rows if not meaning.endswith(".")] == []
    listed = {key.rpartition(".")[2] for key, _ in rows}
    for schema in SCHEMAS.values():
        for definition in (schema, *schema["$defs"].values()):
            assert set(definition.get("properties", ())) - {"<<"} <= listed


def test_the_reference_names_every_key_of_the_keyboard():
    section = REFERENCE.partition("## Key names")[2]
    in_a_range = re.compile(r"[a-z]|\d|num_\d|f\d+")
    missing = [name for name in KEY_NAMES if f"`{name}`" not in section]
    assert [name for name in missing if not in_a_range.fullmatch(name)] == []
