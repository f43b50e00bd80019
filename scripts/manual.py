"""Builds the manual as a searchable site that needs no network. It installs what it needs.

python3 scripts/manual.py    # then open site/index.html
"""

import sys
from pathlib import Path

from bootstrap import ROOT, call, install, install_uv, program

install(tests=False)
if not list(Path(program("")).glob("sphinx-build*")):
    call(
        install_uv(),
        "pip",
        "install",
        "-q",
        "--python",
        ".venv",
        "-c",
        "constraints.txt",
        "-e",
        ".[manual]",
    )
call(program("sphinx-build"), "-q", "-c", "docs", "-d", ".sphinx_cache", ".", "site")
print(f"Open {ROOT / 'site' / 'index.html'}", file=sys.stderr)
