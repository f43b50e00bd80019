"""Which kinds of file are read as tables, and how to export a table from the others."""

from pathlib import Path

from experiments.errors import UserError
from experiments.files import decoded, read_limited
from experiments.tables.cells import MAX_MEGABYTES, Cells, require_rows
from experiments.tables.separated import text_cells
from experiments.tables.workbooks import workbook_cells

_ZIP = b"PK\x03\x04"
_WORKBOOK = "a kind of workbook that psilab cannot read; save it as xlsx"
_R = 'R data; in R, export its data frame with write.csv(trials, "trials.csv")'
_PICKLE = (
    "a Python pickle, which psilab never opens, since that can run code; export its table from "
    'Python with trials.to_csv("trials.csv")'
)
_NUMPY = 'NumPy data; export its array with numpy.savetxt("trials.csv", trials, delimiter=",")'
# By suffix, the end of a sentence that begins "The file is".
OTHER_FORMATS = {
    ".xls": _WORKBOOK,
    ".ods": _WORKBOOK,
    ".numbers": _WORKBOOK,
    ".mat": "MATLAB data; in MATLAB, export its table with writetable(trials, 'trials.csv'), or "
    "its matrix with writematrix",
    ".rda": _R,
    ".rdata": _R,
    ".rds": _R,
    ".psydat": "a PsychoPy pickle, which psilab never opens, since that can run code; use the CSV "
    "file that PsychoPy saved beside it, or export one in PsychoPy with "
    'psychopy.tools.filetools.fromFile(FILE).saveAsWideText("trials.csv")',
    ".pkl": _PICKLE,
    ".pickle": _PICKLE,
    ".npy": _NUMPY,
    ".npz": _NUMPY,
    ".sav": "SPSS data; in SPSS, save it as CSV",
    ".edat2": "E-Prime data; in E-DataAid, export it as text",
    ".edat3": "E-Prime data; in E-DataAid, export it as text",
    ".parquet": 'Parquet data; export it with pandas.read_parquet(FILE).to_csv("trials.csv")',
    ".json": "JSON; save the trials as CSV, as jsPsych does with jsPsych.data.get().csv()",
}


def is_workbook(path: Path) -> bool:
    """Tell whether a file is an xlsx workbook, whatever its name."""
    if not path.is_file():
        return False  # to look into a pipe would take its first bytes
    with path.open("rb") as file:
        return file.read(len(_ZIP)) == _ZIP


def read_cells(path: Path, sheet: str | None, max_rows: int) -> Cells:
    """Open a table.

    Args:
        path: A CSV, TSV or xlsx file.
        sheet: The sheet to read of a workbook; None if only one is filled.
        max_rows: A longer table is refused.

    Returns:
        Its cells.

    Raises:
        UserError: If the file is of another format, unreadable, or past a limit.
    """
    content = read_limited(path, MAX_MEGABYTES)
    suffix = path.suffix.lower()
    saved_as_text = suffix == ".mat" and b"\0" not in content  # by MATLAB's `save -ascii`
    if suffix in OTHER_FORMATS and not saved_as_text:
        raise UserError(f"{path} is {OTHER_FORMATS[suffix]}")
    if content.startswith(_ZIP):
        return workbook_cells(path, sheet, max_rows)
    require_rows(path, max(content.count(b"\n"), content.count(b"\r")), max_rows)
    return text_cells(path, decoded(content, path))
