"""The keys that have one name on Windows, macOS and Linux."""

from string import ascii_lowercase, digits

KEY_NAMES = (
    *("left", "right", "up", "down", "space", "return", "tab", "backspace"),
    *("comma", "period", "slash", "semicolon", "minus", "equal", "bracketleft", "bracketright"),
    *ascii_lowercase,
    *digits,
    *(f"num_{digit}" for digit in digits),
    *(f"f{number}" for number in range(1, 13)),
)
_CAPS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "return": "Enter",
    "comma": ",",
    "period": ".",
    "slash": "/",
    "semicolon": ";",
    "minus": "-",
    "equal": "=",
    "bracketleft": "[",
    "bracketright": "]",
}
_SPELLINGS = {cap.lower(): name for name, cap in _CAPS.items()} | {"esc": "escape"}


def canonical_key(name: str) -> str:
    """Convert another spelling of a key, such as "Enter" or ",", to its name in KEY_NAMES."""
    return _SPELLINGS.get(name.lower(), name.lower())


def key_cap(name: str) -> str:
    """Return what is printed on a key, such as "←" for "left", to show it to the subject."""
    return _CAPS.get(name, name.replace("num_", "keypad ").capitalize())
