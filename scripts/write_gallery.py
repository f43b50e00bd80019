"""Draws the pictures in docs/start/gallery.md, from the shipped studies' own screenshots.

python scripts/write_gallery.py [NAME ...]
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from experiments import load_study
from experiments.files import SHIPPED
from experiments.presentation.dry_run import dry_run

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
SIDE_PX, SHRINK, GAP_PX = 480, 2, 6
SCREENS = {
    "coherence": ["main-fixation", "main-stimulus", "main-correct"],
    "two_interval": ["main-slow-stimulus", "main-fixation", "main-slow-stimulus-2"],
    "csf": ["main-fixation", "main-stimulus", "main-fixation"],
    "adaptation": ["main-still-stimulus", "main-fixation", "main-still-stimulus-2"],
    "training": ["train-stimulus", "train-stimulus-2", "train-correct"],
    "cueing": ["main-stimulus", "main-fixation", "main-stimulus-2"],
    "confidence": ["main-fixation", "main-contrast-0.01-stimulus", "main-contrast-0.01-question"],
    "reaction_time": ["main-fixation", "main-speed-stimulus", "main-correct"],
    "direction": ["main-fixation", "main-stimulus", "main-question"],
    "masking": ["main-fixation", "main-noise-0-stimulus", "main-noise-0.16-stimulus"],
    "isoluminance": ["balance-stimulus", "balance-fixation", "motion-stimulus"],
    "flow": ["main-expansion-stimulus", "main-fixation", "main-expansion-stimulus-2"],
    "surface": ["main-fixation", "main-stimulus", "main-correct"],
}
OTHER_SIDES_PX = {"cueing": 720, "confidence": 960, "isoluminance": 240, "surface": 960}

for name in sys.argv[1:] or SCREENS:
    screens = SCREENS[name]
    crop = OTHER_SIDES_PX.get(name, SIDE_PX)
    side = SIDE_PX // SHRINK
    strip = Image.new("RGB", (len(screens) * (side + GAP_PX) - GAP_PX, side), "white")
    with tempfile.TemporaryDirectory() as folder:
        dry_run(load_study(SHIPPED / f"{name}.yaml"), None, Path(folder))
        for place, screen in enumerate(screens):
            with Image.open(Path(folder, f"{screen}.png")) as whole:
                left, top = ((size - crop) // 2 for size in whole.size)
                middle = whole.crop((left, top, left + crop, top + crop)).reduce(crop // side)
            strip.paste(middle, (place * (side + GAP_PX), 0))
    strip.save(IMAGES / f"{name}.png", optimize=True)
