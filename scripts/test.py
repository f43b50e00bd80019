"""Installs whatever is missing, then runs every check. Arguments go to pytest."""

import subprocess
import sys

from bootstrap import ROOT, install, program

install(tests=True)
# Where Python is told to keep no bytecode, each process that a test starts would compile it all.
packages = ["engine", "stimuli", "experiments"]
subprocess.run([program("python"), "-m", "compileall", "-q", *packages], cwd=ROOT, check=False)
checks = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["lint-imports", "--no-cache"],
    ["mypy"],
    ["pytest", "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:]],
]
if sys.version_info[:2] == (3, 10):
    print("mypy is left out: the types need a newer NumPy than Python 3.10 has.")
    checks.remove(["mypy"])
failed = [name for name, *rest in checks if subprocess.call([program(name), *rest], cwd=ROOT)]
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
