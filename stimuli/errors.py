"""What can go wrong with a display."""


class DisplayError(Exception):
    """Something cannot be shown as asked. The message names the cause and the remedy."""


class WindowClosedError(DisplayError):
    """Someone closed the subject's window."""

    def __init__(self) -> None:
        super().__init__("the window was closed")


class CalibrationError(DisplayError):
    """A device works, but its calibration for the subject must be made again."""
