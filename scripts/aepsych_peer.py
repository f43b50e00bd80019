"""Runs AEPsych on one simulated observer, for scripts/benchmark_surface.py to compare with.

AEPsych is not among psilab's dependencies, and its licence allows only non-commercial use. The
variable PSILAB_AEPSYCH names a Python that has it, and `aepsych_run` runs this file there. The
settings are those of Letham et al. (2022), which do better than its defaults.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
from scipy.special import ndtr, ndtri
from surface_observers import LEVEL, brier, observer

PYTHON = os.environ.get("PSILAB_AEPSYCH")
TRIALS = 150
SOBOL_TRIALS = 10


def aepsych_run(population, number):
    """Give the Brier score after every 50 trials, and the CPU seconds of an adaptive trial."""
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [PYTHON, "-W", "ignore", __file__, population, str(number)]
    return json.loads(subprocess.check_output(command, env=env).splitlines()[-1])


def strategy(dimensions, seed):
    import torch
    from aepsych.acquisition import GlobalMI
    from aepsych.config import Config
    from aepsych.factory import default_mean_covar_factory
    from aepsych.generators import OptimizeAcqfGenerator, SobolGenerator
    from aepsych.models import GPClassificationModel
    from aepsych.strategy import SequentialStrategy, Strategy

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    priors = {
        "lb": str([0] * dimensions),
        "ub": str([1] * dimensions),
        "lengthscale_prior": "gamma",
        "outputscale_prior": "gamma",
        "fixed_kernel_amplitude": "False",
    }
    config = Config()
    config.read_dict({"default_mean_covar_factory": priors})
    mean, covariance = default_mean_covar_factory(config)
    bounds = {"lb": torch.zeros(dimensions), "ub": torch.ones(dimensions)}
    common = bounds | {"outcome_types": ["binary"], "min_total_outcome_occurrences": 0}
    first = Strategy(SobolGenerator(**bounds, seed=seed), min_asks=SOBOL_TRIALS, **common)
    chooser = OptimizeAcqfGenerator(
        **bounds, acqf=GlobalMI, acqf_kwargs=bounds | {"target": LEVEL}, restarts=2, samps=100
    )
    model = GPClassificationModel(dimensions, mean_module=mean, covar_module=covariance)
    rest = Strategy(chooser, model=model, min_asks=TRIALS, refit_every=10, **common)
    return SequentialStrategy([first, rest])


def run(population, number):
    import torch

    subject = observer(population, number)
    tests = subject.test_stimuli()
    method = strategy(subject.dimensions, number)
    rng = np.random.default_rng(number)
    scores = {}
    seconds = []
    for trial in range(1, TRIALS + 1):
        start = time.process_time()
        stimulus = method.gen()
        success = rng.random() < subject.chance(stimulus.numpy())[0]
        method.add_data(stimulus, torch.tensor([float(success)]))
        seconds.append(time.process_time() - start)
        if trial % 50 == 0:  # this refits the model, and is not timed
            parts = [method.predict(part) for part in torch.tensor(tests).split(512)]
            mean, variance = (torch.cat(each).detach().numpy() for each in zip(*parts, strict=True))
            below = ndtr((ndtri(LEVEL) - mean) / np.sqrt(variance))
            scores[trial] = brier(below, subject.chance(tests) < LEVEL)
    return {"brier": scores, "seconds": float(np.mean(seconds[SOBOL_TRIALS:]))}


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], int(sys.argv[2]))))
