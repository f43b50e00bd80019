"""Measures the goodness-of-fit p on simulated observers. See docs/reference/validation.md.

python scripts/goodness_of_fit_study.py [OBSERVERS]

An observer is a function that gives each outcome's probability at some stimuli.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from engine import Candidates, Design, Model, Observations, Parameter, Track
from engine.arrays import stream, take
from engine.inference.fitting import fit
from engine.inference.goodness_of_fit import goodness_of_fit
from engine.models.functions import normal, weibull
from engine.rules import Staircase
from experiments import load_study
from experiments.files import SHIPPED

LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75])


def shipped(name, rule):
    return replace(load_study(SHIPPED / f"{name}.yaml").designs.overall, rule=rule, targets=())


def coarse(design):
    """Keep the bounds, with fewer grid steps, so that adaptive tracks run quickly."""

    def fewer_steps(p):
        return Parameter(p.name, p.at(np.linspace(0, 1, 9)), p.prior, p.logarithmic)

    models = tuple(
        replace(model, parameters=tuple(fewer_steps(p) if p.free else p for p in model.parameters))
        for model in design.models
    )
    return replace(design, models=models)


def one_curve(function, outcomes, **grids):
    parameters = [Parameter(name, grid) for name, grid in grids.items()]
    model = Model.bind(function.__name__, function, ["x"], parameters, outcomes=outcomes)
    return Design(Candidates({"x": np.linspace(-4, 4, 41)}), (model,), "psi")


def less_same_more(x, mu, sigma, width):
    less = ndtr((mu - width - x) / sigma)
    more = ndtr((x - mu - width) / sigma)
    return 0.01 + 0.97 * np.stack([less, 1 - less - more, more], axis=-1)


def from_prior(model, rng):
    truth = {p.name: p.at(p.quantile(rng.random(1))) for p in model.free}
    return lambda stimuli: model.predict(stimuli, truth)


def detector(rng, guess=0.5, dip=0.0):
    """Draw a Weibull observer, whose accuracy falls by `dip` beyond four times the threshold."""
    threshold, slope = np.exp(rng.uniform(np.log([0.01, 1]), np.log([0.1, 4])))
    lapse = rng.uniform(0, 0.04)

    def observer(stimuli):
        x = stimuli["intensity"]
        right = weibull(x, threshold, slope, lapse, guess)
        right -= dip * ndtr(np.log(x / threshold / 4) / 0.3)
        return np.stack([1 - right, right])

    return observer


def run(design, observer, trials, rng, fixed_rows):
    """Give the stimuli and responses of a track, or of some rows of the candidates in turn."""
    track = Track(design, int(rng.integers(2**31)))
    cumulative = observer(design.candidates.columns).cumsum(axis=0)[:-1]
    rows = np.zeros(trials, int)
    responses = np.zeros(trials, int)
    for trial in range(trials):
        rows[trial] = fixed_rows[trial % len(fixed_rows)] if fixed_rows else track.choose()
        responses[trial] = (rng.random() > cumulative[:, rows[trial]]).sum()
        if not fixed_rows:
            track.tell(design.candidates[rows[trial]], int(responses[trial]))
    return take(design.candidates.columns, rows), responses


def study(observers, label, design, lengths, draw_observer=None, fixed_rows=None):
    """Print the share of p under each level, for each length of run.

    The design's first model is fitted to the observers of `draw_observer`. Without that, each of
    its models in turn is both the truth and the one fitted.
    """
    rng = stream(0, *label.encode())
    p = np.zeros((len(lengths), observers))
    for index in range(observers):
        model = design.models[0 if draw_observer else index % len(design.models)]
        observer = draw_observer(rng) if draw_observer else from_prior(model, rng)
        stimuli, responses = run(design, observer, max(lengths), rng, fixed_rows)
        for place, trials in enumerate(lengths):
            shown = take(stimuli, slice(trials))
            data = Observations.from_trials(shown, responses[:trials], model.outcomes)
            p[place, index] = goodness_of_fit(fit(model, data, 20), data)
    for trials, values in zip(lengths, p, strict=True):
        print(f"{label}, {trials} trials:", (values < LEVELS[:, None]).mean(axis=1), flush=True)


def main(observers):
    forced = shipped("psychometric", "psi")
    speed = coarse(shipped("speed", "adaptive"))
    targets = coarse(shipped("target_selection", "adaptive"))
    mu = np.linspace(-2, 2, 21)
    sigma = np.geomspace(0.3, 3, 11)
    yes_no = one_curve(normal, 2, mu=mu, sigma=sigma, lapse=np.linspace(0, 0.06, 4))
    three = one_curve(less_same_more, 3, mu=mu, sigma=sigma, width=np.linspace(0.2, 1.5, 7))
    three_down = forced.varied(rule=Staircase(down=3, step=[6, 4, 2], initial_rule=True))
    one_down = yes_no.varied(rule=Staircase(down=1, step=[4, 2], start=0))
    marginal = forced.varied(rule="psi-marginal", targets=("threshold",))
    random_speed = speed.varied(rule="random")
    seven = range(12, 43, 5)

    print("Share of p under", LEVELS, "when the model is true")
    true = partial(study, observers)
    true("7 levels, Weibull", forced, (70, 280), detector, seven)
    true("7 levels, yes/no", yes_no, (70, 280), fixed_rows=range(5, 36, 5))
    true("3-down staircase, Weibull", three_down, (40, 100), detector)
    true("1-down staircase, yes/no", one_down, (40, 100))
    true("psi, Weibull", forced, (40, 100, 200))
    true("psi-marginal, Weibull", marginal, (40, 100, 200))
    true("psi, yes/no", yes_no, (40, 100, 200))
    true("psi, three answers", three, (40, 150))
    true("adaptive, speed", speed, (100, 300))
    true("adaptive, target selection", targets, (300,))
    true("random, speed", random_speed, (400,))

    print("When it is wrong")
    wrong = partial(study, observers // 5)
    weber = partial(from_prior, speed.model("weber"))
    wrong("adaptive, constant noise for Weber", speed, (300,), weber)
    wrong("random, constant noise for Weber", random_speed, (400,), weber)
    wrong("7 levels, guess rate of 0.25", forced, (280,), partial(detector, guess=0.25), seven)
    wrong("psi, guess rate of 0.25", forced, (200,), partial(detector, guess=0.25))
    wrong("7 levels, non-monotonic", forced, (280,), partial(detector, dip=0.25), seven)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
