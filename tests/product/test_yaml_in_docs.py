"""Every piece of YAML in the manual is valid, whether it is a whole file, a part or a phrase."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from support import CONFIGS
from support.manual import BLOCK, PAGES, page_name

from experiments.config.document import Document
from experiments.config.editing import config_text
from experiments.monitors.monitor import Monitor

# A part of a file names that file in its first line: a shipped one, or one from higher on its page.
PART_OF = re.compile(r"# In (\S+\.yaml)")
PHRASE = re.compile(r"(?<!`)`((?:- )?\{?[\w.]+: [^`]*)`")


def merged(whole, part):
    if not (isinstance(whole, dict) and isinstance(part, dict)):
        return part
    return whole | {key: merged(whole.get(key), value) for key, value in part.items()}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_files_and_their_parts_pass_the_check(psilab, page):
    psilab("init", ".")
    to_check = []
    for language, title, body in BLOCK.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(body, "utf-8")
        if language != "yaml":
            continue
        assert title or PART_OF.match(body), f"start with a line such as `# In FILE.yaml`:\n{body}"
        path = Path(title or PART_OF.match(body)[1])
        data = merged(Document(path).data, Document(path, body).data)
        to_check.append((path.with_stem(f"example-{len(to_check)}"), data))
    for path, data in to_check:  # at the end, since a config may come before a file that it names
        path.write_text(config_text(data), "utf-8")
        if path.parent.name == "monitors":
            Document(path).validated(Monitor)
        else:
            psilab("check", path)


def validators_by_key():
    """For each key that a config may have at any depth, a validator for each place that has it."""
    schemas = [json.loads(path.read_text("utf-8")) for path in CONFIGS.glob("*.schema.json")]
    found = {}

    def visit(node, definitions):
        if isinstance(node, dict):
            for key, entry in node.get("properties", {}).items():
                validator = Draft202012Validator({**entry, "$defs": definitions})
                found.setdefault(key, []).append(validator)
        if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                visit(child, definitions)

    for schema in schemas:
        visit(schema, schema.get("$defs", {}))
    return found


def is_excused(error):
    """A phrase may leave keys out, and may put … or a word in capitals for what the reader has."""
    if error.context:
        by_option = {}
        for each in error.context:
            by_option.setdefault(each.relative_schema_path[0], []).append(each)
        return any(all(map(is_excused, errors)) for errors in by_option.values())
    is_placeholder = isinstance(error.instance, str) and re.fullmatch(r"…|[A-Z]+", error.instance)
    return error.validator == "required" or bool(is_placeholder)


def without_ellipses(value):
    if isinstance(value, dict):
        return {key: without_ellipses(each) for key, each in value.items() if key != "…"}
    return [without_ellipses(each) for each in value] if isinstance(value, list) else value


def problem_of(phrase, validators):
    try:
        data = yaml.safe_load(phrase)
    except yaml.YAMLError:
        return "is not YAML"
    data = without_ellipses(data[0] if isinstance(data, list) else data)
    for path, value in data.items():
        key = path.split(".")[-1]
        if key not in validators:
            return f"has {key}, which is no key; show it under the key that it belongs to"
        if not any(all(map(is_excused, each.iter_errors(value))) for each in validators[key]):
            return f"has a value that {key} cannot take"
    return None


@pytest.fixture(scope="module")
def validators():
    return validators_by_key()


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_phrases_are_yaml_with_real_keys_and_values(page, validators):
    prose = " ".join(BLOCK.sub("", page.read_text("utf-8")).split())
    phrases = [span for span in re.findall(r"`[^`]+`", prose) if PHRASE.fullmatch(span)]
    problems = {phrase: problem_of(phrase.strip("`"), validators) for phrase in phrases}
    assert {phrase: problem for phrase, problem in problems.items() if problem} == {}


@pytest.mark.parametrize(
    "phrase",
    [
        "questions: {confidence: {buttons: [1, 2], prompt: How sure?}}",
        "dial: {radius: 5}",
        "feedbak: always",
        "- {gabor: {size: 3, …}}",
    ],
)
def test_a_wrong_phrase_is_caught(phrase, validators):
    assert problem_of(phrase, validators)
