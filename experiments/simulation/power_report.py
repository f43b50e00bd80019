"""The report of `psilab simulate --power`."""

from collections.abc import Mapping

from experiments.reports.panels import PROBABILITY, Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import sentence
from experiments.simulation.power import Power, PowerResults

_MOST_SHOWN = 6


def power_report(results: PowerResults) -> tuple[Report, Fields]:
    """Give the report, and the same numbers for `--json`."""
    config, wanted = results.study.config, results.study.config.simulation.success_rate
    report = Report(f"Power of study {config.study}", "These subjects are simulated.")
    # Of many comparisons, the widest on each factor are the study's question.
    ranked = sorted(results.powers, key=lambda power: -abs(power.difference))
    widest = {
        (p.parameter, p.contrast.factor, *p.contrast.within.values())
        if p.contrast.factor == "day"
        else (p.parameter, p.contrast.factor): p
        for p in reversed(ranked)
    }
    shown = (
        results.powers
        if len(results.powers) <= _MOST_SHOWN
        else list(widest.values())[:_MOST_SHOWN]
    )
    each = " in each group" * any(cell.cell.group for cell in results.cells)
    panels = []
    for power in shown:
        reached = zip(results.lengths, power.share_found >= wanted, strict=True)
        needs = [
            f"{results.sizes[int(row.argmax())]} subjects{each} with {trials} trials"
            for trials, row in reached
            if row.any()
        ]
        most = (
            f"{results.sizes[-1]} subjects{each} with {results.lengths[-1]} trials a condition "
            f"give only {power.share_found[-1, -1]:.0%} power"
        )
        outcome = f"{wanted:.0%} power takes {', or '.join(needs)} a condition" if needs else most
        base = sum(
            cell.typical[power.parameter] * weight
            for cell, weight in zip(results.cells, power.contrast.first, strict=True)
        )
        size = f"{power.difference:.3g} {config.unit(power.parameter)}".strip()
        report.findings.append(
            sentence(f"{_name(results, power)}, is {size}, from {base:.3g}: {outcome}")
        )
        series = [Series(results.sizes, [wanted] * len(results.sizes), style="dashed")] + [
            Series(results.sizes, row, f"{trials} trials", "joined", colour)
            for colour, (trials, row) in enumerate(
                zip(results.lengths, power.share_found, strict=True)
            )
        ]
        panels.append(
            Panel(
                sentence(_name(results, power))[:-1],
                f"Subjects{each}",
                "Power",
                series,
                PROBABILITY,
                whole_x=True,
            )
        )
    if not config.simulation.variation:
        report.findings.append(
            "Take care: every simulated subject has the same effect, which flatters a paired "
            "comparison. Say how much it varies under simulation.variation."
        )
    rows: list[Fields] = [
        {
            "parameter": power.parameter,
            "factor": power.contrast.factor,
            "between": list(power.contrast.between),
        }
        | {"within": dict(power.contrast.within), "difference": power.difference}
        | {"trials": trials, "subjects": size, "power": float(share)}
        for power in results.powers
        for trials, row in zip(results.lengths, power.share_found, strict=True)
        for size, share in zip(results.sizes, row, strict=True)
    ]
    report.heading("Power")
    report.figure("power", "The share of simulated studies that find each true difference.", panels)
    flat = [
        row | {"between": " and ".join(row["between"]), "within": _within(row["within"])}
        for row in rows
    ]
    report.table("power", "Every true difference, by trials a condition and subjects.", flat)
    report.heading("Methods")
    report.text(
        f"{len(results.tables[0])} simulated subjects{each} sat every condition, with the "
        "parameters of simulation.rehearsal in the config, or else the middle of each grid, and "
        "were fitted by maximum likelihood. Every track "
        "started from its prior and ran to the stated length. Studies of each size were drawn from "
        "them with replacement. A difference counted as found if it had the right sign and "
        "p < 0.05, by a paired or Welch's t-test with Holm's adjustment, as in the analysis."
    )
    return report, {"observers": len(results.tables[0]), "power": rows}


def _name(results: PowerResults, power: Power) -> str:
    contrast, words = power.contrast, results.study.config.words(power.parameter)
    first, second = (
        f"day {level}" if contrast.factor == "day" else level for level in contrast.between
    )
    return f"{words}, {second} less {first}" + f" ({_within(contrast.within)})" * bool(
        contrast.within
    )


def _within(cell: Mapping[str, str]) -> str:
    return ", ".join(f"{factor} {level}" for factor, level in cell.items() if level)
