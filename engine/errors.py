"""What the engine refuses."""


class DesignError(ValueError):
    """A grid, prior, model or trial that cannot be used. The message is meant for the user."""


class ImpossibleResponseError(DesignError):
    """Every model gives the response a probability of zero."""
