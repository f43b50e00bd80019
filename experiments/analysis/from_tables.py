"""The analysis of tables from any program, or of a DataFrame."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from engine.arrays import take
from engine.inference.comparison import check_models
from engine.rules.surface import Surface
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.built_in import Ranges, curve_config, require_a_floor, validated
from experiments.analysis.cautions import flaw_cautions
from experiments.analysis.deadlines import deadline_column, unknown_deadline, with_deadlines
from experiments.analysis.findings import caution_findings
from experiments.analysis.fits import Fits, fit_all
from experiments.analysis.flaws import require_subjects
from experiments.analysis.layout import Layout
from experiments.analysis.measures import MEASURES, UNTIMED, MeasurePlan
from experiments.analysis.measures_of_study import plan_of
from experiments.analysis.measures_of_tables import measure_options, time_columns
from experiments.analysis.measures_text import analysis_of, with_measures
from experiments.analysis.measuring import MeasureResults, measure
from experiments.analysis.record_trials import level_orders, side_columns, with_covariate
from experiments.analysis.rows import Caution, Exclusion
from experiments.analysis.splitting import Grouping, Sample, split
from experiments.analysis.surface_analysis import with_surfaces
from experiments.analysis.surfaces.grid import SurfaceRequest, dimension_name, table_surface
from experiments.analysis.table_levels import outside_range, require_possible_levels
from experiments.config.designs import Designs
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed, number
from experiments.storage.record import MISSED
from experiments.tables.header import column_key
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.sources import data_set_of
from experiments.tables.tidy import TIME, response_parts
from experiments.tables.trials import (
    GROUPING_COLUMNS,
    NoAnswersError,
    Reading,
    TableOptions,
    Tables,
    grouping_columns,
    read_trials,
)

_FILES_NAMED = 12
_WHY_INVALID = "invalid_reason"  # in psilab's own tables
_UNANSWERED = ("no response", "no response time", "response time not above 0")
_SHEETS_APART = (
    "Each sheet is fitted separately. To compare them, add --condition sheet or --subject sheet; "
    "to pool them, list sheet under analysis.together in the config."
)
_FILES_POOLED = (
    "All the tables are fitted as one observer's. To fit them separately, add --by file, or "
    "--subject file."
)


@dataclass(frozen=True)
class TableRequest:
    """What the user says about some tables.

    Attributes:
        tables: Files and folders, or a DataFrame.
        options: How to read them. Its dimensions are filled in from what is fitted.
        grouping: The columns that the user named.
        seed: Of every search and draw.
        cores: How many to use; by default, all that are worth starting.
        may_lack: Subjects whom the settings name, and who need not be in the tables.
    """

    tables: Tables
    options: TableOptions = field(default_factory=lambda: TableOptions({}))
    grouping: Grouping = field(default_factory=Grouping)
    seed: int = 0
    cores: int | None = None
    may_lack: Sequence[str] = ()


def fit_study(study: Study, request: TableRequest, settings: AnalysisConfig) -> Analysis:
    """Fit a config's models to some tables, and work out its measures."""
    config = study.config
    with study.document.errors_at("models"):
        plan = plan_of(study, settings)
    surface = SurfaceRequest.of(study, settings)
    if surface and plan.by_default:
        plan = replace(plan, names=[])
    if not (config.models or surface or plan.names):
        problem = "fit needs a model or a measure; add one under models or analysis.measures"
        raise UserError(study.document.message(("models",), problem))
    if not (config.models or surface):
        request = _without(request, config.stimuli, plan)
        try:
            return _of_measures(config.study, config, plan, request, study)
        except NoAnswersError as error:
            problem = "for anything but these measures, fit needs a model; add one under models"
            raise UserError(f"{error}. {study.document.message(('models',), problem)}") from None
    of_measures = {*plan.columns, "correct"} - {*config.stimuli} if plan.names else set()
    with study.document.errors_at("models"):
        of_measures -= {"response", *study.designs.overall.likelihood.columns}
    of_stimuli = _without(request, of_measures)
    analysis = _of_models(study, of_stimuli, settings) if config.models else None
    if surface:
        analysis = _of_study_surface(study, surface, of_stimuli, settings, analysis)
    assert analysis
    if not plan.names:
        return analysis
    others = [*config.stimuli, "response", TIME]
    _, measured = _measured(plan, _without(request, others, plan), study, analysis.left_out)
    return with_measures(analysis, measured)


def _without(
    request: TableRequest, names: Collection[str], plan: MeasurePlan | None = None
) -> TableRequest:
    """Drop what the user said of some columns, unless a plan's measures read them."""
    dropped = set(names) - {*plan.columns, *plan.dimensions} if plan else names
    columns, constants = (
        {name: value for name, value in given.items() if name not in dropped}
        for given in (request.options.columns, request.options.constants)
    )
    return replace(request, options=replace(request.options, columns=columns, constants=constants))


def _of_models(study: Study, request: TableRequest, settings: AnalysisConfig) -> Analysis:
    config = study.config
    with study.document.errors_at("models"):
        if study.designs.overall.likelihood.discrete:
            study.designs.overall.check()
        else:  # a density may have too many parameters for a grid
            check_models(study.designs.overall)
    outcomes, measured = response_parts(study.designs.overall.likelihood)
    of_times = [deadline_column(settings), _WHY_INVALID] if TIME in measured else []
    options = replace(
        request.options,
        dimensions={name: grid.labels for name, grid in config.stimuli.items()},
        outcomes=outcomes,
        measured=measured,
        sides=[*side_columns(study, settings), *of_times],
    )
    pooled = [*settings.together, *config.stimuli, *study.table.modelled_columns]
    reading, grouping = _read(
        replace(request, options=options), settings, pooled, study.table.factors
    )
    if TIME in measured and (reading.time_unit or settings.time_unit) == "ms":
        reading.trials.measured[TIME] /= 1000
        reading.notes.append(
            "For the models, the times were converted from milliseconds to seconds."
        )
    if TIME in measured:
        texts, reasons = (reading.trials.sides.pop(name, None) for name in of_times)
        per_second = 1000 if (reading.time_unit or settings.time_unit) == "ms" else 1
        trials = with_deadlines(reading.trials, texts, settings, reading.place, per_second)
        reading = replace(reading, trials=trials)
    require_possible_levels(reading, study.designs)
    grouping = replace(grouping, orders={**level_orders(study), **grouping.orders})
    analysis = _fitted(study.designs, reading, grouping, request, settings)
    assert analysis.fits
    if TIME in measured:
        missed = sum(reason in _UNANSWERED for reason in reading.trials.left_out)
        if texts is None and reasons is not None:
            missed += sum(reason in MISSED for reason in reasons)
        analysis.source.cautions += unknown_deadline(
            [r.sample for r in analysis.fits.every], missed
        )
    roles = analysis.fits.roles(analysis.fits.model)
    held_back = any(row.censored and row.name not in roles.rates for row in analysis.counted)
    for warning, share in outside_range(reading.trials, study.designs.overall).items():
        if share > 0.5 or held_back:
            analysis.source.cautions.append(Caution("", {}, warning, biases=True))
    return replace(analysis, layout=with_covariate(study, analysis.layout))


def _of_study_surface(
    study: Study,
    surface: SurfaceRequest,
    request: TableRequest,
    settings: AnalysisConfig,
    of_models: Analysis | None,
) -> Analysis:
    """Fit the surface that a config's tracks declare. Only dimensions that matter need a column."""
    config = study.config
    unread = [k for k, g in config.stimuli.items() if k in surface.pooled or len(g.array()) < 2]
    unread = [name for name in unread if name not in surface.levels]
    dimensions = {k: grid.labels for k, grid in config.stimuli.items() if k not in unread}
    request = _without(request, unread)
    request = replace(request, options=replace(request.options, dimensions=dimensions))
    pooled = [*settings.together, *config.stimuli]
    reading, grouping = _read(request, settings, pooled, study.table.factors)
    grouping = replace(grouping, orders={**level_orders(study), **grouping.orders})
    layout, samples = surface.split(reading.trials, config, settings, grouping)
    layout = with_covariate(study, layout)
    if of_models is None:
        _require_both_responses(reading)
        source = _source(config.study, reading, layout, samples, request, settings)
        source.pooled = _pooled(reading, request, settings)
        of_models = Analysis(config, settings, source, layout)
    return with_surfaces(of_models, surface, layout, samples, (), request.seed, request.cores)


def fit_table_surface(
    request: TableRequest,
    settings: AnalysisConfig,
    over: Sequence[str],
    guess: float,
    scales: Mapping[str, str],
    falling: bool,
) -> Analysis:
    """Fit a threshold surface along `x`, with its dimensions' ranges from the tables' levels.

    Args:
        request: The tables.
        settings: Of the analysis.
        over: The columns on which the threshold depends.
        guess: The probability of a response of 1 by chance.
        scales: "log" or "linear", for any dimension whose scale is not to follow from its levels.
        falling: Whether responses of 1 become rarer as `x` rises.
    """
    theirs = {name: request.options.columns.get(name, name) for name in ("x", *over)}
    columns = {dimension_name(name): column for name, column in theirs.items()}
    named = [*map(column_key, [*columns.values(), *request.grouping.columns])]
    if len(columns) <= len(over) or any(named.count(column_key(k)) > 1 for k in columns.values()):
        raise UserError("a column is named twice among x, --over and those that form groups")
    others = {k: v for k, v in request.options.columns.items() if k not in theirs}
    renamed = {name: column for name, column in columns.items() if name != column}
    options = replace(
        request.options, dimensions=dict.fromkeys(columns, ()), columns=others | renamed
    )
    try:
        reading, grouping = _read(replace(request, options=options), settings)
    except UserError as error:
        if not any(f"column {theirs[k]}: " in str(error) for k in over):
            raise
        raise UserError(f"{error}. For a column of texts, use --condition, not --over") from None
    _require_both_responses(reading)
    rule = Surface(along="x", guess=guess, level=(1 + guess) / 2, falling=falling)
    stimuli = take(reading.trials.stimuli, reading.trials.used)
    config, surface = table_surface(rule, stimuli, columns, scales)
    layout, samples = surface.split(reading.trials, config, settings, grouping)
    source = _source(config.study, reading, layout, samples, request, settings)
    analysis = Analysis(config, settings, source, layout)
    return with_surfaces(analysis, surface, layout, samples, (), request.seed, request.cores)


def _require_both_responses(reading: Reading) -> None:
    counts = reading.trials.counts[reading.trials.used].sum(axis=0)
    if not counts.all():
        raise UserError(f"{_named(reading)}: no fit exists: {_all_alike(counts)}")


def _all_alike(counts: np.ndarray) -> str:
    return (
        f"all {counts.sum():.0f} responses are {counts.argmax()}, so no curve or threshold exists; "
        "check how responses are coded, or show stimuli on both sides of the threshold"
    )


def fit_curve(
    function: str,
    request: TableRequest,
    settings: AnalysisConfig,
    fixed: Mapping[str, float],
    ranges: Ranges,
) -> Analysis:
    """Fit a built-in psychometric function, with ranges from the tables' levels."""
    options = replace(request.options, dimensions={"x": []}, sides=settings.sides)
    reading, grouping = _read(replace(request, options=options), settings)
    levels = reading.trials.stimuli["x"][reading.trials.used]
    if "guess" not in {*fixed, *ranges} and not function.startswith("weibull"):
        require_a_floor(levels, reading.trials.counts[reading.trials.used])
    config = curve_config(function, levels, fixed, ranges, options.columns.get("x", "x"))
    analysis = _fitted(Designs(config, {}), reading, grouping, request, settings)
    spans = [
        f"{config.words(name)} from {number(grid.low, grid)} to {number(grid.high, grid)}"
        for name, grid in config.parameters.items()
        if grid.low is not None and grid.high is not None
    ]
    if not spans:
        return analysis
    finding = f"The estimates were limited to these ranges: {listed(spans)}."
    if "guess" not in {*fixed, *ranges}:
        finding += " No guess rate was given, so it was estimated."
    analysis.source.report.findings.append(finding)
    return analysis


def fit_measures(request: TableRequest, settings: AnalysisConfig) -> Analysis:
    """Work out the settings' measures, with no config."""
    config = validated(StudyConfig, {"study": "table", "stimuli": {"none": 0}})
    return _of_measures(
        ", ".join(settings.measures or ()), config, MeasurePlan.of(settings), request
    )


def _of_measures(
    title: str,
    config: StudyConfig,
    plan: MeasurePlan,
    request: TableRequest,
    study: Study | None = None,
) -> Analysis:
    reading, measured = _measured(plan, request, study)
    source = _source(title, reading, measured.layout, measured.samples, request, plan.settings)
    if not measured.estimates:
        needs = [*measured.unmet, MEASURES[plan.names[0]].needs]
        raise UserError(f"{_named(reading)}: {needs[0]}")
    return analysis_of(measured, config, source)


def _measured(
    plan: MeasurePlan,
    request: TableRequest,
    study: Study | None,
    left_out: Sequence[Exclusion] = (),
) -> tuple[Reading, MeasureResults]:
    """Read the tables for some measures, and work those out."""
    settings = plan.settings
    options = measure_options(plan, request.options, request.tables)
    theirs = {name: request.options.columns.get(name, name) for name in plan.dimensions}
    # A dimension that has one value in these tables sets nothing apart.
    theirs = {k: column for k, column in theirs.items() if k not in request.options.constants}
    named = list(map(column_key, request.grouping.columns))
    theirs = {k: column for k, column in theirs.items() if column_key(column) not in named}
    apart = settings.model_copy(
        update={"apart": [k for k in settings.apart if k not in plan.dimensions]}
    )
    pooled = [*plan.chosen, *settings.together]  # read if they are there, to say if they varied
    timed = time_columns(options) if "accuracy" in plan.names else []
    options = replace(options, by=list(theirs.values()), sides=[*pooled, *timed])
    request = replace(request, options=options)
    factors = study.table.factors if study else ()
    reading, grouping = _read(request, apart, settings.together, factors)
    trials = reading.trials
    labels = trials.sides | trials.labels
    labels |= {name: labels[column] for name, column in theirs.items()}
    trials = replace(trials, labels=labels, measured=trials.measured | trials.stimuli)
    if options.outcomes > 1:
        trials = trials.with_choice_as(options.response)
    if TIME not in trials.measured and (found := [k for k in timed if k in trials.sides]):
        cells = pd.Series(trials.sides[found[0]])
        trials.measured[UNTIMED] = cells.isin(list(filter(is_missing, cells.unique()))).to_numpy()
    if TIME in plan.names and not study and np.isnan(trials.measured["correct"]).all():
        reading.notes.append("To use only the correct trials' times, add --column correct=THEIRS.")
    if study:
        grouping = replace(grouping, orders={**level_orders(study), **grouping.orders})
    unit = reading.time_unit or settings.time_unit
    update: Fields = {"time_unit": unit, "ratings": options.ratings}
    if "target" in options.constants:
        update["columns"] = {"target": loose_number(options.constants["target"])}
    elif "target" in request.options.columns:
        update["columns"] = {}  # the config's target is not the one that was used
    plan = replace(plan, settings=settings.model_copy(update=update), dimensions=list(theirs))
    measured = measure(trials, grouping, plan, left_out)
    if study:
        measured.layout = with_covariate(study, measured.layout)
    return reading, measured


def _read(
    request: TableRequest,
    settings: AnalysisConfig,
    pooled: Sequence[str] = (),
    factors: Sequence[str] = (),
) -> tuple[Reading, Grouping]:
    """Read the tables, and add to the grouping what they must not be pooled over.

    Args:
        request: With its dimensions.
        settings: Of the analysis.
        pooled: Columns of psilab's own tables that are not to set samples apart.
        factors: The config's, which take the place of `condition` in psilab's own tables.
    """
    options = request.options
    grouping = request.grouping
    named = [column_key(name) for name in grouping.columns]
    if twice := [name for name in grouping.columns if named.count(column_key(name)) > 1]:
        raise UserError(
            f"column {twice[0]} is named twice among --subject, --condition, --group and --by"
        )
    own = grouping_columns(request.tables, options.sheets)
    apart = [name for name in settings.apart if name not in options.dimensions]
    extra = [
        k for k in dict.fromkeys([*own, *apart]) if column_key(k) not in named and k not in pooled
    ]
    by = list(grouping.by)
    if len(options.sheets) > 1 and "sheet" not in map(
        column_key, (*grouping.columns, *extra, *pooled)
    ):
        by.append("sheet")
    grouping = replace(
        grouping,
        subject=grouping.subject
        or ("subject" if "subject" in extra and "file" not in named else None),
        by=by,
        factors=[
            *(name for name in extra if name not in ("subject", "session")),
            *grouping.factors,
        ],
        sessions_apart="session" in extra,
        scales=settings.scales,
        crossed=list(dict.fromkeys([*factors, *grouping.factors])) if "condition" in extra else [],
    )
    labelled = [*grouping.columns, *(k for k in grouping.crossed if k not in options.dimensions)]
    labelled += [*options.by, *["session"] * grouping.sessions_apart]
    if isinstance(request.tables, pd.DataFrame):
        declared = request.tables.select_dtypes("category").items()
        orders = {str(name): list(map(str, each.cat.categories)) for name, each in declared}
        grouping = replace(grouping, orders=orders)
    reading = read_trials(request.tables, replace(options, by=list(dict.fromkeys(labelled))))
    labels = reading.trials.labels
    if not reading.trials.used.any():
        raise UserError(f"{_named(reading)}: no fit exists: there are no usable trials")
    if missing := [
        name
        for name in settings.sides
        if name in options.sides and name not in reading.trials.sides
    ]:
        raise UserError(
            f"{_named(reading)}: there is no column {missing[0]} to test for a side bias"
        )
    # Cells that were merged in a spreadsheet, or filled in only once, would make a false group.
    for name in filter(None, [grouping.subject, *grouping.factors]):
        empty = (labels[name] == "") & reading.trials.used
        if "signal" in options.binary and name != grouping.subject:
            blank = reading.trials.stimuli["signal"] == 0  # such trials may all have no contrast
            empty &= ~blank | (blank & reading.trials.used & ~empty).any()
        if name not in GROUPING_COLUMNS[1:] and empty.any():
            place = reading.place(int(empty.argmax()))
            raise UserError(f"{place}: this trial has no {name}; fill it in on every row")
    if grouping.sessions_apart and "day" in labels and not isinstance(request.tables, pd.DataFrame):
        # In a file's name, day 3 of the session train is train3.
        pairs = zip(labels["session"], labels["day"], strict=True)
        labels["session"] = np.array([name.removesuffix(day) for name, day in pairs], object)
    return reading, grouping


def _fitted(
    designs: Designs,
    reading: Reading,
    grouping: Grouping,
    request: TableRequest,
    settings: AnalysisConfig,
) -> Analysis:
    for name in settings.shared:
        if name not in designs.config.parameters:
            known = ", ".join(designs.config.parameters)
            raise UserError(f"--share {name}: there is no such parameter; use one of {known}")
    layout, samples = split(reading.trials, designs.overall, settings, grouping)
    source = _source(designs.config.study, reading, layout, samples, request, settings)
    source.pooled = _pooled(reading, request, settings)
    fits = fit_all(designs, layout, samples, settings, seed=request.seed, cores=request.cores)
    analysis = Analysis.of_fits(fits, source)
    _require_a_curve(analysis, fits, reading)
    return analysis


def _pooled(reading: Reading, request: TableRequest, settings: AnalysisConfig) -> list[str]:
    """List the columns that the settings pool over, and that have several levels."""
    stimuli = take(reading.trials.stimuli, reading.trials.used)
    pooled = [k for k in settings.together if k in stimuli and np.ptp(stimuli[k])]
    if len(request.options.sheets) > 1 and "sheet" in settings.together:
        pooled.append("sheet")
    return pooled


def _source(
    study: str,
    reading: Reading,
    layout: Layout,
    samples: Sequence[Sample],
    request: TableRequest,
    settings: AnalysisConfig,
) -> Source:
    """Say what was read, in the notes, the report's section on data quality and its Methods."""
    present = {v for s in samples for v in (s.subject, *layout.person(s.cell).values())}
    require_subjects(settings, {*present, *request.may_lack})
    sources = reading.sources
    left_out = Counter(filter(None, reading.trials.left_out)) + reading.skipped
    trials = counted(sum(sample.data.trials for sample in samples), "trial")
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
    omitted = f" Left out {counted(left_out.total(), 'row')}: {reasons}." if reasons else ""
    notes = [f"Read {trials} from {counted(len(sources), 'table')}.{omitted}", *reading.notes]
    files = {source.file for source in sources.values()}
    if len(files) > 1 and not (
        layout.subject or set(layout.by) - {"sheet"} or "file" in layout.factors
    ):
        notes.append(_FILES_POOLED)
    if "sheet" in layout.by and "sheet" not in map(column_key, request.grouping.by):
        notes.append(_SHEETS_APART)
    names = [root.name for source in sources.values() if (root := data_set_of(source.path))]
    if isinstance(request.tables, pd.DataFrame):
        names.append(f"-{request.tables.attrs.get('data_set')}")
    kinds = [kind for kind in ("simulated", "pilot") if any(n.endswith(f"-{kind}") for n in names)]
    title = _named(reading) if len(sources) == 1 else counted(len(sources), "table")
    notice = f"These tables hold {' and '.join(kinds)} data." if kinds else ""
    report = Report(f"{study}: fits to {title}", notice)
    report.heading("Data quality")
    for note in notes:
        report.text(note)
    report.table("trials", "Trials used, and rows left out.", list(map(_counts, samples)))
    kept = "".join(
        f" Only rows with {name} = {value} were used." for name, value in request.options.where
    )
    unused = f" Rows were left out for these reasons: {reasons}." if reasons else ""
    people = {(sample.subject, *layout.person(sample.cell).values()) for sample in samples}
    whose = f" from {counted(len(people), 'subject')}" if layout.subject and not layout.by else ""
    origin = "" if isinstance(request.tables, pd.DataFrame) else f", in {_named(reading)}"
    report.methods.append(f"The data were {trials}{whose}{origin}.{kept}{unused}")
    return Source(report, {"files": list(sources), "left_out": dict(left_out)}, notes=notes)


def _require_a_curve(analysis: Analysis, fits: Fits, reading: Reading) -> None:
    """Responses that are all alike, in every group, are far likelier miscoded than true."""
    trials = reading.trials.select(reading.trials.used)
    counts = trials.counts.sum(axis=0)
    given = np.flatnonzero(counts)
    if not fits.design.likelihood.discrete:
        responses = trials.responses(fits.design.likelihood.columns)
        if len(responses) > 1 and not np.ptp(responses, axis=0).any():
            reason = f"all {len(responses)} responses are the same; check which column holds them"
        elif not fits.fitted:
            reason = fits.every[0].reason
        else:
            return
    elif len(given) == 1:
        reason = _all_alike(counts)
    elif not fits.fitted:
        reason = fits.every[0].reason
    else:
        return
    flaws = [row for row in flaw_cautions(fits) if "no fit exists" not in row.warning]
    said = "".join(f". {line[:-1]}" for line in caution_findings(analysis, flaws))
    raise UserError(f"{_named(reading)}: no fit exists: {reason}{said}")


def _named(reading: Reading) -> str:
    files = list(reading.sources)
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _counts(sample: Sample) -> Fields:
    shares = sample.rows.counts.sum(axis=0) / max(1, sample.data.trials)
    row: Fields = {"subject": sample.subject} if sample.subject else {}
    row |= {**sample.cell, "trials used": sample.data.trials}
    row |= {f"share of response {k}": float(share) for k, share in enumerate(shares) if k}
    return row | {f"left out: {why}": count for why, count in sample.left_out.items()}
