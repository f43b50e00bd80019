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

from experiments.config.schema.study import KEYS_FOR_SESSIONS, StudyConfig
from experiments.monitors.monitor import Monitor
from experiments.tasks import TASKS
from experiments.trials.config import TrialStudyConfig
from stimuli.devices import BUILT_IN as DEVICES
from stimuli.library import BUILT_IN

ROOT = Path(__file__).resolve().parent.parent
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
LISTED_ELSEWHERE = (
    r"<<|^parameters\.NAME\.(?!prior)|\.(stimuli|parameters|models|observers|reference|probe)\."
    r"|^easy\.|rehearsal\.sessions\.|questions\.NAME\.|surface_\w+\.|\.(normal|beta|verification)\.|^verification\."
)
INTRODUCTION = """\
# Config reference

`scripts/write_reference.py` makes this page, and the schemas in `configs/`, from the config
models. An editor with the YAML language server picks the schema up from a config's first line.
[Designing a study](../how-to/designing.md) explains how the keys work together.

Paths are relative to the config. A grid may be a bare number or list, and a model a bare function
name. Every grid has the keys listed under `stimuli`. A key with no default is required.
"""


def study_schema():
    kinds = {"trial": TrialStudyConfig} | {name: task.config_type for name, task in TASKS.items()}
    models = [StudyConfig, *kinds.values(), *BUILT_IN.values()]
    places, schema = models_json_schema([(model, "validation") for model in models])
    place = {model: reference for (model, _), reference in places.items()}
    displayed = {"anyOf": [{"required": ["task"]}, {"required": ["trial"]}]}
    cases = [
        {"if": {"not": displayed}, "then": place[StudyConfig]},
        {"if": {"required": ["trial"]}, "then": place[TrialStudyConfig]},
    ]
    for name in TASKS:
        chosen = {"required": ["task"], "properties": {"task": {"const": name}}}
        cases.append({"if": chosen, "then": place[kinds[name]]})
    definitions = schema["$defs"]
    shown = definitions["PhaseConfig"]["properties"]["show"]["items"]
    shown["properties"] = {name: place[kind] for name, kind in BUILT_IN.items()}
    for kind in BUILT_IN.values():  # any parameter may be an expression
        for entry in definitions[kind.__name__]["properties"].values():
            types = {key: entry.pop(key) for key in ("type", "anyOf") if key in entry}
            if "enum" not in entry:
                entry["anyOf"] = [types, {"type": "string"}]
    for definition in definitions.values():
        definition.get("properties", {})["<<"] = {"description": "Merges in an anchored entry."}
    task = {"anyOf": [{"enum": list(TASKS)}, {"pattern": r"\.py:\w+$"}]}
    return DIALECT | {"properties": {"task": task}, "allOf": cases} | schema


def rows(schema, definitions, prefix=""):
    """(dotted key, default, description) for every key at or below the schema."""
    for option in schema.get("anyOf", [schema]):
        option = definitions.get(option.get("$ref", "").rpartition("/")[2], option)
        below = option.get("additionalProperties")
        if isinstance(below, dict):
            yield from rows(below, definitions, f"{prefix}NAME.")
        if isinstance(option.get("items"), dict) and not prefix.endswith("show."):
            yield from rows(option["items"], definitions, f"{prefix}N.")
        for key, entry in option.get("properties", {}).items():
            if re.search(LISTED_ELSEWHERE, prefix + key):
                continue
            default = entry.get("default")
            plain = default not in (None, "") and not isinstance(default, dict)
            shown = f"`{json.dumps(default, ensure_ascii=False)}`" if plain else "optional"
            choices = entry.get("enum", [])
            listed = f" One of {', '.join(f'`{c}`' for c in choices)}." if choices else ""
            described = " ".join(entry.get("description", "").split()) + listed
            yield prefix + key, "" if key in option.get("required", ()) else shown, described
            yield from rows(entry, definitions, f"{prefix}{key}.")


def table(title, lines):
    body = "".join(f"| `{key}` | {default} | {text} |\n" for key, default, text in lines)
    return f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{body}"


def reference(schema, monitor):
    definitions = schema["$defs"]
    plain = list(rows(definitions["StudyConfig"], definitions))
    sessions = [row for row in plain if row[0].split(".")[0] in ("sessions", *KEYS_FOR_SESSIONS)]
    page = INTRODUCTION + table("Every study", [row for row in plain if row not in sessions])
    page += table("Every study with sessions", sessions)
    plain.append(("sessions", "", sessions[0][2]))  # a study with a display requires it
    kinds = {"With a `trial`": TrialStudyConfig}
    kinds |= {f"With `task: {name}`": task.config_type for name, task in TASKS.items()}
    own = {
        title: [row for row in rows(definitions[kind.__name__], definitions) if row not in plain]
        for title, kind in kinds.items()
    }
    first, *others = own.values()
    common = [row for row in first if all(row in other for other in others)]
    page += table("Every study with a display", common)
    for title, lines in own.items():
        page += table(title, [row for row in lines if row not in common])
    for name, kind in BUILT_IN.items():
        page += table(f"Stimulus `{name}`", rows(definitions[kind.__name__], definitions))
    for name, kind in DEVICES.items():
        page += table(f"Device `{name}`", rows(kind.model_json_schema(), {}))
    return page + table("Monitor files", rows(monitor, monitor["$defs"]))


def files():
    study, monitor = study_schema(), DIALECT | Monitor.model_json_schema()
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
