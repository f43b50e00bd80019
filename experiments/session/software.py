"""The versions of the software that runs a sitting, for its record."""

import platform
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

# PsychoPy is distributed under two names, and on the newest Pythons under neither.
_PACKAGES = ("psilab", "psychopy", "psychopy-lib", "psychtoolbox", "numpy", "scipy")


def software_versions() -> dict[str, str]:
    """List the versions that bear on a sitting.

    Returns:
        The version of each such package that is installed, of `python` and of the `system`.
    """
    versions = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    # Builder's "Use PsychoPy version" loads another version than the one that is installed.
    if loaded := sys.modules.get("psychopy"):
        versions["psychopy"] = loaded.__version__
    return versions | {"python": platform.python_version(), "system": platform.platform()}
