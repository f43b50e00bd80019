"""Every speed target, as a ratio to a baseline in the same run. See docs/benchmarks.md.

python scripts/benchmark.py [NAME ...]

Each benchmark has a process of its own. Run it on an idle machine, with the project's Python.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import optimize
from scipy.special import ndtr, xlogy
from threadpoolctl import threadpool_limits

from engine import Observations, Track
from engine.inference.fitting import fit
from engine.opl.observers import Observer
from engine.opl.simulation import learning_curve
from experiments import load_study
from experiments.files import SHIPPED
from experiments.tables.trials import Reading, read_trials

SPEED = SHIPPED / "speed.yaml"
TRUTH = {"alpha": 0.05, "beta": 0.2, "gamma": 0.4, "lapse": 0.02}
RNG = np.random.default_rng(0)


def say(what, value):
    print(f"{what:<64}{value}", flush=True)


def timed(call, repeats=1):
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def ratio(what, ours, baseline, target):
    say(
        what,
        f"{baseline / ours:.0f}× ({ours * 1e3:.3g} against "
        f"{baseline * 1e3:.3g} ms; target {target}×)",
    )


def faster(s1, s2, alpha, beta, gamma, lapse):
    spread = np.sqrt(2 * gamma**2 + beta**2 * (s1**2 + s2**2))
    return lapse + (1 - 2 * lapse) * ndtr((s2 - s1 - alpha) / spread)


def trial_times(design, trials, seeds=3, chance=lambda stimulus: faster(**stimulus, **TRUTH)):
    """Of ask + tell, once the tables are built, as they are before a session's first trial."""
    times = []
    for seed in range(seeds):
        track = Track(design, seed)
        track.ask()
        for _ in range(trials):
            start = time.perf_counter()
            stimulus = track.ask()
            asked = time.perf_counter()
            response = int(RNG.random() < chance(stimulus))
            answered = time.perf_counter()
            track.tell(stimulus, response)
            times.append(asked - start + time.perf_counter() - answered)
    return np.array(times)


def full_table(design, model):
    grid = design.grids[model.name]
    return model.table(design.candidates.columns, grid.points)[1].reshape(-1, grid.size)


def direct_seconds(design):
    """Each trial contracts the float64 table, and its complement, with the posterior."""
    tables = [full_table(design, model) for model in design.models]
    weights = [np.full(table.shape[1], 1 / table.shape[1] / len(tables)) for table in tables]

    def trial():
        joint = np.array([[t @ w, (1 - t) @ w] for t, w in zip(tables, weights, strict=True)])
        row = -xlogy(joint, joint / joint.sum(axis=0)).sum(axis=(0, 1))
        updated = [w * t[row.argmin()] for t, w in zip(tables, weights, strict=True)]
        return [w / sum(map(np.sum, updated)) for w in updated]

    return timed(trial, 21)


def traced_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 2**20:.0f} MB"


def whole_command(*arguments):
    """Seconds, and the peak memory of all its processes together."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "experiments.cli", *map(str, arguments), "--out", folder]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.Error:
                pass  # one ended while it was being measured
            time.sleep(0.2)
        assert process.returncode == 0
        return time.perf_counter() - start, f"{peak / 2**20:.0f} MB"


def adaptive():
    design = load_study(SPEED).design("adaptive")
    times = trial_times(design, 750)
    say("Table 1 adaptive, whole process", f"{psutil.Process().memory_info().rss / 2**20:.0f} MB")
    direct = direct_seconds(design)
    ratio("Table 1 adaptive, median", np.median(times), direct, 100)
    ratio("Table 1 adaptive, mean", times.mean(), direct, 100)
    weber, constant, generalized = design.models
    own = replace(design, models=(weber, constant, replace(generalized, function=faster)))
    ratio("the same with a user's function, median", np.median(trial_times(own, 750)), direct, 100)


def psi():
    from questplus import QuestPlus

    design = load_study(SPEED).design("psi_2")
    (model,), x = design.models, design.candidates.columns["s2"]
    mu, sigma, lapse = (parameter.values for parameter in model.parameters)
    peer = QuestPlus(
        stim_domain={"intensity": x},
        param_domain={"mean": mu, "sd": sigma, "lapse_rate": lapse},
        outcome_domain={"response": ["yes", "no"]},
        func="norm_cdf_2",
        stim_scale="linear",
    )
    theirs = timed(lambda: peer.update(stim=peer.next_stim, outcome={"response": "yes"}), 9)
    times = trial_times(replace(design, rule="psi", targets=()), 150, seeds=6)
    ratio("Table 2 psi against questplus, median", np.median(times), theirs, 150)
    ratio("Table 2 psi against questplus, mean", times.mean(), theirs, 150)
    yes = lapse + (1 - 2 * lapse) * ndtr((x[:, None, None] - mu[:, None]) / sigma)[..., None]
    tensor, weights = np.array([1 - yes, yes]), np.full(yes.shape[1:], 1 / yes[0].size)

    def full_tensor():
        joint = (tensor * weights).sum(axis=-1)
        row = -xlogy(joint, joint / joint.sum(axis=(2, 3), keepdims=True)).sum(axis=(0, 2, 3))
        updated = weights * tensor[1, row.argmin()]
        return updated / updated.sum()

    ours = np.median(trial_times(design, 150, seeds=6))
    ratio("Table 2 psi-marginal against the full tensor, median", ours, timed(full_tensor, 21), 8)


def particles():
    study = load_study(SHIPPED / "speed_contrast.yaml")
    model = study.designs.model("noise_and_bias")
    values = TRUTH | {"noise_gain": 1, "slowing": 0.3, "c50": 0.1}
    times = trial_times(
        study.design("adaptive"), 400, chance=lambda s: model.function(**s, **values)
    )
    interval = study.config.timing.inter_trial_s
    say(
        "7 parameters, median share of the interval",
        f"{np.median(times) / interval:.3f} (target 0.1)",
    )
    say("7 parameters, slowest share of the interval", f"{times.max() / interval:.2f} (target 1)")
    say("7 parameters, whole process", f"{psutil.Process().memory_info().rss / 2**20:.0f} MB")


def fits():
    design = load_study(SPEED).designs.rivals
    rows = RNG.integers(len(design.candidates), size=2250)
    s1, s2 = (values[rows] for values in design.candidates.columns.values())
    responses = RNG.random(2250) < faster(s1, s2, **TRUTH)
    found = {"ours": [], "plain": []}

    def ours():
        data = Observations.from_trials({"s1": s1, "s2": s2}, responses)
        found["ours"] = [fit(model, data).log_likelihood for model in design.models]

    def plain(model):
        def cost(values):
            yes = model.function(s1, s2, *values)
            return -np.log(np.where(responses, yes, 1 - yes) + 1e-300).sum()

        bounds = np.array([(p.low, p.high) for p in model.parameters])
        runs = (optimize.minimize(cost, RNG.uniform(*bounds.T), bounds=bounds) for _ in range(100))
        found["plain"].append(-min(run.fun for run in runs))

    ratio("three fits", timed(ours, 5), timed(lambda: list(map(plain, design.models))), 10)
    say("least log likelihood over SciPy's", f"{np.subtract(*found.values()).min():+.1e}")


def reading():
    table = pd.DataFrame(RNG.random((200_000, 10)).round(4)).add_prefix("other")
    table = table.assign(x=RNG.choice(np.geomspace(0.01, 1, 12), len(table)), response=1)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "t.csv"), index=False)
        ours = timed(lambda: read_trials([path], Reading({"x": []})), 3)
        bare = timed(lambda: pd.read_csv(path), 3)
    say("200,000 rows of 12 columns, over pandas.read_csv", f"{ours / bare:.1f}× ({ours:.2f} s)")


def tables():
    with tempfile.TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000):
            s1, s2 = RNG.uniform(0.5, 9, (2, count))
            table = np.column_stack([s1, s2, RNG.random(count) < faster(s1, s2, **TRUTH)])
            np.savetxt(
                Path(folder, "t.csv"), table, "%.7g", ",", header="s1,s2,response", comments=""
            )
            seconds, memory = whole_command("fit", SPEED, Path(folder, "t.csv"))
            say(f"psilab fit, {count:,} rows, all distinct", f"{seconds:.0f} s, {memory}")


def opl():
    condition = load_study(SHIPPED / "opl.yaml").config.condition(20, 0.826)
    draw = timed(lambda: RNG.normal(0, 0.826, 4000 * 4 * condition.samples), 7)
    ours = timed(lambda: learning_curve(Observer(), condition, 1000), 7)
    say("OPL point of 4,000 trials over NumPy's draw", f"{ours / draw:.2f} (target 5)")
    for blocks in (10_000, 100_000):
        memory = traced_megabytes(lambda: learning_curve(Observer(), condition, blocks))  # noqa: B023
        say(f"OPL, {blocks:,} blocks, memory allocated", memory)


def frames():
    from experiments.monitors.monitor import study_monitor
    from experiments.running.appearance import Appearance
    from experiments.running.frames import prepare
    from experiments.running.tracks import schedule_for
    from experiments.trials import Phase, Plan
    from stimuli.library import RandomDots
    from stimuli.screens import open_window, virtual_screen

    if "DISPLAY" not in os.environ:  # Xlib would end this process when its server goes
        with virtual_screen() as display:
            command = [sys.executable, __file__, "frames"]
            # Mesa then leaves out the rendering, which a graphics card would do.
            env = os.environ | {"DISPLAY": display, "GALLIUM_NOOP": "1"}
            subprocess.run(command, env=env, check=True)
        return
    shown = {}
    for task, name in (("speed", "algorithm"), ("opl", "dots20")):
        study = load_study(SHIPPED / f"{task}.yaml")
        plan = Plan(study, name, settings=study.task.settings(name, None))
        shown[task] = schedule_for(plan, study.task).pictured()[0].phases[0].show
    shown["1,000 dots"] = [
        RandomDots(size_deg=15, count=1000, speed_deg_s=5, coherence=0.5, lifetime_s=0.2)
    ]
    window, monitor = open_window(0), study_monitor("example", SHIPPED, None)
    appearance = Appearance(
        study.config, SHIPPED, monitor.geometry(window.size_px), monitor.curve()
    )
    window.prepare(appearance.screen, appearance.curve)
    for name, stimuli in shown.items():
        (phase,), _ = prepare([Phase(10, stimuli)], appearance, appearance.canvas(60), 60, 0)
        times = []
        for _ in range(600):  # the later frames are worked out as they are shown
            start = time.thread_time()
            window._compositor.draw(phase.next_scene())
            window.presses(-np.inf)
            times.append(time.thread_time() - start)
            window.window.flip(clearBuffer=False)
        ahead, live = (1e3 * np.median(half) for half in np.split(np.array(times), 2))
        say(f"{name}, CPU time a frame", f"{ahead:.2f} ms, and {live:.2f} after 5 s (target 1)")


def simulation():
    from experiments.simulation.study import Settings, simulate_study

    for name, table, target in (("speed", 1, 500), ("target_selection", 4, 150)):
        study = load_study(SHIPPED / f"{name}.yaml")
        trials = study.config.tracks["adaptive"].stop.trials
        with tempfile.TemporaryDirectory() as folder:
            simulate_study(
                study, Settings(["adaptive"], 2, 2, cores=2), Path(folder)
            )  # starts them
            start = time.perf_counter()
            simulate_study(study, Settings(["adaptive"], 100, cores=2), Path(folder))
            each = (time.perf_counter() - start) / (100 * trials * len(study.config.models))
        ratio(
            f"Table {table}, a simulated adaptive trial",
            each,
            direct_seconds(study.design("adaptive")),
            target,
        )


def scaling():
    usual = None
    for observers, trials in ((50, 150), (500, 150), (50, 1500)):
        seconds, memory = whole_command(
            "simulate", SPEED, "--observers", observers, "--trials", trials
        )
        usual = usual or seconds
        say(
            f"psilab simulate, {observers} observers, {trials} trials",
            f"{seconds / usual:.1f}× ({seconds:.0f} s), {memory}",
        )


BENCHMARKS = [adaptive, psi, particles, fits, reading, tables, opl, frames, simulation, scaling]

if __name__ == "__main__":
    named = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if len(sys.argv) == 2:
        threadpool_limits(1)  # as in a session
        named[sys.argv[1]]()
    else:
        for name in sys.argv[1:] or named:
            subprocess.run([sys.executable, __file__, name], check=True)
