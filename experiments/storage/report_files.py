"""Which files in a report's folder are psilab's. The lab may have put others beside them."""

import re
from pathlib import Path

LISTING = ".files"  # a report writes the names of its files here, one to a line


def listed_files(folder: Path) -> list[str]:
    """Name the tables and figures that the last report wrote, relative to its folder."""
    listing = folder / LISTING
    names = listing.read_text().split() if listing.exists() else []
    # These get deleted, so a listing that was edited must not lead anywhere else.
    return [name for name in names if re.fullmatch(r"(tables|figures)/[\w-]+\.\w+", name)]


def remove_report(folder: Path) -> bool:
    """Delete the files that a report wrote, and say whether there was a report."""
    existed = (folder / "report.html").exists()
    for name in (*listed_files(folder), "report.html", LISTING):
        (folder / name).unlink(missing_ok=True)
    return existed
