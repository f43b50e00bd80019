"""The functions that a notebook calls: trials in, `Results` out. The commands call them too."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from experiments.analysis.built_in import CURVES, Ranges, validated, with_parameters
from experiments.analysis.flaws import require_subjects
from experiments.analysis.from_records import analyze_records, taking_part
from experiments.analysis.from_tables import (
    TableRequest,
    fit_curve,
    fit_measures,
    fit_study,
    fit_table_surface,
)
from experiments.analysis.measures import MEASURES
from experiments.analysis.measures_of_study import plan_of
from experiments.analysis.record_trials import trial_table
from experiments.analysis.results import Results
from experiments.analysis.splitting import Grouping
from experiments.analysis.surfaces.grid import RULE as SURFACE
from experiments.config.schema.analysis import AnalysisConfig, TimeUnit
from experiments.config.schema.models import PosteriorKind
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.loading import load_study
from experiments.storage.dataset import DataSet
from experiments.storage.export import exported_study
from experiments.storage.headers import Kind
from experiments.storage.versions import design_versions
from experiments.tables.trials import TableOptions
from experiments.tasks.target_selection import add_balanced_delays

File = str | PathLike[str]
Names = str | Sequence[str] | None  # one column, or several
_SECTIONS = [add_balanced_delays]
_USERS = {  # the measures that each setting is for
    "period": ("error", "setting"),
    "padding": ("d_prime", "meta_d_prime"),
    "ratings": ("d_prime", "meta_d_prime"),
    "yes_from": ("d_prime", "meta_d_prime"),
    "time_limits": ("response_time",),
    "time_unit": ("response_time",),
}


def load_trials(
    config: File, data_set: Kind | None = None, data: File | None = None
) -> pd.DataFrame:
    """Read a study's records as one table, with a row for each trial and every column.

    Practice, catch and invalid trials are there too. The column `analysed` says which trials an
    analysis uses. Withdrawn subjects are left out.

    Args:
        config: The study's YAML file, or a folder that `psilab export` wrote.
        data_set: "real", "pilot" or "simulated". By default the real one, which must exist.
        data: The folder that holds the data sets, in place of the config's `data_dir`.

    Returns:
        The trials, with `subject`, `design_version`, `session`, and any `group` and `day` first.

    Raises:
        UserError: If the config is wrong, the data set is empty, or a record cannot be read.

    Example:
        >>> trials = psilab.load_trials("configs/coherence.yaml", data_set="simulated")
        >>> trials.query("analysed").groupby("coherence")["correct"].mean()
    """
    study, found = _data_set(config, data_set, data)
    subjects, problems = taking_part(study, found)
    if problems:
        warnings.warn(" ".join(f"{problem}." for problem in problems), stacklevel=2)
    records = [record for subject in subjects for record in subject.records if record.rows]
    table = trial_table(records, design_versions(type(study.config), records).numbers)
    table = table.where(table.notna(), float("nan")).infer_objects()
    table.attrs["data_set"] = found.kind  # so that a fit of these rows says if they are simulated
    return table


def analyze(
    config: File,
    trials: pd.DataFrame | None = None,
    *,
    data_set: Kind | None = None,
    data: File | None = None,
    share: Names = None,
    levels: float | Sequence[float] | None = None,
    include: Names = None,
    exclude: Mapping[str, str] | None = None,
    notes: bool = False,
    jobs: int | None = None,
) -> Results:
    """Analyse a study's own records, finished or not. Nothing is drawn or written.

    Args:
        config: The study's YAML file, or a folder that `psilab export` wrote.
        trials: Some rows of `load_trials`, to analyse in place of the records, as `fit` would.
        data_set: "real", "pilot" or "simulated". By default the real one, which must exist.
        data: The folder that holds the data sets, in place of the config's `data_dir`.
        share: Parameters that have one value in all of a subject's conditions.
        levels: Proportions at which to read thresholds, such as 0.75.
        include: Subjects who count even if they seem not to have done the task, or "all".
        exclude: Subjects who do not count, each with the reason for the Methods text.
        notes: Whether the report is to have the technician's notes.
        jobs: How many cores to use; by default, all that are worth starting.

    Returns:
        The results. The arguments above add to the config's `analysis`.

    Raises:
        UserError: If the config or an argument is wrong, or the data set is empty.

    Example:
        >>> results = psilab.analyze("configs/coherence.yaml", data_set="simulated")
        >>> results.population
    """
    if trials is not None:
        if not isinstance(trials, pd.DataFrame):
            raise UserError("trials must be a DataFrame; to choose a data set, write data_set=…")
        path = exported_study(Path(config)).config if Path(config).is_dir() else config
        return fit(
            path, trials, share=share, levels=levels, include=include, exclude=exclude, jobs=jobs
        )
    study, found = _data_set(config, data_set, data)
    settings = analysis_settings(study.config.analysis, include, share, levels, exclude)
    settings = settings.model_copy(update={"notes": notes or settings.notes})
    require_subjects(settings, [s for each in data_sets(config, data)[1] for s in each.subjects()])
    return analyze_data_set(study, found, settings, jobs)


def fit(
    what: File | Sequence[str],
    table: pd.DataFrame | File | Sequence[File],
    *,
    columns: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    subject: str | None = None,
    condition: Names = None,
    group: Names = None,
    by: Names = None,
    side: Names = None,
    where: Mapping[str, Any] | None = None,
    responses: Mapping[Any, int | None] | None = None,
    values: Mapping[str, Any] | None = None,
    sheets: Names = None,
    share: Names = None,
    levels: float | Sequence[float] | None = None,
    include: Names = None,
    exclude: Mapping[str, str] | None = None,
    over: Names = None,
    scales: Mapping[str, str] | None = None,
    falling: bool = False,
    period: float | None = None,
    padding: float | None = None,
    ratings: Names = None,
    yes_from: str | float | None = None,
    time_limits: tuple[float, float] | None = None,
    time_unit: TimeUnit | None = None,
    deadline: float | str | None = None,
    posterior: PosteriorKind | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Results:
    """Fit any table of trials or counts. Nothing is drawn or written.

    Args:
        what: A config; a built-in function ("weibull", "weibull_db", "normal" or "logistic"),
            whose stimulus is called `x` and whose ranges come from the table's levels; "surface",
            which maps the threshold of `x` with no model; or a measure ("accuracy",
            "response_time", "d_prime", "meta_d_prime", "error" or "setting"), or a list of them.
        table: A DataFrame, or one or more CSV, TSV or xlsx files or folders of them.
        columns: The table's own name for each column that psilab calls something else: a dimension,
            a measure's column, `response`, `trial`, `count`, or two of `successes`, `failures` and
            `total`.
        fixed: The value of each parameter that is not to be estimated, such as `{"guess": 0.5}`.
        ranges: The least and greatest value of a parameter, in place of the usual ones.
        subject: The column that names the subjects.
        condition: Columns whose levels are fitted apart and compared.
        group: The same, for columns in whose levels the subjects are different people.
        by: Columns whose levels are fitted apart, but not compared.
        side: Columns that say where or when the target came, to test for a bias.
        where: Only rows with this value, or one of these values, in each of these columns are used.
        responses: The number that each label of a response stands for; None for no response.
        values: The one value of each dimension, or of `total` or `target`, that has no column.
        sheets: The sheets to read of each workbook.
        share: Parameters that have one value in all of a subject's conditions.
        levels: Proportions at which to read thresholds, such as 0.75.
        include: Subjects who count even if they seem not to have done the task, or "all".
        exclude: Subjects who do not count, each with the reason for the Methods text.
        over: For "surface", the numeric columns on which the threshold depends.
        scales: "log" or "linear" for a numeric condition, or for a surface's dimension. By default,
            it is logarithmic if its levels are spaced more nearly by ratios than by steps.
        falling: For "surface", whether responses of 1 become rarer as `x` rises.
        period: For "error" and "setting", that of a circular response, such as 360.
        padding: For "d_prime" and "meta_d_prime", what is added to the count in every cell.
        ratings: The confidence ratings from the least sure, unless they are rising numbers.
        yes_from: If the ratings run from a sure no to a sure yes, the first that means yes.
        time_limits: The least and the greatest time that "response_time" uses.
        time_unit: "s" or "ms", if the heading of the response times does not say.
        deadline: For a model of response times, the seconds after which an answer was lost, or the
            column that has that.
        posterior: "grid" or "particles" for every model of a config, whatever it says.
        seed: Fixes every search and draw.
        jobs: How many cores to use; by default, all that are worth starting.

    Returns:
        The results.

    Raises:
        UserError: With the row and the remedy, if the table cannot be read as the arguments say.

    Example:
        >>> results = psilab.fit("weibull", table, columns={"x": "contrast"}, fixed={"guess": 0.5})
        >>> results.estimates
    """
    if empty := [name for name, each in (where or {}).items() if not _names(each)]:
        raise UserError(f"where gives no value for {empty[0]}, so no row would be used")
    options = TableOptions(
        dimensions={},
        columns=_texts(columns),
        constants=_texts(values),
        labels={_text(label): number for label, number in (responses or {}).items()},
        where=[(name, value) for name, each in (where or {}).items() for value in _names(each)],
        sheets=_names(sheets),
    )
    groups = _names(group)
    grouping = Grouping(subject, _names(by), [*groups, *_names(condition)], groups)
    tables = table if isinstance(table, pd.DataFrame) else _paths(table)
    request = TableRequest(tables, options, grouping, seed, jobs)
    name = str(what) if isinstance(what, str | PathLike) else ",".join(map(str, what))
    measures = _measures_in(name)
    study = None
    if name != SURFACE and (over or falling):
        raise UserError(
            "over and falling are only for fit surface; in a config, the track declares them"
        )
    if not (measures or name in (*CURVES, SURFACE)):
        study = _changed(_config_to_fit(Path(name), posterior), fixed or {}, ranges or {})
    usual = study.config.analysis if study else AnalysisConfig()
    if isinstance(table, pd.DataFrame):  # it may hold only some of the config's subjects
        request = replace(request, may_lack=[*usual.include, *usual.exclude])
    settings = analysis_settings(usual, include, share, levels, exclude, side)
    scales = _texts(scales)
    of_factors = {k: scales.pop(k) for k in grouping.columns if k in scales}
    if scales and name != SURFACE:
        raise UserError(f"--scale {min(scales)}: it is not a --condition, a --group or a --by")
    checked = validated(AnalysisConfig, {"scales": of_factors}).scales
    settings = settings.model_copy(update={"scales": settings.scales | checked})
    of_measures: dict[str, Any] = {
        "measures": measures or None,
        "period": period,
        "padding": padding,
    }
    of_measures |= {"ratings": _names(ratings) or None, "yes_from": yes_from}
    of_measures |= {"time_limits": time_limits, "time_unit": time_unit}
    settings = _with_measures(settings, of_measures, study)
    if deadline is not None:
        if not (study and study.config.models and study.designs.overall.is_timed):
            raise UserError("deadline is only for a model of response times; leave it out")
        declared = validated(AnalysisConfig, {"deadline": deadline}).deadline
        settings = settings.model_copy(update={"deadline": declared})
    if study:
        analysis = fit_study(study, request, settings)
    elif name == SURFACE:
        if ranges or share or side or posterior or {*(fixed or ())} != {"guess"}:
            raise UserError(
                "a surface needs its guess rate, which is never assumed, and takes no other fixed "
                "value, range, share, side or posterior. Give --fix guess=0.5 for two choices, or "
                'guess=0 for yes or no. In Python, that is fixed={"guess": 0.5}'
            )
        assert fixed
        analysis = fit_table_surface(
            request, settings, _names(over), fixed["guess"], scales, falling
        )
    elif name in CURVES:
        analysis = fit_curve(name, request, settings, fixed or {}, ranges or {})
    elif fixed or ranges or share or levels or side:
        raise UserError(
            f"{name} has no model, so the options for a model (fixed value, range, share, level "
            "and side) do not apply"
            + (". Give --period, or period= in Python" if "period" in (fixed or {}) else "")
        )
    else:
        analysis = fit_measures(request, settings)
    analysis.source.sections = _SECTIONS
    return Results(analysis, study.folder if study else Path(), jobs)


def data_sets(config: File, data: File | None) -> tuple[Study, list[DataSet]]:
    """Load a config or an export, and list its data sets that have subjects.

    Raises:
        UserError: If there is none.
    """
    exported = exported_study(Path(config)) if Path(config).is_dir() else None
    if exported and data:
        raise UserError(f"{config} is an export, which holds its own data; leave out --data")
    # Each record keeps the prior that it ran with.
    study = load_study(exported.config if exported else Path(config), with_prior=False)
    if exported:
        return study, [DataSet(study.config, exported.root, exported.kind)]
    folder = Path(data) if data else None
    if found := DataSet.in_use(study, folder):
        return study, found
    raise UserError(
        f"there are no records in {DataSet.of(study, folder).root}; run a session first"
    )


def analyze_data_set(
    study: Study, data_set: DataSet, settings: AnalysisConfig, cores: int | None
) -> Results:
    """Analyse one data set of a study that has its broad priors."""
    for name in settings.shared:
        if name not in study.config.parameters:
            remedy = choose_from(name, study.config.parameters)
            raise UserError(f"--share {name}: there is no such parameter; {remedy}")
    return Results(
        analyze_records(study, data_set, settings, cores, _SECTIONS), study.folder, cores
    )


def analysis_settings(
    settings: AnalysisConfig,
    include: Names = None,
    share: Names = None,
    levels: float | Sequence[float] | None = None,
    exclude: Mapping[str, str] | None = None,
    sides: Names = None,
) -> AnalysisConfig:
    """Give a config's settings of the analysis, with a call's or a command's added.

    Raises:
        UserError: If a level is not between 0 and 1.
    """
    numbers = list(map(float, _names(levels)))
    for level in numbers:
        if not 0 < level < 1:
            raise UserError(f"--level {level:g}: give a proportion between 0 and 1, such as 0.75")
    added: dict[str, Sequence[object]] = {
        "include": _names(include),
        "shared": _names(share),
        "sides": _names(sides),
        "levels": numbers,
    }
    merged = {
        key: list(dict.fromkeys([*getattr(settings, key), *more])) for key, more in added.items()
    }
    if exclude is not None and not isinstance(exclude, Mapping):
        raise UserError('exclude must map each subject to a reason, as in {"007": "fell asleep"}')
    return settings.model_copy(update=merged | {"exclude": settings.exclude | _texts(exclude)})


def _measures_in(name: str) -> list[str]:
    """Read one measure's name, or several with commas between; give none for anything else."""
    names = [part.strip() for part in name.split(",")]
    if not MEASURES.keys() & names or Path(name).suffix:
        return []
    for each in names:
        if each not in MEASURES:
            raise UserError(f"there is no measure {each}; {choose_from(each, MEASURES)}")
    return list(dict.fromkeys(names))


def _with_measures(
    settings: AnalysisConfig, given: Mapping[str, Any], study: Study | None
) -> AnalysisConfig:
    """Put a call's settings of the measures in place of the config's, and refuse an idle one."""
    given = {key: value for key, value in given.items() if value is not None}
    if not given:
        return settings
    checked = validated(AnalysisConfig, given)
    settings = settings.model_copy(update={key: getattr(checked, key) for key in given})
    names = {*(plan_of(study, settings).names if study else settings.measures or ())}
    names.update(study.designs.overall.likelihood.columns if study and "time_unit" in given else ())
    for key, users in _USERS.items():
        if key in given and names.isdisjoint(users):
            raise UserError(f"{key} is only for the measure {' or '.join(users)}; leave it out")
    return settings


def _data_set(config: File, kind: Kind | None, data: File | None) -> tuple[Study, DataSet]:
    if kind not in (None, *get_args(Kind)):
        raise UserError(f"there is no data set {kind}; {choose_from(str(kind), get_args(Kind))}")
    study, found = data_sets(config, data)
    wanted = kind or (found[0].kind if Path(config).is_dir() else "real")
    for data_set in found:
        if data_set.kind == wanted:
            return study, data_set
    others = " or ".join(f'data_set="{data_set.kind}"' for data_set in found)
    raise UserError(f"{config} has no {wanted} data; give {others}")


def _config_to_fit(path: Path, posterior: PosteriorKind | None) -> Study:
    if not path.suffix and not path.exists():
        remedy = choose_from(path.name, [*CURVES, SURFACE, *MEASURES])
        raise UserError(f"{path} is not a config file, a built-in function or a measure; {remedy}")
    # The table may hold the very subjects that a population prior was learnt from.
    return load_study(path, posterior, with_prior=False)


def _changed(study: Study, fixed: Mapping[str, float], ranges: Ranges) -> Study:
    """The study with some parameters fixed, or with other ranges."""
    if not (fixed or ranges):
        return study
    written = study.config.model_dump(mode="json", include={"study", "stimuli", "parameters"})
    written["parameters"] = with_parameters(written["parameters"], fixed, ranges, own_models=True)
    parameters = validated(StudyConfig, written).parameters
    config = study.config.model_copy(update={"parameters": parameters})
    return replace(study, designs=replace(study.designs, config=config))


def _paths(table: Any) -> list[Path]:
    paths = [table] if isinstance(table, str | PathLike) else table
    if (
        not isinstance(paths, Sequence)
        or not paths
        or not all(isinstance(p, str | PathLike) for p in paths)
    ):
        raise UserError("the table must be a pandas DataFrame, a path, or a list of paths")
    return [Path(path) for path in paths]


def _text(value: Any) -> str:
    """A DataFrame's True and False are read as 1 and 0."""
    return str(int(value)) if isinstance(value, bool) else str(value)


def _texts(mapping: Mapping[Any, Any] | None) -> dict[str, str]:
    return {_text(key): _text(value) for key, value in (mapping or {}).items()}


def _names(given: Any) -> list[str]:
    """One name or value, or several, as a list with each once."""
    if given is None:
        return []
    each = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(_text, each)))
