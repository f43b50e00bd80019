import ctypes
import sys
from types import SimpleNamespace

import pytest

from stimuli.devices.tracker.hub import Hub
from stimuli.errors import DisplayError


def test_macos_names_the_permission_that_the_hub_needs(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(AXIsProcessTrusted=lambda: 0))
    with pytest.raises(DisplayError, match="Accessibility"):
        Hub({})
