"""A track's mathematics in float64 logarithms on whole tables, with no kernel or shortcut."""

import numpy as np
from scipy.special import logsumexp, softmax


def information(weights, predictions):
    """Give each stimulus's information about the hypotheses, in a form that survives a huge lead.

    The weights are (hypotheses,), and the predictions (hypotheses, outcomes, stimuli).
    """
    predictions = np.maximum(predictions, 1e-300)
    reference = predictions[weights.argmax()]
    difference = predictions - reference
    shift = np.tensordot(weights, difference, 1)
    difference -= shift
    log_ratio = np.log1p(np.maximum(difference / (reference + shift), 1e-16 - 1))
    return np.tensordot(weights, predictions * log_ratio - difference, 1).sum(axis=0)


class Oracle:
    """Follows a track whose models are on grids, and whose rule maximises information."""

    def __init__(self, design):
        self.design = design
        self.grids = list(design.grids.values())
        self.tables = [g.model.table(design.candidates.columns, g.points) for g in self.grids]
        self.logs = [grid.log_prior.copy() for grid in self.grids]

    def tell(self, stimulus, response):
        columns = {name: np.array([value]) for name, value in stimulus.items()}
        for grid, logs in zip(self.grids, self.logs, strict=True):
            with np.errstate(divide="ignore"):
                logs += np.log(grid.model.table(columns, grid.points)[response, 0])

    @property
    def log_evidence(self):
        return np.array([logsumexp(logs) for logs in self.logs])

    def gains(self):
        rule = self.design.rule
        targets = self.design.targets or self.design.free_parameters
        models = softmax(self.log_evidence + self.design.log_model_priors)
        weights = [softmax(logs) for logs in self.logs]
        gains = 0
        if rule.about_model:
            pairs = zip(self.tables, weights, strict=True)
            gains += information(models, np.array([np.tensordot(t, w, w.ndim) for t, w in pairs]))
        if not rule.about_parameters:
            return gains
        for grid, table, weight, share in zip(
            self.grids, self.tables, weights, models, strict=True
        ):
            nuisance = [axis for axis, name in enumerate(grid.points) if name not in targets]
            mass = weight.sum(axis=tuple(nuisance)).ravel()
            joint = (table * weight).sum(axis=tuple(axis + 2 for axis in nuisance))
            given = joint.reshape(*table.shape[:2], -1)[..., mass > 0] / mass[mass > 0]
            gains += share * information(mass[mass > 0], given.transpose(2, 0, 1))
        return gains

    def good_rows(self):
        """List the candidates whose gain is within 0.1% of the best."""
        gains = self.gains()
        return np.flatnonzero(gains >= 0.999 * gains.max())
