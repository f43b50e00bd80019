"""Draws the pictures in docs/gallery.md, from the shipped studies' own screenshots."""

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
    "two_interval": ["main-stimulus", "main-fixation", "main-stimulus-2"],
    "csf": ["main-fixation", "main-stimulus", "main-fixation"],
    "adaptation": ["main-stimulus", "main-fixation", "main-stimulus-2"],
    "training": ["train-stimulus", "train-stimulus-2", "train-correct"],
}

for name, screens in SCREENS.items():
    side = SIDE_PX // SHRINK
    strip = Image.new("L", (len(screens) * (side + GAP_PX) - GAP_PX, side), 255)
    with tempfile.TemporaryDirectory() as folder:
        dry_run(load_study(SHIPPED / f"{name}.yaml"), None, Path(folder))
        for place, screen in enumerate(screens):
            with Image.open(Path(folder, f"{screen}.png")) as whole:
                left, top = ((size - SIDE_PX) // 2 for size in whole.size)
                middle = whole.crop((left, top, left + SIDE_PX, top + SIDE_PX)).reduce(SHRINK)
            strip.paste(middle, (place * (side + GAP_PX), 0))
    strip.save(IMAGES / f"{name}.png", optimize=True)
