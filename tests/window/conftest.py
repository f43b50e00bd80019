import shutil

import pytest

from stimuli.screens import virtual_screen


@pytest.fixture(scope="session")
def has_x_tools():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("tests of the real window need Xvfb and xdotool, and so Linux")


@pytest.fixture
def screen(has_x_tools):
    """The DISPLAY of a fresh 800×600 X server."""
    with virtual_screen(800, 600) as display:
        yield display
