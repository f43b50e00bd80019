"""The errors of a display and its devices."""


class DisplayError(Exception):
    """A display or a device cannot do as asked. The message names the cause and the remedy."""


class WindowClosedError(DisplayError):
    """Someone closed the subject's window."""

    def __init__(self) -> None:
        super().__init__("the window was closed")


class CalibrationError(DisplayError):
    """A device works, but its calibration for the subject must be made again."""
