"""Draws the README's picture: a stimulus of `coherence`, and the results of simulated subjects.

python scripts/write_overview.py
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import psilab
from experiments.files import SHIPPED
from experiments.reports.figures.saving import saved_style
from experiments.simulation.rehearsal import rehearse

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
CONFIG = SHIPPED / "coherence.yaml"

with tempfile.TemporaryDirectory() as folder, plt.rc_context(saved_style()):
    rehearse(psilab.load_study(CONFIG), Path(folder), subjects=6, cores=1)
    results = psilab.analyze(CONFIG, data_set="simulated", data=Path(folder, "rehearsal-data"))
    figure, (stimulus, curves, thresholds) = plt.subplots(
        1, 3, figsize=(9, 2.8), width_ratios=[1, 1.3, 1], layout="constrained"
    )
    strip = plt.imread(IMAGES / "coherence.png")
    middle = (strip.shape[1] - len(strip)) // 2
    stimulus.imshow(strip[:, middle : middle + len(strip)], cmap="gray", vmin=0, vmax=1)
    stimulus.set_axis_off()
    stimulus.set_title("Which way do the dots move?")
    results.plot_curves(ax=curves).set(title="Six simulated subjects", ylim=(0.45, 1.02))
    results.plot("threshold", x="subject", ax=thresholds).set_title("Their thresholds")
    figure.savefig(IMAGES / "overview.png", dpi=110)
