"""An analysis as a report: its findings, its figures, its tables and its Methods text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from experiments.analysis.analysis import Analysis
from experiments.analysis.curve_plots import curve_panels
from experiments.analysis.density_plots import DensityFigures
from experiments.analysis.estimate_plots import estimate_panels
from experiments.analysis.findings import findings
from experiments.analysis.fits import Fits, level_text
from experiments.analysis.group import main_first
from experiments.analysis.methods import methods
from experiments.analysis.model_plots import model_panels, stimulus_panels
from experiments.analysis.panels import Choice, Panels
from experiments.analysis.surfaces.grid import RULE as SURFACE
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.errors import UserError
from experiments.reports.prose import phrases
from experiments.reports.references import cited_in
from experiments.reports.report import Report

MOST_DRAWN = 200  # observers who get figures of their own
_MOST_PANELS = 12  # of a figure that the user did not ask for
_P_COLUMNS = ("p", "p_at_limits", "adjusted_p", "goodness_of_fit_p")
# Each table of `Results`: the heading that it stands under, its file's name, and its caption.
_TABLES = {
    "population": (
        "Estimates",
        "population",
        "The mean over subjects in each cell, with its 95% confidence interval, and the SD of the "
        "subjects' estimates. A quantity on a logarithmic scale has a geometric mean.",
    ),
    "effects": (
        "Estimates",
        "effects",
        "Main effects, interactions and trends. Where an effect's size is a single number, it is "
        "given beside the test with its 95% interval.",
    ),
    "trends": (
        "Estimates",
        "trends",
        "The slope along each numeric factor, with its 95% interval.",
    ),
    "differences": (
        "Estimates",
        "differences",
        "Pairwise comparisons. Each estimate is a ratio (second / first) or a difference (second "
        "− first), with its 95% interval. The adjusted p is Holm-corrected for all the pairs of "
        "the same quantity and factor.",
    ),
    "estimates": (
        "Estimates",
        "estimates",
        "Each subject's estimates, with their 95% intervals.",
    ),
    "surface_population": (
        "Threshold surfaces",
        "surface-population",
        "The population's threshold at each place, with its 95% confidence interval.",
    ),
    "surface_differences": (
        "Threshold surfaces",
        "surface-differences",
        "Pairs of cells at each place: the second over the first, or the second less the first, "
        "with a 95% interval that is not adjusted for the number of places.",
    ),
    "surfaces": (
        "Threshold surfaces",
        "surfaces",
        "Each subject's threshold at each place, with its 95% credible interval.",
    ),
    "disagreements": (
        "Threshold surfaces",
        "disagreements",
        "The threshold over the model's, or less the model's, at each place. A clear difference "
        "allows for all the places and comparisons, and the 95% interval does not.",
    ),
    "random_effects": (
        "Models and checks",
        "random-effects",
        "Random-effects model selection. The exceedance probability is the probability that a "
        "model is the most common in the population. The protected version allows for the "
        "possibility that all the models are equally common.",
    ),
    "models": (
        "Models and checks",
        "model-comparison",
        "Each model's evidence, maximum likelihood and overdispersion η. A small goodness-of-fit "
        "p means that the model does not describe the data, even if it is the best of those "
        "compared.",
    ),
    "checks": (
        "Models and checks",
        "checks",
        "Tests for a change in a parameter within the session, and for a bias towards one side or "
        "interval.",
    ),
    "exclusions": (
        "Models and checks",
        "exclusions",
        "The subjects who were excluded from the group results, and the reasons.",
    ),
    "warnings": ("Models and checks", "warnings", "Warnings about results that may be unreliable."),
}


def named_panels(analysis: Analysis, name: str, choice: Choice) -> Panels:
    """Lay out `curves`, `summaries`, `distributions`, `models`, or one quantity's estimates."""
    if name not in analysis.figures and all(q.name != name for q in analysis.quantities):
        if name == "summaries":
            return DensityFigures.of(analysis, choice).summaries()
        if name == "distributions":
            return DensityFigures.of(analysis, choice).distributions()
        if name == "curves" and analysis.fits and not analysis.fits.design.likelihood.discrete:
            return DensityFigures.of(analysis, choice).both()
        if name == "curves":
            return curve_panels(analysis, choice)
        if name == "models":
            return model_panels(analysis)
    return estimate_panels(analysis, name, choice)


def build_report(analysis: Analysis, tables: Mapping[str, pd.DataFrame], folder: Path) -> Report:
    """Make the report. Its figures are drawn when it is written.

    Args:
        analysis: What it is of.
        tables: The tables of results, by name.
        folder: The config's, from which it names style files.
    """
    own = analysis.source.report
    report = Report(own.title, own.notice, findings(analysis))
    styles = analysis.settings.style
    report.style = [folder / name if name.endswith(".mplstyle") else name for name in styles]
    if analysis.estimates:
        report.heading("Results")
        _add_chosen_figures(report, analysis)
        for part in analysis.parts:
            if part.surfaces:
                _add_surfaces(report, part, part.surfaces)
            _add_usual_figures(report, part)
            for name, lay_out in {} if part.surfaces else part.figures.items():
                _add(report, name, _few(lay_out(part, Choice())))
    _add_tables(report, analysis, tables)
    report.blocks += own.blocks
    if analysis.fits and (len(analysis.fits.observers) > 1 or "tracks" in analysis.source.numbers):
        _add_observers(report, analysis, analysis.fits)
    if "curves" in analysis.figures:
        _add_each_track(report, analysis)
    for part in (part for part in analysis.parts if part.surfaces and part.figures):
        _add_each_surface(report, part)
    if paragraphs := methods(analysis):
        report.heading("Methods")
        for paragraph in paragraphs:
            report.text(paragraph)
    if references := cited_in(paragraphs):
        report.heading("References", minor=True)
        for reference in references:
            report.text(reference)
    return report


def _add(report: Report, name: str, panels: Panels, opening: str = "", **options: bool) -> None:
    columns = 2 if len(panels.draw) == 4 else 3
    caption = f"{opening} {panels.caption}".strip()
    report.figure(name, caption, panels.draw, panels.titles, columns, **options)


def _few(*figures: Panels) -> Panels:
    """Make one figure of several, with no more panels than fit on a page."""
    draw = [draw for figure in figures for draw in figure.draw]
    titles = [title for figure in figures for title in figure.titles]
    sentences = (each for figure in figures for each in re.split(r"(?<=\.) ", figure.caption))
    caption = " ".join(dict.fromkeys(sentences))
    if len(draw) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(draw)} panels are drawn."
    return Panels(draw[:_MOST_PANELS], titles[:_MOST_PANELS], caption)


def _add_chosen_figures(report: Report, analysis: Analysis) -> None:
    for number, entry in enumerate(analysis.settings.figures, 1):
        choice = Choice(entry.x, entry.hue, entry.col, entry.where)
        try:
            panels = named_panels(analysis, entry.plot, choice)
        except UserError as error:  # a study under way may not have that factor or level yet
            report.findings.append(f"Figure {number} of analysis.figures is not drawn: {error}.")
        else:
            where = {
                name: f"{level:g}" if isinstance(level, float) else level
                for name, level in entry.where.items()
            }
            only = f"Only {analysis.naming.cell(where)} is drawn." if where else ""
            _add(report, f"figure-{number}", panels, f"{entry.caption} {only}", share_y=True)


def _add_usual_figures(report: Report, analysis: Analysis) -> None:
    """The study's question comes first: which model, or else what differs between conditions."""
    fits = analysis.fits
    # One estimate alone needs no figure.
    counts = Counter(
        group.quantity.name
        for group in main_first(analysis.groups)
        if group.quantity.worded and not group.stratum.keys() & set(analysis.layout.held)
        for _ in group.estimates
    )
    # Nor does a secondary quantity, such as a slope, of which the data mostly say little.
    for quantity in (q for q in analysis.quantities if q.role == "secondary"):
        sides = [row.censored for row in analysis.counted if row.name == quantity.name]
        if sides.count("") < len(sides) / 2:
            del counts[quantity.name]
    for entry in analysis.settings.figures:  # nor does one that the config has drawn whole
        if not entry.where and "subject" not in (entry.x, entry.hue, entry.col):
            del counts[entry.plot]
    estimates = {k: estimate_panels(analysis, k, Choice()) for k in counts if counts[k] > 1}
    if fits is None:
        _add_estimates(report, estimates)
        return
    several_models = len(fits.design.models) > 1
    whose = f"The {analysis.model} model's estimates." if several_models else ""
    if several_models:
        _add(report, "probabilities-group", model_panels(analysis))
    if analysis.layout.factors:
        _add_estimates(report, estimates, whose)
    opening = phrases("captions").read_off(analysis.model, len(analysis.layout.held) > 1)
    _add(report, "thresholds", _few(*_against_dimensions(analysis, fits)), opening)
    if fits.design.likelihood.discrete:
        _add(report, "curves", _few(curve_panels(analysis, Choice())))
    else:
        figures = DensityFigures.of(analysis, Choice())
        _add(report, "curves", _few(figures.summaries()), share_y=True)
        _add(
            report, "distributions", _few(figures.distributions()), share_y=not fits.design.is_timed
        )
    if not analysis.layout.factors:
        _add_estimates(report, estimates, whose)
    for add_section in analysis.source.sections:
        add_section(report, fits)


def _add_surfaces(report: Report, analysis: Analysis, surfaces: Surfaces) -> None:
    has = {
        "map": len(surfaces.grid.levels) > 1,
        "surface": True,
        "surface_differences": any(group.group.pairs for group in surfaces.groups),
        "disagreements": bool(surfaces.comparisons),
    }
    for name in (name for name in has if has[name] and analysis.figures):
        _add(report, name, _few(analysis.figures[name](analysis, Choice())), share_y=True)


def _add_each_surface(report: Report, analysis: Analysis) -> None:
    """Add each subject's own surfaces, folded away, unless the results show the same."""
    assert analysis.surfaces
    subjects = list(dict.fromkeys(row.subject for row in analysis.estimates))
    has_map = len(analysis.surfaces.grid.levels) > 1
    # A curve needs a panel to itself to show its trials.
    col = None if has_map else next(reversed(analysis.layout.factors), None)
    if len(subjects) < 2 and not col:
        return
    report.heading("Each subject's surface")
    if len(subjects) > MOST_DRAWN:
        report.text(f"Only the first {MOST_DRAWN} are drawn.")
    reasons = {row.subject: row.reason for row in analysis.exclusions if not row.cell}
    for place, subject in enumerate(subjects[:MOST_DRAWN]):
        name = analysis.naming.who(subject, {}) or "All trials"
        with report.folded(f"{name}: {reasons[subject]}" if subject in reasons else name):
            for kind in ("map", "surface") if has_map else ["surface"]:
                choice = Choice(col=col, where={"subject": subject})
                panels = analysis.figures[kind](analysis, choice)
                pdf = place < analysis.settings.subject_pdfs
                _add(report, f"{kind}-{name}", _few(panels), share_y=True, pdf=pdf)


def _add_each_track(report: Report, analysis: Analysis) -> None:
    """Add the curves of each subject's tracks, folded away, unless the results show the same."""
    subjects = list(dict.fromkeys(row.subject for row in analysis.estimates))
    if len(subjects) < 2:
        return
    report.heading("Each subject")
    if len(subjects) > MOST_DRAWN:
        report.text(f"Only the first {MOST_DRAWN} are drawn.")
    reasons = {row.subject: row.reason for row in analysis.exclusions if not row.cell}
    for place, name in enumerate(subjects[:MOST_DRAWN]):
        with suppress(UserError):  # they have finished no track that has a curve
            panels = _few(analysis.figures["curves"](analysis, Choice(where={"subject": name})))
            with report.folded(f"{name}: {reasons[name]}" if name in reasons else name):
                _add(report, f"curves-{name}", panels, pdf=place < analysis.settings.subject_pdfs)


def _add_estimates(report: Report, each: Mapping[str, Panels], opening: str = "") -> None:
    """A quantity with several panels gets a figure of its own, in which they share a y axis."""
    if all(len(panels.draw) == 1 for panels in each.values()):
        _add(report, "estimates", _few(*each.values()), opening)
        return
    for place, (name, panels) in enumerate(each.items()):
        file = f"estimates-{name}" if place else "estimates"
        _add(report, file, _few(panels), opening, share_y=True)


def _against_dimensions(analysis: Analysis, fits: Fits) -> Iterator[Panels]:
    """Lay out each threshold against each other dimension, with the rest at their middle levels."""
    held = analysis.layout.held
    middle = {k: level_text(fits.config, k, fits.readout.middle[k]) for k in held if fits.readout}
    for along in (name for name in held if name in fits.model.inputs):
        choice = Choice(along, where={name: middle[name] for name in held if name != along})
        groups = [g for g in analysis.groups if along in g.stratum and choice.keeps(g.stratum)]
        for name in dict.fromkeys(group.quantity.name for group in groups):
            yield estimate_panels(analysis, name, choice)


def _add_tables(report: Report, analysis: Analysis, tables: Mapping[str, pd.DataFrame]) -> None:
    """The files have everything. The page names each thing once, and has no empty column."""
    quantities = [quantity for part in analysis.parts for quantity in part.quantities]
    said_once = [q.name for q in quantities if q.role != "duplicate"]
    worded = [quantity.name for quantity in quantities if quantity.worded] + [SURFACE]
    heading = ""
    for name, (section, file, caption) in _TABLES.items():
        shown = table = tables.get(name, pd.DataFrame())
        if table.empty:
            continue
        if section == "Estimates":
            is_test = name not in ("population", "estimates")
            shown = table[table["name"].isin(worded if is_test else said_once)]
        if name == "estimates":
            shown = shown[shown["model"].isin([analysis.model, ""])]
            shown = shown.drop(columns=["maximum_likelihood", "unshrunk"])
            if not (table["low"] < table["high"]).any():
                caption = "Each subject's results."
                shown = shown.drop(columns=["low", "high"])
            elif analysis.fits:
                caption += (
                    " Estimates from a model are posterior medians with credible intervals. The "
                    "CSV file also has the maximum-likelihood estimates of every model."
                )
        if name == "models" and analysis.fits and not analysis.fits.design.likelihood.discrete:
            shown = shown.drop(columns="eta")  # only counts can be overdispersed
            caption = caption.replace(
                ", maximum likelihood and overdispersion η", " and maximum likelihood"
            )
        if name.endswith("population") and table["subjects"].max() == 1:
            shown = shown[:0]
            caption = "Each cell has only one subject, so the means are that subject's estimates."
        if "p_at_limits" in shown and shown["p_at_limits"].equals(shown["p"]):
            shown = shown.drop(columns="p_at_limits")
        filled = [key for key in shown if (shown[key].notna() & (shown[key] != "")).any()]
        if section != heading:
            heading = section
            report.heading(heading)
        report.table(file, caption, table, shown_rows=shown[filled], p_columns=_P_COLUMNS)


def _add_observers(report: Report, analysis: Analysis, fits: Fits) -> None:
    """Add each observer's own figures, folded away."""
    report.heading("Each subject" if analysis.layout.subject else "Each fit")
    if len(fits.observers) > MOST_DRAWN:
        report.text(f"Only the first {MOST_DRAWN} are drawn.")
    for place, results in enumerate(fits.observers[:MOST_DRAWN]):
        fitted = [result for result in results if result.fits]
        if not fitted:
            continue
        name = analysis.naming.who(
            fitted[0].sample.subject, analysis.layout.person(fitted[0].sample.cell)
        )
        reason = fitted[0].left_out if all(result.left_out for result in fitted) else ""
        if fits.design.likelihood.discrete:
            figures = {"curves": _few(curve_panels(analysis, Choice(), fitted, most_settings=3))}
        else:
            own = DensityFigures.of(analysis, Choice(), fitted)
            figures = {"curves": _few(own.summaries(), own.distributions(by_level=False))}
        if fits.design.models[1:] and "tracks" in analysis.source.numbers:
            figures["probabilities"] = model_panels(analysis, fitted)
        figures |= {f"stimuli-{rule}": each for rule, each in stimulus_panels(analysis, fitted)}
        with report.folded(f"{name}: {reason}" if reason else name):
            for kind, panels in figures.items():
                _add(report, f"{kind}-{name}", panels, pdf=place < analysis.settings.subject_pdfs)
