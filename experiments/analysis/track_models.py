"""The words on tracks that have models of their own, in a study that has none."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine import Design
from engine.inference.asymptotes import prior_points
from engine.inference.roles import roles
from engine.inference.thresholds import level_of
from experiments.analysis.methods import model_text, priors_text
from experiments.analysis.surfaces.grid import RULE as SURFACE
from experiments.config.study import Study
from experiments.reports.wording import listed
from experiments.session.vocabulary import Vocabulary
from experiments.storage.record import Record


def modelled_tracks(study: Study, records: Sequence[Record]) -> dict[str, Design]:
    """Give the design of each track that has its own models, and that some record finished."""
    finished = {track for record in records for _, track in record.header.track_results}
    return {
        name: study.designs.track(name)
        for name, track in study.config.tracks.items()
        if name in finished and track.models and track.rule != SURFACE
    }


def track_methods(study: Study, records: Sequence[Record]) -> Iterator[str]:
    """Yield a paragraph on each track's models, priors and estimates, once for tracks alike."""
    config = study.config
    alike: dict[str, list[str]] = {}
    for name, design in modelled_tracks(study, records).items():
        entries = config.tracks[name].models
        said = [model_text(config, entries[model.name], model) for model in design.models]
        said.append(priors_text(config, design.models))
        if design.models[1:]:
            said.append("The track gave each model's posterior probability.")
        else:
            (model,) = design.models
            targets = listed(map(config.words, design.targets or design.free_parameters))
            points = f"{model.points:,} {'particles' if model.particles else 'grid points'}"
            said += [
                f"The estimate of {targets} is the posterior mean after the last trial, over "
                f"{points}, with its central 95% credible interval.",
                *_definitions(study, name, records),
            ]
        alike.setdefault(" ".join(said), []).append(Vocabulary(config).title(name))
    for text, titles in alike.items():
        noun = "tracks" if titles[1:] else "track"
        yield f"The following holds for the {noun} {listed(titles)}. {text}"


def threshold_definitions(study: Study, records: Sequence[Record]) -> list[str]:
    """Say which point of its track's curve each estimated threshold or PSE marks."""
    tracks: dict[str, list[str]] = {}
    modelled = modelled_tracks(study, records)
    for name in modelled:
        for text in _definitions(study, name, records):
            tracks.setdefault(text, []).append(Vocabulary(study.config).title(name))
    return [
        text
        if len(titles) == len(modelled)
        else f"On the track{'s' if titles[1:] else ''} {listed(titles)}, t{text[1:]}"
        for text, titles in tracks.items()
    ]


def _definitions(study: Study, track: str, records: Sequence[Record]) -> Iterator[str]:
    config = study.config
    design = study.designs.track(track)
    model, *rivals = design.models
    along, *others = design.used_dimensions or [""]
    if rivals or others or not along or design.outcomes != 2 or not design.likelihood.discrete:
        return
    share = "answers are correct" if is_forced_choice(track, records) else "responses are 1"
    targets = design.targets or design.free_parameters
    for name in sorted(roles(model, design.candidates).location.intersection(targets)):
        levels = level_of(model, along, name, prior_points(model))
        # Only the guess and lapse rates may move it, and that little.
        if levels is None or np.ptp(np.quantile(levels, [0.1, 0.9])) >= 0.15:
            continue
        if 0.1 < (level := np.median(levels)) < 0.95:
            yield (
                f"The {config.words(name)} is the value of {config.words(along)} at which about "
                f"{level:.0%} of {share}."
            )


def is_forced_choice(track: str, records: Sequence[Record]) -> bool:
    """Say whether a response of 1 was a correct answer on every main trial of a track."""
    return all(
        row.get("correct") == row.get("response")
        for record in records
        for row in record.rows
        if row.trial_type == "main" and row.text("track") == track
    )
