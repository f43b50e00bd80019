"""Reads a config, and the files that it names, into a `Study`."""

from dataclasses import replace
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from engine import DesignError
from engine.models.candidates import labelled, values_in_words
from engine.models.formulas import is_text
from experiments.config.designs import Designs
from experiments.config.document import Document
from experiments.config.lab_files import beside, file_of, read_source
from experiments.config.schema.fields import KeyPath
from experiments.config.schema.models import PosteriorKind
from experiments.config.schema.priors import PopulationPrior
from experiments.config.schema.study import StudyConfig
from experiments.config.schema.tracks import TrackConfig
from experiments.config.study import Study
from experiments.config.trial_values import check_list, check_previous
from experiments.errors import UserError, choose_from


def load_study(
    path: str | Path, posterior: PosteriorKind | None = None, with_prior: bool = True
) -> Study:
    """Read and check a config.

    Args:
        path: The YAML file.
        posterior: `grid` or `particles` for every model, whatever the config says.
        with_prior: Whether to use the config's population prior.

    Returns:
        The study, with its design table and any task.

    Raises:
        UserError: With the file, line and remedy of whatever is wrong.
    """
    return study_of(Document(Path(path)), posterior, with_prior)


def study_of(
    document: Document, posterior: PosteriorKind | None = None, with_prior: bool = True
) -> Study:
    """Do as `load_study` does, for a config that has been read already."""
    task_class = None
    if document.data.get("task") is not None or "trial" in document.data:
        _require_psilabs_stimuli(document.path)
        # Only now, so that a script beside its own stimuli.py can load a study with no display.
        from experiments.tasks import find_task

        task_class = find_task(document)
    schema = task_class.config_type if task_class else StudyConfig
    config = document.validated(schema, _with_any_list(document))
    sources = _lab_sources(document, config)
    study = Study(document, Designs(config, sources, None, posterior, config.balanced_dimensions()))
    with study.locating_errors():
        if config.trial_list:
            check_list(config, config.trial_list)
        check_previous(config)
    _check_models(study)
    if with_prior and config.population_prior is not None:
        with document.errors_at("population_prior"):
            prior_file = Document(beside(study.folder, config.population_prior))
            study = study.with_prior(prior_file.validated(PopulationPrior))
    if task_class:
        with study.locating_errors():
            study = replace(study, task=task_class(study))
    _ = study.table  # making it refuses a cell that lacks a value
    return study


def _with_any_list(document: Document) -> dict[str, Any]:
    trial = document.data.get("trial")
    if not isinstance(trial, dict) or trial.get("list") is None:
        return document.data
    from experiments.trials.list_file import with_list_read  # pandas is slow to import

    return with_list_read(document)


def _require_psilabs_stimuli(config: Path) -> None:
    package = find_spec("stimuli")
    ours = Path(__file__).parents[1] / "stimuli" / "__init__.py"
    if package and package.origin and Path(package.origin).resolve() != ours.resolve():
        raise UserError(
            f"{config} describes a display, which needs psilab's package stimuli, but "
            f"{package.origin} hides that. Rename it, or leave the display out of the config"
        )


def _lab_sources(document: Document, config: StudyConfig) -> dict[str, str]:
    sources = {}
    for keys, reference in config.lab_references().items():
        if file := file_of(reference):
            with document.errors_at(*keys):
                sources[file] = read_source(document.path.parent, file)
    return sources


def _check_models(study: Study) -> None:
    """Make the checks that need no model to be tried on its whole grid."""
    _refuse_misspelt_parameters(study)
    if study.config.derived:
        for track in [None, *study.config.tracks.values()]:
            _require_finite_derived(study, track)


def _refuse_misspelt_parameters(study: Study) -> None:
    """An optional argument, such as a lapse rate, would otherwise be left out in silence."""
    config = study.config
    models = []
    for name in config.models:
        with study.document.errors_at("models", name):
            models.append(study.designs.bound(name))
    parameter_keys: list[KeyPath] = [("parameters", name) for name in config.parameters]
    for track_name, track in config.tracks.items():
        parameter_keys += [("tracks", track_name, "parameters", name) for name in track.parameters]
        with study.document.errors_at("tracks", track_name):
            models += [study.designs.bound(name, track) for name in track.models or config.models]
    used: set[str] = set()
    unfilled: set[str] = set()
    for model in models:
        used.update(model.arguments.values())
        unfilled.update(signature(model.function).parameters.keys() - model.arguments.keys())
    for keys in parameter_keys:
        if unfilled and keys[-1] not in used:
            remedy = choose_from(str(keys[-1]), sorted(unfilled))
            problem = f"no model uses this parameter, so remove or rename it; {remedy}"
            raise UserError(study.document.message(keys, problem))


def _require_finite_derived(study: Study, track: TrackConfig | None) -> None:
    """Otherwise the error would name a model that uses the derived value, and not its cause."""
    with study.document.errors_at("stimuli"):
        candidates = study.designs.candidates(track)
    if not candidates.is_listable:  # it then has no model, and its sessions' checks find the fault
        return
    values = labelled(candidates.columns, candidates.labels)
    for name, formula in study.config.model_formulas.items():
        if not values.keys() >= set(formula.names):
            continue  # it rests on what a trial varies
        with study.document.errors_at("derived", name):
            column = values[name] = np.broadcast_to(formula(values), len(candidates))
            if not is_text(column) and not np.isfinite(column).all():
                row = int(np.isfinite(column).argmin())
                where = values_in_words(candidates[row])
                raise DesignError(
                    f"this is {column[row]} where {where}; it must be a finite number for every "
                    "stimulus"
                )
