"""The report of `psilab simulate --power`."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed, sentence
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.power import Power, PowerResults

_MOST_SHOWN = 6  # differences with a finding and a panel; the table has them all


def power_report(results: PowerResults) -> tuple[Report, Fields]:
    """Report how many subjects and trials it takes to find each true difference.

    Args:
        results: A finished power analysis.

    Returns:
        The report, and the same numbers for `--json`.
    """
    config = results.study.config
    shown = _most_important(results.powers)
    report = Report(f"Power of study {config.study}", "These subjects are simulated.")
    report.findings += [_finding(results, power) for power in shown]
    if not config.simulation.variation:
        report.findings.append(
            "Take care: every simulated subject has the same effect, which flatters a paired "
            "comparison. Say how much it varies under simulation.variation."
        )
    sizes = dict.fromkeys((results.sizes[0], results.sizes[-1]))
    errors = listed(f"{results.standard_error(size):.2f} for {size} subjects" for size in sizes)
    report.findings.append(
        f"The studies were drawn from {len(results.tables[0]):,} simulated subjects, so a power "
        f"has a standard error of up to {errors}. A larger --observers lowers that."
    )
    report.heading("Power")
    caption = "The share of simulated studies that find each true difference."
    titles = [sentence(_name(results, power)).removesuffix(".") for power in shown]
    report.figure("power", caption, [_panel(results, power) for power in shown], titles)
    rows = [row for power in results.powers for row in _rows(results, power)]
    worded = [
        row | {"between": " and ".join(row["between"]), "within": _levels_in_words(row["within"])}
        for row in rows
    ]
    report.table("power", "Every true difference, by trials a condition and subjects.", worded)
    report.heading("Methods")
    report.text(
        f"{len(results.tables[0])} simulated subjects{_per_group(results)} sat every condition, "
        "and were fitted by maximum likelihood. The typical subject had the parameters of "
        "simulation.rehearsal in the config, or else the middle of each grid. "
        f"{_how_subjects_differ(results)} Every track started from its prior and ran to the stated "
        "length. Studies of each size were drawn from the subjects with replacement, once their "
        "mean departure from the typical subject had been taken out. A difference "
        "counted as found if it had the right sign and p < 0.05, by a paired or Welch's t-test "
        "with Holm's adjustment, as in the analysis."
    )
    return report, {"observers": len(results.tables[0]), "power": rows}


def _most_important(powers: Sequence[Power]) -> Sequence[Power]:
    """Of many differences, the largest on each factor is taken to be the study's question."""
    if len(powers) <= _MOST_SHOWN:
        return powers
    alike: dict[object, list[Power]] = {}
    for power in powers:
        contrast = power.contrast
        # Change over days is a question of its own in each group and condition.
        within = tuple(contrast.within.values()) if contrast.factor == "day" else ()
        alike.setdefault((power.parameter, contrast.factor, within), []).append(power)
    largest = [max(each, key=lambda power: abs(power.difference)) for each in alike.values()]
    return largest[:_MOST_SHOWN]


def _finding(results: PowerResults, power: Power) -> str:
    config = results.study.config
    wanted = config.simulation.success_rate
    subjects = f"subjects{_per_group(results)}"
    enough = [
        f"{results.sizes[int(reached.argmax())]} {subjects} with {trials} trials"
        for trials, reached in zip(results.lengths, power.share_found >= wanted, strict=True)
        if reached.any()
    ]
    if enough:
        advice = f"{wanted:.0%} power takes {', or '.join(enough)} a condition"
    else:
        advice = (
            f"{results.sizes[-1]} {subjects} with {results.lengths[-1]} trials a condition give "
            f"only {power.share_found[-1, -1]:.0%} power"
        )
    baseline = power.contrast.first @ [cell.typical[power.parameter] for cell in results.cells]
    difference = f"{power.difference:.3g} {config.unit(power.parameter)}".strip()
    return sentence(f"{_name(results, power)}, is {difference}, from {baseline:.3g}: {advice}")


def _panel(results: PowerResults, power: Power) -> Draw:
    curves = {
        trials: {"subjects": results.sizes, "estimate": shares}
        for trials, shares in zip(results.lengths, power.share_found, strict=True)
    }
    return partial(
        plot_lines,
        stacked("trials", curves),
        "subjects",
        "trials",
        reference=results.study.config.simulation.success_rate,
        y_label="Power",
        y_limits=PROBABILITY,
        labels={"subjects": f"Subjects{_per_group(results)}", "trials": "Trials a condition"},
    )


def _rows(results: PowerResults, power: Power) -> list[Fields]:
    return [
        {
            "parameter": power.parameter,
            "factor": power.contrast.factor,
            "between": list(power.contrast.between),
            "within": dict(power.contrast.within),
            "difference": power.difference,
            "trials": results.lengths[length],
            "subjects": results.sizes[size],
            "power": float(share),
        }
        for (length, size), share in np.ndenumerate(power.share_found)
    ]


def _how_subjects_differ(results: PowerResults) -> str:
    """Word what `SimulatedPopulation.parameters` does with `spread` and `variation`."""
    config = results.study.config
    population = SimulatedPopulation(results.study)
    spreads = [
        population.session_entry(p.cell.session).spread for c in results.cells for p in c.parts
    ]
    variation = config.simulation.variation
    names = results.cells[0].typical

    def sds_in_words(by_cell: Sequence[Mapping[str, float]]) -> list[str]:
        phrases = []
        for name in names:
            sds = sorted({cell.get(name, 0) for cell in by_cell})
            scale = f"the natural logarithm of {name}" if population.is_logarithmic(name) else name
            if len(sds) > 1:
                phrases.append(f"{sds[0]:g} to {sds[-1]:g} (by session) in {scale}")
            elif sds[0]:
                phrases.append(f"{sds[0]:g} in {scale}")
        return phrases

    sentences = []
    if sds := sds_in_words(spreads):
        sentences.append(
            "Each subject departed from those values by a normal deviate that they kept "
            f"throughout, with an SD of {listed(sds)}."
        )
    if sds := sds_in_words([variation]):
        sentences.append(
            "A new normal deviate was added for each subject in each condition, day and session, "
            f"with an SD of {listed(sds)}."
        )
    varied = set(variation).union(*spreads)
    if reflected := sorted(filter(population.is_reflected, varied)):
        sentences.append(f"Negative values of {listed(reflected)} were reflected at 0.")
    return " ".join(sentences) or "No subject departed from those values."


def _per_group(results: PowerResults) -> str:
    return " in each group" if any(compared.cell.group for compared in results.cells) else ""


def _name(results: PowerResults, power: Power) -> str:
    """Name a difference, as "threshold, day 2 less day 1 (group trained)"."""
    contrast = power.contrast
    first, second = contrast.between
    prefix = (
        f"{contrast.factor} " if contrast.factor in ("day", *results.study.config.factors) else ""
    )
    name = f"{results.study.config.words(power.parameter)}, {prefix}{second} less {prefix}{first}"
    return f"{name} ({_levels_in_words(contrast.within)})" if contrast.within else name


def _levels_in_words(levels: Mapping[str, str]) -> str:
    return ", ".join(f"{factor} {level}" for factor, level in levels.items() if level)
