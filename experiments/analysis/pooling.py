"""Pools a study's finished subjects into priors for the next."""

from pathlib import Path

import yaml

from engine.group.priors import pool
from experiments.analysis.analysis import Analysis, Source
from experiments.analysis.findings import caution_findings
from experiments.analysis.from_records import Records, taking_part
from experiments.config.document import Document
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.grids import NormalPrior
from experiments.config.schema.priors import PooledModel, PopulationPrior
from experiments.config.study import Study
from experiments.config.trial_values import columns_needing_previous
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.reports.report import Report
from experiments.storage.dataset import DataSet
from experiments.terminal import say

LEAST_SUBJECTS = 3


def pool_subjects(
    study: Study, data_set: DataSet, settings: AnalysisConfig, broad_share: float
) -> PopulationPrior:
    """Pool those who have finished. `study` has its broad priors, so no one counts twice."""
    if not study.config.models:
        raise UserError(f"{study.document.path} has no model, and so no prior to pool")
    progress, problems = taking_part(study, data_set)
    needed = study.config.session_tracks()
    finished = {}
    for subject in progress:
        labels = [label for label, day in subject.session_days.items() if day.session in needed]
        if labels and all(subject.state(label) == "finished" for label in labels):
            finished[subject.subject] = subject.records
    for problem in problems:
        say(f"Problem: {problem}.")
    if len(finished) < LEAST_SUBJECTS:
        raise UserError(
            f"{data_set.root} has {len(finished)} subjects who have finished every session, and a "
            f"population prior needs {LEAST_SUBJECTS} or more; for pilot or simulated subjects add "
            "--data-set"
        )
    records = Records(study, finished, columns_needing_previous(settings.apart, study.config))
    fits, _ = records.fits(settings, with_priors=False)
    analysis = Analysis.of_fits(fits, Source(Report("")))
    for line in (*records.warnings(), *caution_findings(analysis, analysis.cautions)):
        say(line)
    design = fits.design
    cells = list(dict.fromkeys(tuple(r.sample.cell.values()) for r in fits.fitted if r.telling))
    sound = {}
    for results in fits.observers:
        # The hierarchy would lend a guesser a PSE.
        if telling := [result for result in results if result.telling]:
            sound[results[0].sample.subject.removeprefix("sub-")] = [
                (cells.index(tuple(r.sample.cell.values())), r.sample.data, r.fits) for r in telling
            ]
    if gone := [subject for subject in finished if subject not in sound]:
        say(f"Left out: subject {', '.join(gone)}. To pool one anyway, add --include ID.")
    if len(sound) < LEAST_SUBJECTS:
        raise UserError(
            f"the number of subjects left is {len(sound)}, and a population prior needs "
            f"{LEAST_SUBJECTS} or more subjects"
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
