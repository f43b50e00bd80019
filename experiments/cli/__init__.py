"""The command line. Each command is a thin wrapper."""

import errno
import signal
import sys

import typer

from engine import DesignError
from experiments.cli import (
    calibrate,
    export,
    fit,
    plan,
    results,
    rig,
    sessions,
    setup,
    simulate,
    subjects,
)
from experiments.errors import UserError
from experiments.terminal import say
from stimuli.errors import DisplayError

app = typer.Typer(
    help="Motion psychophysics. Start with: psilab demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    setup.demo,
    setup.init,
    setup.check,
    calibrate.calibrate,
    rig.rig,
    sessions.run,
    sessions.status,
    subjects.withdraw,
    subjects.note,
    subjects.rename,
    subjects.merge,
    results.analyze,
    fit.fit,
    simulate.simulate,
    plan.plan,
    setup.rehearse,
    results.pool,
    export.export,
):
    app.command()(command)

_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some disk space and give the same command; what was saved is safe",
    errno.EACCES: "Make it writable, or choose another folder",
    errno.EROFS: "Make it writable, or choose another folder",
}


def main() -> None:
    """Run a command, and turn each failure that a user can mend into a plain message."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends a run as Ctrl-C does
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="psilab")
    except (UserError, DesignError, DisplayError) as error:
        _fail(str(error))
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _fail(f"{cause}. {_REMEDIES[error.errno]}" if error.errno in _REMEDIES else cause)
    except MemoryError:
        _fail("there is not enough memory; use fewer grid steps, or `posterior: particles`")


def _fail(message: str) -> None:
    say(f"Error: {message}")
    sys.exit(1)
