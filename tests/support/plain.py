"""Cooke et al.'s equations, written out plainly in float64 with nothing from the engine."""

import numpy as np
from scipy.special import logsumexp, ndtr, xlogy


def speed_table(model, s1, s2, grids):
    """P(probe faster) of shape (stimuli, grid points)."""
    names = ["alpha", "beta", "lapse"]
    if model == "generalized":
        names.append("gamma")
    mesh = np.meshgrid(*(grids[name] for name in names), indexing="ij")
    alpha, beta, lapse, *gamma = (axis.ravel() for axis in mesh)
    s1 = np.reshape(s1, (-1, 1))
    s2 = np.reshape(s2, (-1, 1))

    def variance(speed):
        if model == "constant":
            return (5 * beta) ** 2 + 0 * speed
        return (beta * speed) ** 2 + (gamma[0] ** 2 if gamma else 0)

    return lapse + (1 - 2 * lapse) * ndtr((s2 - s1 - alpha) / np.sqrt(variance(s1) + variance(s2)))


def entropy(probabilities, axis=0):
    return -xlogy(probabilities, probabilities).sum(axis=axis)


class PlainComparison:
    """Steps 1 to 8, with uniform priors."""

    def __init__(self, s1, s2, grids, models=("constant", "weber", "generalized")):
        self.grids = grids
        self.models = models
        self.tables = [speed_table(model, s1, s2, grids) for model in models]
        self.logs = [np.full(table.shape[1], -np.log(table.shape[1])) for table in self.tables]

    def tell(self, s1, s2, response):
        for model, logs in zip(self.models, self.logs, strict=True):
            faster = speed_table(model, s1, s2, self.grids)[0]
            with np.errstate(divide="ignore"):
                logs += np.log(faster if response else 1 - faster)

    def probabilities(self):
        evidence = np.array([logsumexp(logs) for logs in self.logs])
        return np.exp(evidence - logsumexp(evidence))

    def gains(self):
        prior = self.probabilities()
        pairs = zip(self.tables, self.logs, strict=True)
        faster = np.array([table @ np.exp(logs - logsumexp(logs)) for table, logs in pairs])
        expected = 0
        for likelihood in (faster, np.clip(1 - faster, 0, 1)):
            joint = prior[:, None] * likelihood
            expected += joint.sum(axis=0) * entropy(joint / joint.sum(axis=0))
        return entropy(prior) - expected


def marginal_gains(table, weights, nuisance):
    """Psi-marginal on the full tensor. table: (outcomes, stimuli, *grid); weights: grid."""
    expected = 0
    for likelihood in table:
        joint = (likelihood * weights).sum(axis=tuple(axis + 1 for axis in nuisance))
        joint = joint.reshape(len(joint), -1)
        chance = joint.sum(axis=1)
        expected += chance * entropy(joint / chance[:, None], axis=1)
    return entropy(weights.sum(axis=tuple(nuisance)).ravel()) - expected
