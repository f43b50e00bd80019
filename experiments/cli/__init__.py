"""The command line. Each command is a thin wrapper.

Libraries take a second to load, so only the command that is called is imported.
"""

import errno
import signal
import sys
from collections.abc import Container, Sequence
from importlib import import_module
from typing import Any

from typer import Typer

from experiments.errors import UserError
from experiments.garbage import collect_garbage_seldom
from stimuli.errors import DisplayError

# Each command's module in this package, and its line in `psilab --help`.
COMMANDS = {
    "demo": ("setup", "Run a short session in a real window, then report on it."),
    "init": ("setup", "Make a lab folder that holds the example studies."),
    "check": ("setup", "Check a config, and show its sessions and their duration."),
    "calibrate": ("calibrate", "Make a monitor file from photometer readings."),
    "rig": ("rig", "Test this computer's display, keyboard and devices."),
    "run": ("sessions", "Start a subject's next session, or go on with an unfinished one."),
    "status": ("sessions", "Show who has done what, and what comes next."),
    "withdraw": ("subjects", "Withdraw a subject from the study and its analyses."),
    "note": ("subjects", "Keep a note with a subject's records."),
    "rename": ("subjects", "Give a subject another ID."),
    "merge": ("subjects", "Add the records from another computer to this one's."),
    "analyze": ("results", "Analyse the study's data so far, and write a report."),
    "fit": ("fit", "Fit a function, a study's models or a measure to any table."),
    "simulate": ("simulate", "Try a design on simulated observers."),
    "plan": ("plan", "Find the candidate stimuli that reach the study's aim soonest."),
    "rehearse": ("setup", "Run the whole study on simulated subjects, and report on it."),
    "pool": ("results", "Make priors for new subjects from those who have finished."),
    "export": ("export", "Write the data, config and report as one BIDS folder to share."),
}
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some disk space and run the same command again; what was saved is safe",
    errno.EACCES: "Make it writable, or choose another folder",
    errno.EROFS: "Make it writable, or choose another folder",
}


def command_line(wanted: Container[str] = COMMANDS) -> Typer:
    """Make the command line, in which the `wanted` commands work and the rest are only listed."""
    typer = Typer(
        help="Design, run and analyse psychophysics studies. To try it, run: psilab demo",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, (module, summary) in COMMANDS.items():
        add = typer.command(name, short_help=summary)
        if name in wanted:
            add(getattr(import_module(f"{__name__}.{module}"), name))
        else:
            add(lambda: None)
    return typer


def app(arguments: Sequence[str], **options: Any) -> Any:
    """Run the command that `arguments` name. The `options` are those of calling a `Typer`."""
    return command_line(arguments)(arguments, prog_name="psilab", **options)


def main() -> None:
    """Run a command, and turn each failure that a user can mend into a plain message."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends a run as Ctrl-C does
    collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        # Given no arguments, Typer reads them itself, and expands a * on Windows.
        command_line(sys.argv[1:])(prog_name="psilab")
    except (UserError, DisplayError) as error:
        _fail(str(error))
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _fail(f"{cause}. {_REMEDIES[error.errno]}" if error.errno in _REMEDIES else cause)
    except MemoryError:
        _fail("there is not enough memory; use fewer grid steps, or `posterior: particles`")
    except Exception as error:
        from engine import DesignError

        if not isinstance(error, DesignError):
            raise
        _fail(str(error))


def _fail(message: str) -> None:
    from experiments.terminal import say

    say(f"Error: {message}")
    sys.exit(1)
