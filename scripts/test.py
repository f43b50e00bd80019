"""Installs whatever is missing, then runs every check. Arguments go to pytest."""

import subprocess
import sys

from bootstrap import ROOT, install, program

install(tests=True)
checks = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["lint-imports", "--no-cache"],
    ["mypy"],
    ["pytest", "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:]],
]
failed = [name for name, *rest in checks if subprocess.call([program(name), *rest], cwd=ROOT)]
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
