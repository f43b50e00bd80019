"""Fits Weibull functions with python-psignifit, for the studies and the benchmark to compare with.

psignifit is not among psilab's dependencies. The variable PSILAB_PSIGNIFIT names a Python that
has it, and `psignifit_fits` runs this file there.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np

PYTHON = os.environ.get("PSILAB_PSIGNIFIT")
WIDTH_TIMES_SLOPE = np.log(np.log(0.05) / np.log(0.95))  # of a Weibull, over log levels


def psignifit_fits(tables):
    """Fit tables of x, successes and total. Give each one's 95% intervals and CPU seconds."""
    counts = [table[["x", "successes", "total"]].to_numpy().tolist() for table in tables]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [PYTHON, "-W", "ignore", __file__]
    return json.loads(subprocess.check_output(command, input=json.dumps(counts).encode(), env=env))


def fit(counts):
    from psignifit import psignifit

    data = np.array(counts)
    data[:, 0] = np.log(data[:, 0])
    start = time.process_time()
    # psilab's threshold is where the curve has made 63% of its rise.
    result = psignifit(data, sigmoid="weibull", experiment_type="2AFC", thresh_PC=1 - np.exp(-1))
    seconds = time.process_time() - start
    ends = {name: np.array(each["0.95"]) for name, each in result.confidence_intervals.items()}
    return {
        "threshold": np.exp(ends["threshold"]).tolist(),
        "slope": (WIDTH_TIMES_SLOPE / ends["width"][::-1]).tolist(),
        "seconds": seconds,
    }


if __name__ == "__main__":
    print(json.dumps([fit(counts) for counts in json.load(sys.stdin)]))
