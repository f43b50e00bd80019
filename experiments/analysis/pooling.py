"""Pools a study's finished subjects into priors for the next."""

from pathlib import Path

import yaml

from engine.group.priors import pool
from experiments.analysis import findings
from experiments.analysis.easy_trials import easy_score
from experiments.analysis.record_trials import record_layout
from experiments.analysis.records import analysed, taking_part, warnings
from experiments.analysis.results import fit_all
from experiments.analysis.samples import name_of
from experiments.config.document import Document
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.grids import NormalPrior
from experiments.config.schema.priors import PooledModel, PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.dataset import DataSet
from experiments.terminal import say

LEAST_SUBJECTS = 3


def pool_subjects(
    study: Study, data_set: DataSet, settings: AnalysisConfig, broad_share: float
) -> PopulationPrior:
    """Pool those who have finished. `study` has its broad priors, so no one counts twice."""
    if not study.config.models:
        raise UserError(f"{study.document.path} has no model, and so no prior to pool")
    subjects, problems = taking_part(study, data_set)
    for problem in problems:
        say(f"Problem: {problem}.")
    needed = study.config.session_tracks()
    finished = {}
    for subject in subjects:
        labels = [label for label, visit in subject.session_days.items() if visit.session in needed]
        if labels and all(subject.state(label) == "finished" for label in labels):
            finished[subject.subject] = analysed([subject.sessions[label] for label in labels])
    if len(finished) < LEAST_SUBJECTS:
        raise UserError(
            f"{data_set.root} has {len(finished)} subjects who have finished every session, and a "
            f"population prior needs {LEAST_SUBJECTS} or more; for pilot or simulated subjects add "
            "--data-set"
        )
    for warning in warnings(study, [r for records in finished.values() for r in records]):
        say(warning)
    layout, design = record_layout(study, finished, settings), study.designs.overall
    failed = [f"sub-{s.subject}" for s in subjects if easy_score(study, s.records).failed]
    results = fit_all(study, layout, settings, whole=False, failed_easy=failed)
    for finding in (*findings.rejected_rates(results), *findings.flaws(results)):
        say(finding)
    cells = list(
        dict.fromkeys(name_of(layout.cell(result.sample)) for result in results.above_floor)
    )
    sound = {
        observer.name.removeprefix("sub-"): own
        for observer in results.observers
        if (
            own := [
                (cells.index(name_of(layout.cell(r.sample))), r.sample.data, r.fits)
                for r in observer.results
                if r.counted and not r.at_floor  # the hierarchy would lend a guesser a PSE
            ]
        )
    }
    if gone := [subject for subject in finished if subject not in sound]:
        say(f"Left out: subject {', '.join(gone)}. To pool one anyway, add --include ID.")
    if len(sound) < LEAST_SUBJECTS:
        raise UserError(
            f"that leaves {len(sound)}, and a population prior needs {LEAST_SUBJECTS} or more "
            "subjects"
        )
    priors, populations, unsure = pool(
        design.models, list(sound.values()), broad_share, settings.shared
    )
    for name in unsure:
        say(f"Note: the chains did not converge for {name}, so it keeps its broad prior.")
    models = {
        model.name: PooledModel(
            prior=float(prior),
            broad_share=population.broad_share,
            parameters={k: NormalPrior(**vars(v)) for k, v in population.parameters.items()},
        )
        for model, prior, population in zip(design.models, priors, populations, strict=True)
    }
    return PopulationPrior(data_set=data_set.root.name, subjects=list(sound), models=models)


def save_prior(prior: PopulationPrior, path: Path) -> None:
    """Write a population prior, over no file but an earlier one."""
    if path.exists() and "data_set" not in Document(path).data:
        raise UserError(f"{path} exists and is not a population prior; choose another name")
    note = "# Written by psilab pool. Name this file under population_prior in the config.\n"
    write_whole(path, note + yaml.safe_dump(prior.model_dump(), sort_keys=False))
