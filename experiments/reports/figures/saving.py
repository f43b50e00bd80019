"""The style of saved figures, and their files."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HOUSE_STYLE = Path(__file__).with_name("psilab.mplstyle")
# These belong to a process, or would undo the layout.
_NOT_STYLE = ("backend", "interactive", "figure.autolayout", "figure.constrained_layout")


def saved_style(styles: Sequence[str | Path] = ()) -> Any:
    """Work out the rcParams of saved figures, so that they can be sent to other processes.

    The house style is the base. Over it comes whatever the user has put in a matplotlibrc or
    changed in rcParams, and over that each of `styles` in turn.

    Args:
        styles: Names of matplotlib's styles, or paths of .mplstyle files.

    Returns:
        A dictionary for `matplotlib.rc_context`.

    Raises:
        UserError: If a style does not exist or cannot be read.
    """
    import matplotlib
    import matplotlib.style

    current: Any = matplotlib.rcParams
    keys = [key for key in current if not key.startswith(_NOT_STYLE)]
    stated = matplotlib.rc_params_from_file(
        matplotlib.matplotlib_fname(), use_default_template=False
    )
    changed = [key for key in keys if current[key] != matplotlib.rcParamsDefault[key]]
    users = {key: current[key] for key in keys if key in changed or key in set(stated)}
    with matplotlib.rc_context(users, HOUSE_STYLE):
        for style in styles:
            named = style in ("default", *matplotlib.style.library)
            try:
                matplotlib.style.use(style if named else Path(style))
            except (OSError, UnicodeDecodeError):
                raise UserError(
                    f"the figure style {str(style)!r} is not a .mplstyle file that can be read, "
                    f"nor one of matplotlib's: {', '.join(matplotlib.style.available)}"
                ) from None
        off = {"figure.autolayout": False, "figure.constrained_layout.use": False}
        return {key: current[key] for key in keys} | off


def rendered(
    make: "Callable[[], Figure]", formats: Sequence[str], style: Any
) -> tuple[float, dict[str, bytes]]:
    """Make a figure in a style, and save it in memory.

    Args:
        make: Makes the figure.
        formats: Such as "svg" and "pdf".
        style: What `saved_style` gave.

    Returns:
        The figure's width in inches, and the file's content in each format.
    """
    import matplotlib

    files = {}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        # A browser finds its own font for a letter that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = make()
        for kind in formats:
            buffer = io.BytesIO()
            with _lean_fonts() if kind == "pdf" else nullcontext():
                figure.savefig(buffer, format=kind)
            files[kind] = buffer.getvalue()
    return figure.get_figwidth(), files


@contextmanager
def _lean_fonts() -> Iterator[None]:
    """Leave the tables that place letters out of a PDF's font, since the PDF places each itself.

    Cutting them down to the letters in use would take longer than drawing the figure does.
    matplotlib has no setting for this, so fontTools' options are given another default meanwhile.
    """
    from fontTools import subset

    usual = subset.Options
    unused = [*usual().drop_tables, "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    subset.Options = lambda **given: usual(**{"drop_tables": list(unused)} | given)
    try:
        yield
    finally:
        subset.Options = usual
