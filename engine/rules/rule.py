"""The base class of the rules that choose a track's stimuli, and what a rule may read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from typing_extensions import Self, dataclass_transform

from engine.arrays import Array, Columns
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.likelihoods import Response
from engine.models.model import Model
from engine.posteriors.joint import JointPosterior
from engine.posteriors.table import PredictionTable

# The stimulus that was shown, in the terms of `Candidates.columns`, and the response.
PastTrial = tuple[dict[str, float], Response]


@dataclass
class TrackState:
    """What a rule may read of its track. The track keeps it up to date.

    Attributes:
        candidates: The stimuli to choose from.
        targets: The parameters to measure.
        seed: The track's seed, from which `engine.arrays.stream` makes random generators.
        posterior: The posterior over the models and their parameters. It may have no models.
        draw: A random number in [0, 1), which is new on each trial.
        allowed: Which candidates the cap on repeats, or the levels of any balanced dimensions,
            allow now, of shape (candidates,). If they are too many to list, it allows them all.
        history: The trials so far.
        given: This trial's level of each balanced dimension, in the terms of the columns.
    """

    candidates: Candidates
    targets: tuple[str, ...]
    seed: int
    posterior: JointPosterior
    draw: float
    allowed: Array
    history: list[PastTrial] = field(default_factory=list)
    given: dict[str, float] = field(default_factory=dict)

    def pick(self, rows: Sequence[int] | Array) -> int:
        """Pick one of these candidate rows by the trial's random number."""
        return int(rows[int(self.draw * len(rows))])


@dataclass_transform(kw_only_default=True)
class Rule(ABC):
    """Chooses a track's stimuli.

    A subclass must give:

    - `choose`, the next stimulus;
    - `describe`, its phrase in a Methods section.

    It may give:

    - its own config keys, as annotated class attributes (`down: int = 3`), as in a dataclass. A
      track's entry sets them, and one with no default is required;
    - `check`, to refuse values of those keys or a design that it cannot serve;
    - `begin` and `learn`, if it has a state. Each track has its own copy of the rule;
    - `details`, further sentences for a Methods section;
    - `result`, its own entries in the track's result;
    - `reversals`, so that a track can stop at a number of them;
    - `estimate` and `aim`, if it measures a level without a model, for a simulation to compare;
    - `thresholds` and `band`, if it maps a threshold over the other dimensions;
    - `suited_to`, its keys when a simulation names the rule and no track has it.

    A session goes on by replaying its trials through `learn`. So `choose` must change nothing, and
    every random number must come from `state.draw` or `state.seed`.

    Attributes:
        takes_targets: Whether a track's `targets` bear on its choices.
        takes_cap: Whether it heeds `state.allowed`. If not, a cap on repeats is refused.
        lists_candidates: Whether it needs `Candidates.columns` or `state.allowed`. If not, it can
            take more candidates than can be listed.
        family: The name under which a report joins its trials with a like rule's, if any.
        estimate_name: What a report calls its `estimate`.
    """

    takes_targets: ClassVar[bool] = False
    takes_cap: ClassVar[bool] = False
    lists_candidates: ClassVar[bool] = True
    family: ClassVar[str] = ""
    estimate_name: ClassVar[str] = "own estimate"

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True)(cls)

    @abstractmethod
    def choose(self, state: TrackState) -> int:
        """Choose the next stimulus, without changing anything.

        Args:
            state: The track as it is now.

        Returns:
            A row of `state.candidates`.
        """

    @abstractmethod
    def describe(self, candidates: Candidates) -> str:
        """Give the words that complete "Stimuli were …", such as "drawn at random"."""

    def details(self, candidates: Candidates, words: Callable[[str], str] = str) -> list[str]:
        """Give any further sentences for a Methods section.

        Args:
            candidates: The track's stimuli.
            words: Gives the words for a stimulus dimension's name.
        """
        return []

    def check(  # noqa: B027
        self, candidates: Candidates, models: Sequence[Model], targets: tuple[str, ...]
    ) -> None:
        """Refuse values of the rule's keys, or a design, that it cannot work with.

        Args:
            candidates: The track's stimuli.
            models: The track's models, of which there may be none.
            targets: The parameters that the track names as its targets.

        Raises:
            TrackKeyError: If one key is at fault, so that the error can name its line.
            DesignError: If the design does not suit the rule.
        """

    def begin(self, state: TrackState) -> None:  # noqa: B027
        """Set up the state of a track that has no trials yet."""

    def learn(self, state: TrackState, stimulus: dict[str, float], response: int) -> None:  # noqa: B027
        """Update the rule's own state with a trial.

        Args:
            state: The track before this trial, as `choose` saw it.
            stimulus: What was really shown, in the terms of `Candidates.columns`.
            response: The answer, numbered from 0, or the setting if responses are continuous. It
                never has a time.
        """

    def result(self) -> dict[str, Any]:
        """Give its entries in the track's result: numbers, texts, or lists of them."""
        return {}

    @property
    def reversals(self) -> int | None:
        """The number of times that it has changed direction; None if it does not count them.

        A design reads this before `begin` is called, to learn whether the rule counts reversals.
        """
        return None

    def estimate(self) -> float | None:
        """Give the level that it has measured without a model, if any."""
        return None

    def aim(self, chances: Array) -> float | None:
        """Give the true value of what `estimate` measures, for a simulated observer.

        Args:
            chances: The observer's probability of each response, of shape (outcomes, candidates).

        Returns:
            The level, or None if there is none.
        """
        return None

    def thresholds(self, contexts: Columns) -> tuple[Array, Array, Array]:
        """Give the threshold that it has mapped, and the ends of its 95% band.

        Args:
            contexts: The other dimensions' values at each place, each of shape (places,).

        Returns:
            The estimate, the lower end and the upper end, each of shape (places,).
        """
        raise DesignError("this track's rule maps no thresholds; use rule: surface")

    def band(self) -> tuple[Array, Array]:
        """Give the ends of the 95% band of `thresholds`, at places that cover the grid evenly."""
        raise DesignError("this track's rule maps no thresholds; use rule: surface")

    @property
    def maps_thresholds(self) -> bool:
        """Whether it gives `thresholds`."""
        return type(self).thresholds is not Rule.thresholds

    def information_gain(self, state: TrackState) -> Array:
        """Give each candidate's expected information in nats, of shape (candidates,).

        By default it is about which model is true, or about the targets if there is only one.
        """
        if len(state.posterior.models) > 1:
            return state.posterior.information(about_model=True, targets=())
        return state.posterior.information(about_model=False, targets=state.targets)

    def memory_bytes(self, table: PredictionTable) -> int:
        """Estimate the size of those parts of a model's table that it needs."""
        return 0

    @classmethod
    def suited_to(cls, candidates: Candidates, models: Sequence[Model]) -> Self:
        """Make the rule with keys that an experimenter might pick for this design."""
        return cls()
