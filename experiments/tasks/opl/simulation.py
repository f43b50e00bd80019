"""`psilab simulate` for the OPL task: learning curves, weights and noise surfaces."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from typer import Option

from engine.arrays import derive_seed
from engine.inference.proportions import wilson
from engine.opl.efficiency import CurveEstimate
from engine.opl.evidence import Condition
from engine.opl.observers import OBSERVERS, OplObserver
from engine.opl.simulation import LearningCurve, learning_curve, noise_surface
from experiments.config.observers import ObserverChoice
from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.figures.maps import plot_map
from experiments.reports.report import Fields, Report, Row
from experiments.reports.wording import counted, listed
from experiments.tasks.opl.config import MAX_DOTS, OplConfig
from experiments.tasks.opl.figures import LABELS, PROPORTION_CORRECT, by_trial
from experiments.tasks.opl.observers import chosen_observer
from experiments.terminal import progress

OPTIONS = {
    "observer": Annotated[
        str | None,
        Option(
            metavar="NAME[:k=v]",
            help="For the OPL task, the model observer to simulate. By default, it is the ideal "
            "observer.",
        ),
    ],
    "blocks": Annotated[
        int | None,
        Option(
            min=1, max=10**8, help="For the OPL task, the number of learning blocks to simulate."
        ),
    ],
    "dots": Annotated[
        int | None,
        Option(min=1, max=MAX_DOTS, help="For the OPL task, the number of dots in each patch."),
    ],
    "contrast": Annotated[
        float | None,
        Option(
            min=0, max=1, help="For the OPL task, the target's speed contrast, as a proportion."
        ),
    ],
    "direction_sd": Annotated[
        float | None,
        Option(
            min=0.01, max=10, help="For the OPL task, the SD of the dots' directions, in radians."
        ),
    ],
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


def learning_rows(config: OplConfig, settings: OplSettings) -> list[Fields]:
    """Give one model observer's learning curve, with a row for each trial of a block."""
    dots, condition = max(_conditions(config, settings).items())
    blocks = settings.blocks or config.simulation.blocks
    correct = _curve(config, settings, condition).proportion_correct
    names = {"observer": settings.observer.name, "dots": dots, "contrast": condition.contrast}
    names |= {"direction_sd": condition.direction_sd, "blocks": blocks}
    curve = zip(correct, *wilson(correct * blocks, blocks), strict=True)
    return [
        {**names, "trial": trial, "estimate": estimate, "low": low, "high": high}
        for trial, (estimate, low, high) in enumerate(curve, start=1)
    ]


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
    conditions = _conditions(config, settings)
    most_dots = max(conditions)
    condition = conditions[most_dots]
    sd = condition.direction_sd
    contrast = condition.contrast
    curve = _curve(config, settings, condition)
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
    draw = [
        _curves_panel({name: CurveEstimate(correct, low, high)}),
        _curves_panel(_all_observers(config, condition, settings.seed)),
    ]
    titles = [
        f"{name}, d′ = {condition.d_prime:.3g}",
        f"every observer, d′ = {config.simulation.comparison_d_prime:g}",
    ]
    caption = "The chosen observer, and all the observers side by side, with 95% intervals."
    report.figure("learning-curves", caption, draw, titles)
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


def _conditions(config: OplConfig, settings: OplSettings) -> dict[int, Condition]:
    """The stimulus for each number of dots, from the fewest."""
    sd = settings.direction_sd or config.simulated_direction_sd()
    contrast = config.dots.speed_contrast if settings.contrast is None else settings.contrast
    dot_counts = sorted({session.dots for session in config.sessions.values()})
    if settings.dots:
        dot_counts = [settings.dots]
    return {dots: replace(config.condition(dots, sd), contrast=contrast) for dots in dot_counts}


def _curve(config: OplConfig, settings: OplSettings, condition: Condition) -> LearningCurve:
    observer = chosen_observer(config, settings.observer)
    blocks = settings.blocks or config.simulation.blocks
    with progress("Blocks") as advance:
        return learning_curve(observer, condition, blocks, settings.seed, advance)


def _curves_panel(curves: dict[str, CurveEstimate]) -> Draw:
    frame = stacked("observer", {name: by_trial(curve) for name, curve in curves.items()})
    frame["observer"] = frame["observer"].cat.set_categories(list(OBSERVERS))
    return partial(
        plot_lines, frame, "trial", "observer", y_label=PROPORTION_CORRECT, labels=LABELS
    )


def _all_observers(config: OplConfig, condition: Condition, seed: int) -> dict[str, CurveEstimate]:
    """Compare the observers at one d′, which is low enough for them to differ."""
    d_prime = config.simulation.comparison_d_prime
    d_prime_per_contrast = replace(condition, contrast=1).d_prime
    condition = replace(condition, contrast=d_prime / d_prime_per_contrast)
    blocks = 8 * config.simulation.surface_blocks
    curves = {}
    for index, name in enumerate(OBSERVERS):
        observer = chosen_observer(config, ObserverChoice(name, {}))
        curve = learning_curve(observer, condition, blocks, derive_seed(seed, index))
        correct = curve.proportion_correct
        curves[name] = CurveEstimate(correct, *wilson(correct * blocks, blocks))
    return curves


def _add_weights(
    report: Report, config: OplConfig, observer: OplObserver, condition: Condition, seed: int
) -> None:
    """Show how the weights on the directions change through a block (Trenti Fig. 3)."""
    labels = {"trial": "Trials of feedback so far", "direction": "Direction"}
    plot = partial(plot_lines, y_label="Mean weight", y_limits=PROBABILITY, labels=labels)
    draw = []
    titles = []
    for sd in (condition.direction_sd, config.simulation.weights_direction_sd_rad):
        noisy = replace(condition, direction_sd=sd)
        weights = learning_curve(observer, noisy, config.simulation.surface_blocks, seed).weights
        parts = {
            name: {"trial": np.arange(len(weights)), "estimate": weights[:, index]}
            for index, name in enumerate(_WEIGHT_NAMES)
        }
        draw.append(partial(plot, stacked("direction", parts), "trial", "direction"))
        titles.append(f"direction SD {sd:g} rad")
    report.heading("Weights")
    report.figure("weights", "The weight that the observer gives each direction.", draw, titles)


def _add_surfaces(
    report: Report,
    config: OplConfig,
    observer: OplObserver,
    conditions: dict[int, Condition],
    seed: int,
) -> None:
    """Show proportion correct against speed noise and direction noise (Trenti Fig. 4)."""
    import pandas as pd  # slow to import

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
    x = "speed SD (deg/s)"
    y = "direction SD (rad)"
    table = pd.DataFrame(
        {
            "dots": dots,
            y: direction_sds[row],
            x: speed_sds[column],
            "trial": trial + 1,
            "correct": p,
        }
        for dots, values in surfaces.items()
        for (row, column, trial), p in np.ndenumerate(values)
    )
    labels = {x: "Speed SD (deg/s)", y: "Direction SD (rad)", "correct": PROPORTION_CORRECT}
    plot = partial(plot_map, limits=limits, grid=True, labels=labels)
    columns = min(4, config.trials_a_block)
    draw = []
    titles = []
    for place, ((dots, trial), rows) in enumerate(table.groupby(["dots", "trial"]), start=1):
        draw.append(partial(plot, rows, x, y, "correct", colour_bar=place == columns))
        titles.append(f"{dots} dots, trial {trial}")
    report.heading("Speed noise and direction noise")
    caption = (
        f"Proportion correct. Each point has {counted(blocks, 'block')} of its own, and a "
        f"standard error of up to {0.5 / np.sqrt(blocks):.2g}."
    )
    report.figure("surfaces", caption, draw, titles, columns, share_y=True)
    report.table("surfaces", "The values that are drawn above.", table, shown=False)
