"""Makes the manual's pages on the Python interface and the commands, for write_reference.py."""

import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module

from griffe import Docstring
from typer.main import get_command

from experiments.cli import command_line

PYTHON_INTRODUCTION = """\
# Python reference

This page lists every public function and class, with its arguments. For worked examples, see
[results in Python](../how-to/python.md) and [extending psilab](../how-to/extending.md). The page is
made from the docstrings by `scripts/write_reference.py`, so `help()` gives the same text.
"""
COMMANDS_INTRODUCTION = """\
# Command reference

This page lists every command with its options, as `psilab COMMAND --help` does. A command that
fails says why, and exits with a status other than 0. With `--json`, a command prints its result as
one JSON object, and sends every other message to the standard error stream.
"""
FIGURES = "experiments.reports.figures"
# Each section's modules, with the names that are public. A class's members follow it in brackets
# where only some of them are.
SECTIONS = {
    "Analysis and simulation": {
        "psilab": "load_trials analyze fit Results simulate replay UserError",
        "experiments.replaying": "ReplayedTrial",
    },
    "Figures from your own tables": {
        f"{FIGURES}.estimates": "plot_estimates",
        f"{FIGURES}.curves": "plot_curves",
        f"{FIGURES}.lines": "plot_lines",
        f"{FIGURES}.models": "plot_model_probabilities",
        f"{FIGURES}.stimuli": "plot_stimuli",
        f"{FIGURES}.dots": "plot_dots",
        f"{FIGURES}.maps": "plot_map",
        f"{FIGURES}.densities": "plot_against_model",
        f"{FIGURES}.roc": "plot_roc",
        f"{FIGURES}.surfaces": "plot_surface plot_surface_map",
    },
    "Tracks in your own script": {
        "experiments.loop": "TrackLoop(trials_left,failed_practice,addResponse,result,thresholds)",
        "psilab": "load_study Study(config,track)",
        "engine": "Track(ask,tell,finished,stopped_by,trials,result,posteriors,"
        "model_probabilities,information_gain,thresholds) ImpossibleResponseError",
        "engine.posteriors.posterior": "Posterior(mean,sd,interval,marginal,mode,log_evidence)",
    },
    "Your own rule or density": {
        "engine": "Rule TrackState Candidates TrackKeyError Density TimedChoice",
    },
    "Your own stimulus": {
        "stimuli.library": "Stimulus ColouredStimulus PsychoPyStimulus Canvas Needs Box(around) "
        "Wave() Aperture() Dots(at) Bitmap(of,centred) Grains() Adjusted",
        "stimuli.geometry": "Screen(to_pixels,to_degrees,pixels_per_degree)",
    },
    "Your own task": {
        "experiments.trials": "Task TaskConfig() Trial() Phase() Question() Coding Button() "
        "Dial() Slider() Adjustment() Feedback() Schedule",
    },
    "Your own device": {
        "stimuli.devices": "Device Bench Event Press Outcome Reader SerialDevice Listener "
        "CalibrationError",
    },
}
COLUMN_TITLES = {"parameters": "Argument", "attributes": "Attribute"}


def one_line(text):
    return " ".join(text.split()).replace("|", r"\|")


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def with_fenced_code(text):
    """Fence the indented code that a docstring introduces with a double colon."""

    def fenced(match):
        return f":\n\n```py\n{inspect.cleandoc(chr(10) + match[1])}\n```\n"

    return re.sub(r"::\n\n((?: {4}.*\n?|\n)+)", fenced, text).strip()


def paragraphs(thing):
    """A docstring in Markdown, with its arguments and attributes as tables."""
    for section in Docstring(inspect.getdoc(thing)).parse("google", warnings=False):
        kind = section.kind.value
        if kind in COLUMN_TITLES:
            rows = [(f"`{each.name}`", one_line(each.description)) for each in section.value]
            yield table([COLUMN_TITLES[kind], "Meaning"], rows)
        elif kind == "raises":
            yield from (f"**Raises** `{e.annotation}`: {e.description}" for e in section.value)
        elif kind in ("returns", "yields"):
            yield f"**{kind.title()}:** " + "\n".join(each.description for each in section.value)
        elif kind == "admonition" and section.value.description.startswith(">>>"):
            yield f"```pycon\n{section.value.description}\n```"
        elif kind == "admonition":
            yield f"**{section.title}:** {with_fenced_code(section.value.description)}"
        else:
            yield with_fenced_code(section.value)


def call(name, function):
    """The way to call a function, without the annotations."""
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name not in ("self", "cls")
    ]
    text = f"{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}"
    return textwrap.fill(text, 88, subsequent_indent="    ")


def members(owner, names):
    """A table of a class's properties, and then each of its methods."""
    own = {name: inspect.getattr_static(owner, name) for name in names}
    properties = [name for name in own if isinstance(own[name], property | cached_property)]
    if properties:
        rows = [(f"`{name}`", one_line(own[name].__doc__)) for name in properties]
        yield table(["Property", "Meaning"], rows)
    for name in own:
        if name not in properties and inspect.isroutine(method := getattr(owner, name)):
            yield f"#### `{owner.__name__}.{name}`"
            yield f"```py\n{call(name, method)}\n```"
            yield from paragraphs(method)


def entry(module, name, listed):
    thing = getattr(import_module(module), name)
    yield f"### `{name}`"
    usage = f"from {module} import {name}"
    if not inspect.isclass(thing):
        usage += f"\n\n{call(name, thing)}"
    elif "Args:" in thing.__doc__:
        usage += f"\n\n{call(name, thing.__init__)}"
    yield f"```py\n{usage}\n```"
    yield from paragraphs(thing)
    if inspect.isclass(thing):
        public = [each for each in vars(thing) if not each.startswith(("_", "model_"))]
        yield from members(thing, re.findall(r"\w+", listed) if listed else public)


def python_reference():
    parts = [PYTHON_INTRODUCTION.strip()]
    for title, modules in SECTIONS.items():
        parts.append(f"## {title}")
        for module, names in modules.items():
            for name, listed in re.findall(r"(\w+)(\(.*?\))?", names):
                parts += entry(module, name, listed)
    return "\n\n".join(parts) + "\n"


def command_reference():
    parts = [COMMANDS_INTRODUCTION.strip()]
    for name, command in get_command(command_line()).commands.items():
        context = command.make_context(name, [], resilient_parsing=True)
        parts.append(f"## `psilab {name}`")
        for paragraph in command.help.split("\n\n"):
            opening, is_example, example = " ".join(paragraph.split()).partition(": psilab ")
            parts.append(f"{opening}: `psilab {example}`" if is_example else opening)
        records = filter(None, (each.get_help_record(context) for each in command.params))
        rows = [(f"`{one_line(usage)}`", one_line(meaning)) for usage, meaning in records]
        parts.append(table(["Argument or option", "Meaning"], rows))
    return "\n\n".join(parts) + "\n"
