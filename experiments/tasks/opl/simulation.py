"""`psilab simulate` for the OPL task: learning curves, weights and noise surfaces."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from typer import Option

from engine.arrays import derive_seed
from engine.inference.proportions import wilson
from engine.opl.evidence import Condition
from engine.opl.observers import OBSERVERS, OplObserver
from engine.opl.simulation import learning_curve, noise_surface
from experiments.config.observers import ObserverChoice
from experiments.reports.panels import PROBABILITY, Panel, Series, Surface
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, listed
from experiments.tasks.opl.config import MAX_DOTS, OplConfig
from experiments.tasks.opl.observers import chosen_observer
from experiments.tasks.opl.panels import PROPORTION_CORRECT, curve_panel
from experiments.terminal import progress

OPTIONS = {
    "observer": Annotated[
        str | None, Option(metavar="NAME[:k=v]", help="OPL: the model observer; by default ideal.")
    ],
    "blocks": Annotated[int | None, Option(min=1, max=10**8, help="OPL: learning blocks.")],
    "dots": Annotated[int | None, Option(min=1, max=MAX_DOTS, help="OPL: in a patch.")],
    "contrast": Annotated[float | None, Option(min=0, max=1, help="OPL: of speed.")],
    "direction_sd": Annotated[float | None, Option(min=0.01, max=10, help="OPL: in rad.")],
}
_WEIGHT_NAMES = ("target's direction", "90° anticlockwise", "opposite", "90° clockwise")


@dataclass(frozen=True)
class OplSettings:
    """What the command line asks for. None leaves a value to the config.

    Attributes:
        observer: The observer's name and parameters.
        blocks: The number of blocks for its learning curve.
        dots: The number of dots in a patch.
        contrast: The target's speed contrast, as a fraction of the standard speed.
        direction_sd: The SD of a step's direction, in radians.
        seed: Fixes all the draws.
    """

    observer: ObserverChoice
    blocks: int | None = None
    dots: int | None = None
    contrast: float | None = None
    direction_sd: float | None = None
    seed: int = 0


def simulate_observer(config: OplConfig, settings: OplSettings) -> tuple[Report, Fields]:
    """Simulate one model observer (Trenti Figs. 3 and 4).

    Args:
        config: The study's config.
        settings: What the command line asks for.

    Returns:
        The report, and the learning curve for `--json`.
    """
    observer = chosen_observer(config, settings.observer)
    name = settings.observer.name
    blocks = settings.blocks or config.simulation.blocks
    sd = settings.direction_sd or config.simulated_direction_sd()
    contrast = config.dots.speed_contrast if settings.contrast is None else settings.contrast
    dot_counts = sorted({session.dots for session in config.sessions.values()})
    if settings.dots:
        dot_counts = [settings.dots]
    conditions = {
        dots: replace(config.condition(dots, sd), contrast=contrast) for dots in dot_counts
    }
    most_dots = dot_counts[-1]
    condition = conditions[most_dots]
    with progress("Blocks") as advance:
        curve = learning_curve(observer, condition, blocks, settings.seed, advance)
    correct = curve.proportion_correct
    report = Report(f"{config.study}: the {name} observer", "These results are simulated.")
    report.findings.append(
        f"With {most_dots} dots and a speed contrast of {contrast:g} "
        f"(d′ = {condition.d_prime:.3g}), "
        f"the {name} observer is right on {listed(f'{p:.1%}' for p in correct)} of a block's "
        f"trials in turn, and finds the direction in {curve.direction_correct:.1%} of "
        f"{counted(blocks, 'block')}."
    )
    report.heading("Learning curves")
    low, high = wilson(correct * blocks, blocks)
    rows: list[Row] = [
        {
            "trial": trial + 1,
            "correct": correct[trial],
            "95% low": low[trial],
            "95% high": high[trial],
        }
        for trial in range(len(correct))
    ]
    report.table("learning-curve", f"The {name} observer, at a direction SD of {sd:g} rad.", rows)
    series = Series(np.arange(len(correct)) + 1, correct, "", "joined", None, (low, high))
    panels = [
        curve_panel(f"{name}, d′ = {condition.d_prime:.3g}", [series]),
        _all_observers(config, condition, settings.seed),
    ]
    report.figure(
        "learning-curves",
        "The observer asked for, and all side by side, with 95% intervals.",
        panels,
    )
    _add_weights(report, config, observer, condition, settings.seed)
    _add_surfaces(report, config, observer, conditions, settings.seed)
    return report, {
        "proportion_correct": correct.tolist(),
        "direction_correct": curve.direction_correct,
        "weights": curve.weights.tolist(),
        "observer": name,
        "blocks": blocks,
        "dots": most_dots,
        "contrast": contrast,
        "direction_sd": sd,
        "d_prime": condition.d_prime,
    }


def _all_observers(config: OplConfig, condition: Condition, seed: int) -> Panel:
    """Compare the observers at one d′, which is low enough for them to differ."""
    d_prime = config.simulation.comparison_d_prime
    d_prime_per_contrast = replace(condition, contrast=1).d_prime
    condition = replace(condition, contrast=d_prime / d_prime_per_contrast)
    blocks = 8 * config.simulation.surface_blocks
    trials = np.arange(condition.trials) + 1
    series = []
    for index, name in enumerate(OBSERVERS):
        observer = chosen_observer(config, ObserverChoice(name, {}))
        curve = learning_curve(observer, condition, blocks, derive_seed(seed, index))
        correct = curve.proportion_correct
        interval = wilson(correct * blocks, blocks)
        series.append(Series(trials, correct, name, "joined", index, interval))
    return curve_panel(f"every observer, d′ = {d_prime:g}", series)


def _add_weights(
    report: Report, config: OplConfig, observer: OplObserver, condition: Condition, seed: int
) -> None:
    """Show how the weights on the directions change through a block (Trenti Fig. 3)."""
    panels = []
    for sd in (condition.direction_sd, config.simulation.weights_direction_sd_rad):
        noisy = replace(condition, direction_sd=sd)
        weights = learning_curve(observer, noisy, config.simulation.surface_blocks, seed).weights
        series = [
            Series(np.arange(len(weights)), weights[:, index], name, "joined", index)
            for index, name in enumerate(_WEIGHT_NAMES)
        ]
        axes = ("Trials of feedback so far", "Mean weight")
        panels.append(Panel(f"direction SD {sd:g} rad", *axes, series, PROBABILITY, whole_x=True))
    report.heading("Weights")
    report.figure("weights", "The weight that the observer gives each direction.", panels)


def _add_surfaces(
    report: Report,
    config: OplConfig,
    observer: OplObserver,
    conditions: dict[int, Condition],
    seed: int,
) -> None:
    """Show proportion correct against speed noise and direction noise (Trenti Fig. 4)."""
    direction_sds = config.simulation.surface_direction_sd_rad.array()
    speed_sds = config.simulation.surface_speed_sd_deg_s.array()
    blocks = config.simulation.surface_blocks
    surfaces = {}
    for dots, condition in conditions.items():
        surface_seed = derive_seed(seed, dots)
        with progress(f"Surface for {dots} dots") as advance:
            surfaces[dots] = noise_surface(
                observer, condition, direction_sds, speed_sds, blocks, surface_seed, advance
            )
    every_value = np.array(list(surfaces.values()))
    # One scale for all panels, which keeps some width even if the observer is always right.
    limits = (min(every_value.min(), every_value.max() - 0.01), every_value.max())
    panels: list[Panel] = []
    rows: list[Row] = []
    for dots, values in surfaces.items():
        for trial in range(values.shape[-1]):
            surface = Surface(
                speed_sds, direction_sds, values[..., trial], PROPORTION_CORRECT, limits
            )
            axes = ("Speed SD (deg/s)", "Direction SD (rad)")
            panels.append(Panel(f"{dots} dots, trial {trial + 1}", *axes, surface=surface))
        rows += [
            {
                "dots": dots,
                "direction SD (rad)": direction_sds[row],
                "speed SD (deg/s)": speed_sds[column],
                "trial": trial + 1,
                "correct": value,
            }
            for (row, column, trial), value in np.ndenumerate(values)
        ]
    report.heading("Speed noise and direction noise")
    caption = (
        f"Proportion correct. Each point has {counted(blocks, 'block')} of its own, and a "
        f"standard error of up to {0.5 / np.sqrt(blocks):.2g}."
    )
    report.figure("surfaces", caption, panels, min(4, config.trials_a_block))
    report.table("surfaces", "The values drawn.", rows, shown=False)
