import shutil

import pytest

from stimuli.windowing import virtual_desktop


@pytest.fixture(scope="session")
def has_x_tools():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("tests of the real window need Xvfb and xdotool, and so Linux")


@pytest.fixture
def screen(has_x_tools):
    """The DISPLAY of a fresh 800×600 X server."""
    with virtual_desktop(800, 600) as display:
        yield display
