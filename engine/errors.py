"""What the engine refuses."""


class DesignError(ValueError):
    """A grid, prior, model or trial that cannot be used. The message is meant for the user."""


class ImpossibleResponseError(DesignError):
    """Every model gives the response a probability of zero."""


class TrackKeyError(DesignError):
    """A problem with one of a track's keys, so that a config's error can name its line.

    Args:
        key: The key, with a dot between levels: `start`, `stop.reversals`.
        problem: What is wrong, and the remedy.
    """

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"
