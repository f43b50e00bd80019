"""The command that tests a lab computer."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from experiments.cli.options import RESULTS, Json, Out, print_json, publish
from experiments.files import SHIPPED
from experiments.monitors.monitor import LAB_MONITORS, find_monitor, read_monitor
from experiments.presentation.appearance import monitor_curve
from experiments.rig.checks import card_check, check_rig
from experiments.rig.findings import Findings
from experiments.rig.report import rig_report
from experiments.terminal import say
from stimuli.display.base import Desktop
from stimuli.windowing import draw_card_headless, open_window


def rig(
    monitor: Annotated[
        str,
        Option(
            metavar="NAME_OR_FILE",
            help="The monitor file that describes this computer's display and devices.",
        ),
    ] = "example",
    no_screen: Annotated[
        bool,
        Option(
            "--no-screen",
            help="Test only the graphics card's drawing, with no screen. This needs Linux and EGL.",
        ),
    ] = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Test this computer's display, keyboard and devices, in under a minute and with no subject.

    The test plays tones and sends triggers, so do not run it while a subject is being recorded.
    The command exits with an error if any check fails.

    Example: psilab rig --monitor booth
    """
    path = find_monitor(monitor, LAB_MONITORS.parent)
    monitor_file = read_monitor(path)
    if no_screen:
        curve = monitor_curve(monitor_file, in_colour=True)
        renderer, errors = draw_card_headless(monitor_file.geometry(), curve)
        findings = Findings([card_check(errors)], Desktop(renderer))
    else:
        findings = check_rig(monitor_file, _configs_folder(path), open_window)
    if findings.light_delay_s is not None and not path.is_relative_to(SHIPPED):
        monitor_file.model_copy(update={"light_delay_s": findings.light_delay_s}).save(path)
        say(f"Wrote the delay from flip to light into {path}; sessions will record it.")
    report, numbers = rig_report(findings, path.stem)
    folder = out or RESULTS / f"rig-{path.stem}-{datetime.now():%Y%m%d-%H%M%S}"
    numbers["report"] = publish(report, folder, as_json)
    if as_json:
        print_json(numbers)
    if not numbers["passed"]:
        raise Exit(1)


def _configs_folder(monitor: Path) -> Path:
    return monitor.parent.parent if monitor.parent.name == LAB_MONITORS.name else monitor.parent
