"""The manual's commands and examples run, and what is generated is up to date."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from matplotlib import pyplot
from support import CONFIGS, ROOT
from support.manual import BLOCK, PAGES, page_name
from typer.main import get_command

from experiments.analysis.results import TABLES
from experiments.cli import command_line

SCHEMAS = ["configs/study.schema.json", "configs/monitor.schema.json"]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("psilab ")]


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_examples_run(psilab, page):
    psilab("init", ".")
    text, known = page.read_text("utf-8"), get_command(command_line()).commands
    names = {}  # a page's Python blocks follow on from each other
    for language, title, body in BLOCK.findall(text):
        if title:
            Path(title).write_text(body, "utf-8")
        elif language == "python":
            exec(body, names)
        for name, *arguments in commands(body):
            known[name].make_context(name, list(arguments))
            if language == "sh":
                psilab(name, *arguments)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings), link


def test_the_notebook_draws_the_aftereffect_that_was_simulated(psilab):
    notebook = json.loads((ROOT / "docs" / "how-to" / "example.ipynb").read_text("utf-8"))
    assert notebook["nbformat"] == 4
    names = {}
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
        assert cell["outputs"] == []
        source = "".join(cell["source"])
        if source.startswith("!"):
            for line in source.splitlines():
                (arguments,) = commands(line.removeprefix("!"))
                psilab(*arguments)
        else:
            exec(source, names)

    left, right = names["figure"].axes
    assert Path("aftereffect.pdf").read_bytes().startswith(b"%PDF")
    # In the config, the simulated subjects' null speed is a tenth of the adaptor's.
    truth = pytest.approx([0, -0.4, 0.4], abs=0.12)
    means = [line for line in right.lines if not line.get_label().startswith("_")]
    assert [line.get_label() for line in means] == ["still", "leftward", "rightward"]
    assert [line.get_xdata()[0] for line in means] == [0, -4, 4]
    assert [line.get_ydata()[0] for line in means] == truth
    curves = [line for line in left.lines if not line.get_label().startswith("_")]
    assert [line.get_xdata()[abs(line.get_ydata() - 0.5).argmin()] for line in curves] == truth
    assert [line.get_color() for line in curves] == [line.get_color() for line in means]

    # These results are at hand, so check too that the manual defines each of their columns.
    manual = (ROOT / "docs" / "reference" / "result-tables.md").read_text("utf-8")
    for table in TABLES:
        columns = {table, *getattr(names["results"], table)} - {"condition"}
        assert {column for column in columns if f"`{column}`" not in manual} == set()


def test_the_site_has_every_page_in_its_menu_and_loads_nothing_from_the_network(tmp_path):
    # A page that the README does not list, or a link that leads nowhere, is a warning.
    build = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", "docs", ".", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    assert "staircas" in (tmp_path / "searchindex.js").read_text("utf-8")
    for page in [tmp_path / "index.html", *tmp_path.glob("docs/*/*.html")]:
        assert not re.search(r"<(script|link|img)[^>]+//", page.read_text("utf-8"))


def test_every_command_has_an_example_that_parses(psilab):
    for name, command in get_command(command_line()).commands.items():
        assert "Example:" in psilab(name, "--help").out
        examples = re.findall(r"psilab .*", command.help.split("Example: ")[1])
        for example in commands("\n".join(examples)):
            command.make_context(name, example[1:])


def test_the_schemas_and_the_reference_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "write_reference.py", tmp_path], check=True)
    pages = [f"docs/reference/{name}.md" for name in ("config-reference", "commands", "python")]
    for name in (*pages, *SCHEMAS):
        kept, fresh = ((folder / name).read_text("utf-8") for folder in (ROOT, tmp_path))
        assert kept == fresh, "run scripts/write_reference.py"


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.name)
def test_the_schema_accepts_the_shipped_files_and_catches_a_typo(path):
    text = path.read_text("utf-8")
    schema = json.loads((path.parent / re.search(r"\$schema=(.+)", text)[1]).read_text("utf-8"))
    validator, config = Draft202012Validator(schema), yaml.safe_load(text)
    assert [error.message for error in validator.iter_errors(config)] == []
    assert not validator.is_valid(config | {"stimulus": 1})
