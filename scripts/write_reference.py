"""Writes the JSON Schemas, and the manual's references on configs, commands and Python.

python scripts/write_reference.py [FOLDER]    # by default, into this checkout
"""

# ruff: noqa: E402
import json
import re
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

# Reading each key's docstring from the source is slow, so the models do it only here.
BaseModel.model_config["use_attribute_docstrings"] = True

from interface_reference import command_reference, python_reference

from engine.rules import RULES
from experiments.config.schema.grids import DimensionConfig, ParameterConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.schema.tracks import adapter_of
from experiments.monitors.monitor import Monitor
from experiments.tasks import TASKS
from experiments.trials.config import BESIDE_KIND, StimulusEntry, TrialStudyConfig
from stimuli.colour import NAMES as COLOUR_NAMES
from stimuli.colour import Colour
from stimuli.devices import BUILT_IN as DEVICES
from stimuli.library import BUILT_IN

ROOT = Path(__file__).resolve().parent.parent
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
# Keys whose parts are listed once, in a section or a row of their own.
LISTED_ELSEWHERE = re.compile(
    r"<<|(^|\.)(stimuli|parameters|easy|observers|reference|probe|show|devices|\w*colour)\."
    r"|\.models\.|rehearsal\.sessions\.|questions\.NAME\.|surface_\w+\.|\.(slider|adjust)\.keys\."
    r"|(green|blue|black|white)\."
)
# The sections on a study's keys, each with a pattern for them. A key goes in the last that it fits.
SECTIONS = {
    "The study": r"",
    "Models": r"parameters|models|population_prior",
    "Tracks": r"tracks",
    "Sessions": r"sessions|counterbalancing|easy",
    "Conditions, groups and participants": r"values|conditions|factors|group|participants|recorded",
    "The display": r"monitor|background|grey_pictures|fixation|keys|breaks|devices|blind",
    "Texts": r"text",
    "The trial": r"trial|no_previous",
    "Answers": r"trial\.(answers|buttons|dial|slider|adjust|prompt|response_w|no_answer|questions)",
    "Simulation": r"simulation",
    "Analysis": r"analysis",
}
INTRODUCTION = """\
# Config reference

This page lists every key of a study's config and of a [monitor file](#monitor-files), with its
default. To see how the keys work together, start with the [tutorial](../start/tutorial.md).

A dot means that one key stands under another, so `fixation.size_deg` is written
`fixation: {size_deg: 0.3}`. `NAME` stands for a name that you choose, and `N` for each entry of a
list. A key that is marked as required is needed only if the key above it is there. Paths are
relative to the config's folder. Three kinds of value come in many places, and are described at the
end: [grids](#grids), [colours](#colours) and [key names](#key-names).

An editor that has the YAML language server can complete and check these keys as you type. Copy the
first line of any shipped config, which names the schema. `scripts/write_reference.py` makes this
page and the schemas from the code.
"""
STIMULI = """\
Each entry under a phase's `show` is one kind of stimulus with its parameters, as in
`show: [{disc: {size_deg: 1}}]`. Any number may be an expression, and any word may be a value's name
in braces, as in `pattern: "{form}"`. [Stimuli](../how-to/stimuli.md) explains each kind. These keys
may stand beside the kind.
"""
DEVICE_SETTINGS = """\
A device's settings may stand under `devices` in the config or in the monitor file. If both give the
same one, the config's is used. [The rig](../how-to/rig.md#devices) explains each device.
"""
GRIDS = """\
A grid gives the values of a stimulus dimension or of a parameter. Write one number, a list of
numbers, or the keys below. Only a parameter has a `prior`.
"""
COLOURS = f"""\
A colour is a name, or a list of the red, green and blue guns' shares of their light, such as
`[1, 0.5, 0]`, or one of the keys below. [Colour](../how-to/colour.md) explains each form, and what
calibration it needs. The names are:
{", ".join(f"`{name}`" for name in COLOUR_NAMES)}.
"""
KEY_NAMES = """\
The subject can use these keys: `a` to `z`, `0` to `9`, `num_0` to `num_9` on the keypad, `f1` to
`f12`, `left`, `right`, `up`, `down`, `space`, `return`, `tab`, `backspace`, `comma`, `period`,
`slash`, `semicolon`, `minus`, `equal`, `bracketleft` and `bracketright`.

A key is named by its place on a US keyboard, except that on Windows the letters follow the
keyboard's own layout. If the subject answers with a key that the technician also needs, such as Y
or R, the technician gets a function key instead, and the screen says which.
"""


def schemas_of(*models):
    """A reference to each model's schema, and the definitions that those refer to."""
    places, schema = models_json_schema([(model, "validation") for model in models])
    return {model: reference for (model, _), reference in places.items()}, schema["$defs"]


def with_any_scalar_as_text(node):
    """Allow `7` or `true` wherever a text is needed, since psilab reads them as texts there."""
    if isinstance(node, list):
        return [with_any_scalar_as_text(child) for child in node]
    if not isinstance(node, dict):
        return node
    node = {key: with_any_scalar_as_text(child) for key, child in node.items()}
    if node.get("type") == "string" and not {"enum", "const"} & node.keys():
        node["type"] = ["string", "number", "boolean"]
    return node


def device_settings(place):
    return {name: {"anyOf": [place[kind], {"type": "null"}]} for name, kind in DEVICES.items()}


def study_schema():
    kinds = {"trial": TrialStudyConfig} | {name: task.config_type for name, task in TASKS.items()}
    place, definitions = schemas_of(
        StudyConfig, StimulusEntry, *kinds.values(), *BUILT_IN.values(), *DEVICES.values()
    )
    displayed = {"anyOf": [{"required": ["task"]}, {"required": ["trial"]}]}
    cases = [
        {"if": {"not": displayed}, "then": place[StudyConfig]},
        {"if": {"required": ["trial"]}, "then": place[TrialStudyConfig]},
    ]
    for name in TASKS:
        chosen = {"required": ["task"], "properties": {"task": {"const": name}}}
        cases.append({"if": chosen, "then": place[kinds[name]]})

    beside = definitions.pop("StimulusEntry")["properties"]
    shown = definitions["PhaseConfig"]["properties"]["show"]["items"]
    shown["properties"] = {name: place[kind] for name, kind in BUILT_IN.items()}
    shown["properties"] |= {key: beside[key] for key in BESIDE_KIND}
    for kind in BUILT_IN.values():  # a number may be an expression, and a choice `{name}`
        for entry in definitions[kind.__name__]["properties"].values():
            written = {key: entry.pop(key) for key in ("type", "enum", "anyOf") if key in entry}
            text = {"pattern": r"\{\w+\}"} if "enum" in written else {}
            entry["anyOf"] = [written, {"type": ["string"], **text}]
    del definitions["DeviceChoice"]  # a config writes it in another form
    for kind in kinds.values():
        device = definitions[kind.__name__]["properties"]["devices"]["items"]
        device["properties"] = device_settings(place)
    for definition in definitions.values():
        definition.get("properties", {})["<<"] = {"description": "Merges in an anchored entry."}
    task = {"anyOf": [{"enum": list(TASKS)}, {"pattern": r"\.py:\w+$"}]}
    schema = {"properties": {"task": task}, "allOf": cases, "$defs": definitions}
    return DIALECT | with_any_scalar_as_text(schema)


def monitor_schema():
    place, definitions = schemas_of(Monitor, *DEVICES.values())
    monitor = definitions.pop("Monitor")
    monitor["properties"]["devices"]["properties"] = device_settings(place)
    return DIALECT | with_any_scalar_as_text(monitor | {"$defs": definitions})


def rows(schema, definitions, prefix=""):
    """(dotted key, default, description) for every key at or below the schema."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    for option in schema.get("anyOf", []):
        yield from rows(option, definitions, prefix)
    for part, name in (("additionalProperties", "NAME"), ("items", "N")):
        if isinstance(schema.get(part), dict) and not LISTED_ELSEWHERE.search(prefix):
            yield from rows(schema[part], definitions, f"{prefix}{name}.")
    for key, entry in schema.get("properties", {}).items():
        if not LISTED_ELSEWHERE.search(prefix + key):
            is_required = key in schema.get("required", ())
            yield prefix + key, "required" if is_required else default_of(entry), meaning_of(entry)
            yield from rows(entry, definitions, f"{prefix}{key}.")


def default_of(entry):
    default = entry.get("default")
    if default in (None, "") or isinstance(default, dict):
        return ""
    return f"`{json.dumps(default, ensure_ascii=False)}`"


def meaning_of(entry):
    """Its description, and then any choices that the description does not name."""
    meaning = " ".join(entry.get("description", "").split())
    choices = [f"`{choice}`" for choice in entry.get("anyOf", [entry])[0].get("enum", [])]
    if all(choice in meaning for choice in choices):
        return meaning
    return f"{meaning} Write {', '.join(choices[:-1])} or {choices[-1]}."


def table(lines):
    body = "".join(f"| `{key}` | {default} | {text} |\n" for key, default, text in lines)
    return f"\n| Key | Default | Meaning |\n|---|---|---|\n{body}"


def section_of(key):
    return [title for title, pattern in SECTIONS.items() if re.match(pattern, key)][-1]


def reference(study, monitor):
    definitions = study["$defs"]

    def rows_of(model):
        return list(rows(definitions[model.__name__], definitions))

    with_a_trial = rows_of(TrialStudyConfig)
    rule_keys = {name: list(rows(adapter_of(r).json_schema(), {})) for name, r in RULES.items()}
    of_rules = {f"tracks.NAME.{key}" for lines in rule_keys.values() for key, _, _ in lines}
    general = {row[0]: row for row in (*with_a_trial, *rows_of(StudyConfig))}
    general["trial"] = ("trial", "", general["trial"][2])

    page = INTRODUCTION
    for title in SECTIONS:
        page += f"\n## {title}\n"
        page += table(
            row for key, row in general.items() if section_of(key) == title and key not in of_rules
        )
        if title == "Tracks":
            for name, lines in rule_keys.items():
                if lines:
                    page += f"\n### Rule `{name}`\n\nA track with this rule also has these keys.\n"
                    page += table(lines)

    shown = definitions["PhaseConfig"]["properties"]["show"]["items"]["properties"]
    page += f"\n## Stimuli\n\n{STIMULI}"
    page += table(rows({"properties": {key: shown[key] for key in BESIDE_KIND}}, definitions))
    stimuli = {name: rows_of(kind) for name, kind in BUILT_IN.items()}
    common = [row for row in stimuli["gabor"] if all(row in lines for lines in stimuli.values())]
    page += "\nEvery kind has these parameters, as well as its own.\n" + table(common)
    for name, lines in stimuli.items():
        page += f"\n### Stimulus `{name}`\n" + table(row for row in lines if row not in common)

    page += f"\n## Devices\n\n{DEVICE_SETTINGS}"
    for name, kind in DEVICES.items():
        page += f"\n### Device `{name}`\n" + table(rows_of(kind))
    for name, task in TASKS.items():
        page += f"\n## Task `{name}`\n\nA study with this task has these keys, and no `trial`.\n"
        page += table(row for row in rows_of(task.config_type) if row not in with_a_trial)
    page += "\n## Monitor files\n\n`psilab calibrate` writes these files.\n"
    page += table(rows(monitor, monitor["$defs"]))

    grid = {row[0]: row for row in (*rows_of(ParameterConfig), *rows_of(DimensionConfig))}
    page += f"\n## Grids\n\n{GRIDS}" + table(grid.values())
    page += f"\n## Colours\n\n{COLOURS}" + table(rows(Colour.model_json_schema(), {}))
    return f"{page}\n## Key names\n\n{KEY_NAMES}"


def files():
    study = study_schema()
    monitor = monitor_schema()
    return {
        "configs/study.schema.json": json.dumps(study, ensure_ascii=False) + "\n",
        "configs/monitor.schema.json": json.dumps(monitor, ensure_ascii=False) + "\n",
        "docs/reference/config-reference.md": reference(study, monitor),
        "docs/reference/python.md": python_reference(),
        "docs/reference/commands.md": command_reference(),
    }


if __name__ == "__main__":
    for name, text in files().items():
        path = Path(sys.argv[1] if sys.argv[1:] else ROOT, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
