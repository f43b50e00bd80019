"""A session whose stimuli come from interleaved tracks."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from engine import DesignError, ImpossibleResponseError, Track
from engine.arrays import derive_seed, stream
from engine.track import interleave
from experiments.errors import UserError, choose_from
from experiments.running.session import ANSWER_COLUMNS, FIRST_COLUMNS, Plan, Session, column
from experiments.running.stage import Stage
from experiments.storage.record import Fields, Trial

_TRACK, _ORDER, _LAYOUT, _OBSERVER = range(4)


class TrackedSession(Session):
    def __init__(self, plan: Plan, own_columns: Mapping[str, Fields]) -> None:
        self.plan, study = plan, plan.study
        self.entry = study.procedure.sessions[plan.name]
        self.tracks = {
            name: study.track(name, derive_seed(plan.seed, _TRACK, index))
            for index, name in enumerate(self.entry.tracks)
        }
        rivals = study.designs.rivals
        # A track that measures one curve has its trials weighed by the study's rivals as well.
        self._judges = {
            name: track if len(track.design.models) > 1 else Track(rivals, plan.seed)
            for name, track in self.tracks.items()
            if len(track.design.models) > 1 or len(rivals.models) > 1
        }
        self._practised = 0
        stimuli = study.config.stimuli.items()
        self.columns = {
            **FIRST_COLUMNS,
            "track": column("The track that chose the stimulus"),
            **{name: column("A stimulus dimension", grid.unit) for name, grid in stimuli},
            **own_columns,
            **ANSWER_COLUMNS,
            **{
                f"p_{model}": column(f"Probability of model {model} on the row's track, after it")
                for judge in self._judges.values()
                for model in judge.posteriors
            },
        }
        if plan.observer:
            self.check_observer()

    @abstractmethod
    def show(self, stage: Stage, stimulus: Fields, number: int) -> Trial:
        """Presents one stimulus. The trial's fields hold its `response`."""

    @property
    def practising(self) -> bool:
        return self._practised < self.entry.practice_trials

    @property
    def done(self) -> int:
        return sum(track.trials for track in self.tracks.values())

    @property
    def left(self) -> int:
        return sum(track.trials_left for track in self.tracks.values())

    def begin_sitting(self) -> None:
        for track in self.tracks.values():
            track.ask()  # builds the tables now, rather than before the first trial

    def present(self, stage: Stage, number: int) -> Trial:
        rng = stream(self.plan.seed, _ORDER, number)
        name = list(self.tracks)[interleave(list(self.tracks.values()), rng.random())]
        candidates = self.tracks[name].design.candidates
        row = rng.integers(len(candidates)) if self.practising else self.tracks[name].choose()
        stimulus = candidates[int(row)]
        trial = self.show(stage, stimulus, number)
        kind = "practice" if self.practising else "main"
        trial.fields.update(stimulus, trial_type=kind, track=name)
        return trial

    def learn(self, fields: Fields) -> Fields:
        if fields["trial_type"] == "practice":
            self._practised += fields["valid"]
            return {}
        track, judge = self.tracks[fields["track"]], self._judges.get(fields["track"])
        if fields["valid"]:
            stimulus = {name: fields[name] for name in track.design.candidates.columns}
            if judge and judge is not track:
                with suppress(ImpossibleResponseError):
                    judge.tell(stimulus, fields["response"])
            track.tell(stimulus, fields["response"])
        return {f"p_{name}": p for name, p in judge.model_probabilities.items()} if judge else {}

    def layout_rng(self, number: int) -> np.random.Generator:
        return stream(self.plan.seed, _LAYOUT, number)

    def observer_rng(self, number: int) -> np.random.Generator:
        return stream(self.plan.seed, _OBSERVER, number)

    def check_observer(self) -> None:
        observer, models = self.plan.observer, self.plan.study.config.models
        assert observer
        if observer.name not in models:
            raise UserError(
                f"there is no model {observer.name}; {choose_from(observer.name, models)}"
            )
        model = self.plan.study.designs.model(observer.name)
        observer.require([p.name for p in model.free], [p.name for p in model.parameters])
        for track in self.tracks.values():
            values = {name: np.array(value) for name, value in observer.values.items()}
            try:
                model.predict(track.design.candidates.columns, values)
            except DesignError as error:
                raise UserError(f"--observer {observer}: {str(error).split(';')[0]}") from None

    def model_response(self, stimulus: Fields, number: int) -> int | None:
        """What the simulated observer answers, if there is one."""
        observer = self.plan.observer
        if observer is None:
            return None
        model = next(m for m in self.plan.study.designs.rivals.models if m.name == observer.name)
        values = {name: np.array([v]) for name, v in {**observer.values, **stimulus}.items()}
        return int(self.observer_rng(number).random() < model.predict(values, {})[1, 0])

    def result(self) -> Fields:
        return {name: track.result() for name, track in self.tracks.items()}

    def memory_bytes(self) -> int:
        return sum(track.design.memory_bytes() for track in self.tracks.values())

    def tracks_description(self) -> str:
        parts = []
        for name, track in self.tracks.items():
            design = track.design
            ranges = ", ".join(
                f"{self.plan.study.config.label(dimension)} "
                + (f"{values.min():g} to {values.max():g}" if np.ptp(values) else f"{values[0]:g}")
                for dimension, values in design.candidates.columns.items()
            )
            parts.append(f"Track {name} had {track.describe()} ({ranges}).")
        if len(parts) > 1:
            parts.append("The tracks were interleaved at random, each with its own posterior.")
        if self.entry.practice_trials:
            parts.append(f"{self.entry.practice_trials} practice trials came first.")
        return " ".join(parts)
