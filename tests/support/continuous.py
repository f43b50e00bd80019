"""Studies with a continuous answer, and their information by brute force in plain float64."""

import numpy as np
from scipy import special

from engine import Candidates, Design, Model, Parameter
from engine.models.bins import with_likelihoods
from engine.models.formulas import Formula, model_function


def linear(name, low, high, steps):
    return Parameter(name, np.linspace(low, high, steps))


def ratios(name, low, high, steps):
    return Parameter(name, np.geomspace(low, high, steps), logarithmic=True)


KAPPA = ratios("kappa", 2, 400, 25)
GUESS = linear("guess", 0, 0.4, 9)
TARGETS = np.arange(0, 360, 10.0)
# Each has its stimuli, its parameters, its models, and the targets of psi-marginal.
STUDIES = {
    "direction": (
        {"coherence": [0.1, 0.2, 0.4, 0.8]},
        [KAPPA, GUESS],
        [
            "von_mises(0, kappa * coherence, guess)",
            "von_mises(0, kappa / 2, min(1, guess / coherence))",
        ],
        ("kappa",),
    ),
    "oblique": (
        {"target": TARGETS},
        [linear("bias", -15, 15, 21), KAPPA, GUESS],
        [
            "von_mises(target + bias, kappa, guess)",
            "von_mises(target + bias * sin(target * pi / 90), kappa, guess)",
        ],
        ("bias",),
    ),
    "speed": (
        {"speed": np.geomspace(1, 30, 20)},
        [linear("gain", 0.6, 1.4, 21), ratios("weber", 0.03, 0.5, 15), ratios("floor", 0.03, 1, 9)],
        ["gaussian(gain * speed, weber * speed)", "gaussian(gain * speed, weber * speed + floor)"],
        ("weber",),
    ),
    "large": (
        {"target": TARGETS, "coherence": np.geomspace(0.1, 1, 5)},
        [
            linear("bias", -10, 10, 15),
            linear("pull", -10, 10, 15),
            ratios("kappa", 4, 400, 15),
            GUESS,
        ],
        [
            "von_mises(target + bias + pull * sin(target * pi / 180), kappa * coherence, guess)",
            "von_mises(target + bias + pull * (1 - coherence), kappa * coherence, guess)",
        ],
        ("pull",),
    ),
}


def design_of(stimuli, parameters, functions, targets=(), rule="adaptive", **keys):
    """The psi rules have only the last model."""
    candidates = Candidates({name: np.array(levels) for name, levels in stimuli.items()})
    functions = [model_function([Formula(f)]) if isinstance(f, str) else f for f in functions]
    models = [Model.bind(f"m{n}", f, stimuli, parameters) for n, f in enumerate(functions)]
    models = with_likelihoods(models[-1:] if str(rule).startswith("psi") else models, candidates)
    return Design(candidates, models, rule, targets if rule == "psi-marginal" else (), **keys)


def observer(design, rng):
    """Give a function that answers as a random observer of a random model does."""
    truth = design.models[rng.integers(len(design.models))]
    values = truth.at(rng.random((1, len(truth.free))))
    distributions = truth.distribution(design.candidates.columns, values).T
    return lambda row: truth.likelihood.draw(distributions[row], rng)


def brute_force(track, nodes=720, least=1e-9):
    """Give each candidate's mutual information, from every point's density at even nodes.

    The lightest points, which together weigh less than `least`, are left out.
    """
    design = track.design
    rule = design.rule
    chances = np.array(list(track.model_probabilities.values()))
    posteriors = []
    for posterior in track.posteriors.values():
        weights = posterior.weights.ravel()
        order = weights.argsort()
        kept = order[(weights[order].cumsum() > least) | (np.arange(len(order)) >= len(order) - 50)]
        shape = posterior.weights.shape
        points = {k: np.broadcast_to(v, shape).ravel()[kept] for k, v in posterior.points.items()}
        known = [points[name] for name in design.targets or points if name in points]
        groups = np.unique(np.transpose(known), axis=0, return_inverse=True)[1].ravel()
        posteriors.append((posterior.model, points, weights[kept] / weights[kept].sum(), groups))
    gains = np.zeros(len(design.candidates))
    for row, shown in enumerate(design.candidates.shown):
        stimulus = {name: np.array(value) for name, value in shown.items()}
        densities = [m[0].likelihood.density(m[0].distribution(stimulus, m[1])) for m in posteriors]
        low = min(np.min(density.span()[0]) for density in densities)
        high = max(np.max(density.span()[1]) for density in densities)
        step = (high - low) / nodes
        responses = low + step * (np.arange(nodes)[:, None] + 0.5)
        predictions = []
        for chance, density, (*_, weights, groups) in zip(
            chances, densities, posteriors, strict=True
        ):
            joint = np.exp(density.log_density(responses)) * (step * weights)
            predictions.append(joint.sum(axis=1))
            if rule.about_parameters:
                order = groups.argsort()
                starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
                joint = np.add.reduceat(joint[:, order], starts, axis=1)
                apart = np.outer(predictions[-1], np.bincount(groups, weights))
                gains[row] += chance * special.kl_div(joint, apart + 1e-300).sum()
        if rule.about_model:
            mean = chances @ predictions
            gains[row] += chances @ special.kl_div(predictions, mean + 1e-300).sum(axis=1)
    return gains
