"""Times the engine, the frames and the fits. See docs/reference/benchmarks.md.

python scripts/benchmark.py [NAME ...]

Each figure is a ratio to a baseline in the same run, and each benchmark has a process of its own.
Run it on an idle machine, with the project's Python. For `curve`, the variable PSILAB_PSIGNIFIT
names a Python that has psignifit.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import optimize
from scipy.special import ndtr, softmax, xlogy
from threadpoolctl import threadpool_limits

from engine import Observations, Track
from engine.inference.fitting import fit
from engine.inference.proportions import lead
from engine.models.formulas import Formula, model_function
from engine.opl.observers import OplObserver
from engine.opl.simulation import learning_curve
from experiments import load_study
from experiments.config.serialised import SerialisedDesigns
from experiments.files import SHIPPED
from experiments.simulation.job import Job
from experiments.simulation.methods import MethodChoice
from experiments.simulation.population import SimulatedPopulation
from experiments.tables.trials import TableOptions, read_trials

SPEED = SHIPPED / "speed.yaml"
TRUTH = {"alpha": 0.05, "beta": 0.2, "gamma": 0.4, "lapse": 0.02}
CHECKOUT = Path(__file__).resolve().parents[1]
RNG = np.random.default_rng(0)


def say(what, value):
    print(f"{what:<64}{value}", flush=True)


def timed(call, repeats=1, clock=time.perf_counter):
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return float(np.median(times))


def ratio(what, ours, baseline):
    say(what, f"{baseline / ours:.3g}× ({ours * 1e3:.3g} against {baseline * 1e3:.3g} ms)")


def faster(s1, s2, alpha, beta, gamma, lapse):
    spread = np.sqrt(2 * gamma**2 + beta**2 * (s1**2 + s2**2))
    return lapse + (1 - 2 * lapse) * ndtr((s2 - s1 - alpha) / spread)


def trial_times(design, trials, seeds=3, chance=lambda stimulus: faster(**stimulus, **TRUTH)):
    """CPU time of ask + tell, once the tables are built, as they are before a session begins."""
    times = []
    for seed in range(seeds):
        track = Track(design, seed)
        track.ask()
        for _ in range(trials):
            start = time.thread_time()
            stimulus = track.ask()
            asked = time.thread_time()
            response = int(RNG.random() < chance(stimulus))
            answered = time.thread_time()
            track.tell(stimulus, response)
            times.append(asked - start + time.thread_time() - answered)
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

    return timed(trial, 21, time.thread_time)


def traced_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 2**20:.0f} MB"


COMMAND = "from experiments import cli; cli.main()"


def whole_command(*arguments):
    """Seconds, and the peak memory of all its processes together."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", COMMAND, *map(str, arguments), "--out", folder]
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
    direct, (*simple, generalized) = direct_seconds(design), design.models
    spread = "sqrt(2 * gamma**2 + beta**2 * (s1**2 + s2**2))"
    formula = Formula(f"lapse + (1 - 2 * lapse) * Phi((s2 - s1 - alpha) / {spread})")
    for kind, function in {
        "built-in": generalized.function,
        "user's function": faster,
        "formula": model_function([formula]),
    }.items():
        own = replace(design, models=(*simple, replace(generalized, function=function)))
        ratio(f"Table 1 adaptive, {kind}, mean", trial_times(own, 750, 6).mean(), direct)


def exactness():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.oracle import Oracle

    speed, targets = load_study(SPEED), load_study(SHIPPED / "target_selection.yaml")
    for name, design in {
        "Table 1": speed.design("adaptive"),
        "Table 4": targets.design("adaptive"),
        "Table 2": speed.design("psi_2"),
    }.items():
        worst, furthest = 1.0, 0.0
        for seed, truth in zip(range(6), cycle(design.models), strict=False):
            track, oracle = Track(design, seed), Oracle(design)
            values = truth.at(RNG.random((1, len(truth.free))))
            yes = truth.predict(design.candidates.columns, values)[1]
            for trial in range(design.stop.trials):
                row = track.choose()
                if trial % 10 == 0:
                    gains, found = oracle.gains(), list(track.model_probabilities.values())
                    worst = min(worst, gains[row] / gains.max())
                    furthest = max(furthest, np.abs(softmax(oracle.log_evidence) - found).max())
                response = int(RNG.random() < yes[row])
                for learner in (track, oracle):
                    learner.tell(design.candidates[row], response)
        say(f"{name}, worst gain short of the best by", f"{1 - worst:.0e}")
        say(f"{name}, worst model probability off by", f"{furthest:.0e}")


def continuous(trials=100):
    """The direct method works out every point's density at 180 responses to every stimulus."""
    sys.path.append(str(CHECKOUT / "tests"))
    from support.continuous import STUDIES, brute_force, design_of, observer

    for name, study in STUDIES.items():
        for rule in ("adaptive", "psi", "psi-marginal", "joint"):
            design = design_of(*study, rule)
            times, worst = [], 0.0
            for seed in range(2):
                track, answer = Track(design, seed), observer(design, np.random.default_rng(seed))
                track.choose()
                gc.collect()  # or the libraries' imports are swept up during a trial
                for trial in range(1, trials + 1):
                    start = time.thread_time()
                    row = track.choose()
                    asked = time.thread_time()
                    if trial in (3, 20, trials):
                        if name == "large":  # brute force would take minutes for each choice
                            gains = track.information_gain()
                        else:
                            gains = brute_force(track, 1000 if name == "speed" else 180, 1e-6)
                        worst = max(worst, 1 - gains[row] / gains.max())
                    response = answer(row)
                    answered = time.thread_time()
                    track.tell(design.candidates[row], response)
                    times.append(asked - start + time.thread_time() - answered)
            # Its time is the same for each stimulus, so one is timed.
            one = design_of({k: v[-1:] for k, v in study[0].items()}, *study[1:], rule)
            direct = timed(partial(brute_force, Track(one), 180, 0), clock=time.thread_time)
            direct *= len(design.candidates)
            say(
                f"{name}, {rule}",
                f"{np.mean(times) * 1e3:.2g} ms, "
                f"99% within {np.quantile(times, 0.99) * 1e3:.2g}, "
                f"{direct / np.mean(times):.0f}× the direct method, at worst {worst:.2%} short",
            )


def dial(observers=300, trials=200):
    """The jobs of `psilab simulate configs/direction.yaml`, with the evidence of every trial."""
    study = load_study(SHIPPED / "direction.yaml")
    values = SimulatedPopulation(study).from_priors(range(observers))
    designs = SerialisedDesigns.of(study.designs)
    leads = {}  # the true model's log Bayes factor, of shape (observers, true models, trials)
    for method in ("adaptive", "random"):
        choice = MethodChoice.named(study.config, method, {})
        by_model = []
        for index, model in enumerate(study.config.models):
            job = Job(designs, choice, model, values, range(observers), trials, seed=0)
            table = replace(job, evidence_at=tuple(range(1, trials + 1))).work()
            by_model.append(lead(table.log_evidence, index))
        leads[method] = np.stack(by_model, axis=1)
    resamples = [np.arange(observers), *RNG.integers(observers, size=(300, observers))]
    for bayes_factor, share in product((3, 10), (0.5, 0.8)):
        needed = np.empty((2, len(resamples)))
        for place, of_method in enumerate(leads.values()):
            passed = (of_method > np.log(bayes_factor)).mean(axis=1)
            rates = np.array([passed[rows].mean(axis=0) for rows in resamples])
            reached = rates >= share
            needed[place] = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.nan)
        adaptive, random, times = (
            f"{row[0]:.3g} ± {row[1:].std():.2g}" for row in (*needed, needed[1] / needed[0])
        )
        say(
            f"Trials until {share:.0%} have a Bayes factor above {bayes_factor}",
            f"adaptive {adaptive}, random {random}: {times} times as many",
        )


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
    theirs = timed(
        lambda: peer.update(stim=peer.next_stim, outcome={"response": "yes"}), 9, time.thread_time
    )
    times = trial_times(replace(design, rule="psi", targets=()), 150, seeds=12)
    ratio("Table 2 psi against questplus, mean", times.mean(), theirs)
    yes = lapse + (1 - 2 * lapse) * ndtr((x[:, None, None] - mu[:, None]) / sigma)[..., None]
    tensor, weights = np.array([1 - yes, yes]), np.full(yes.shape[1:], 1 / yes[0].size)

    def full_tensor():
        joint = (tensor * weights).sum(axis=-1)
        row = -xlogy(joint, joint / joint.sum(axis=(2, 3), keepdims=True)).sum(axis=(0, 2, 3))
        updated = weights * tensor[1, row.argmin()]
        return updated / updated.sum()

    ours, full = trial_times(design, 150, 12).mean(), timed(full_tensor, 21, time.thread_time)
    ratio("Table 2 psi-marginal against the full tensor, mean", ours, full)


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
        f"{np.median(times) / interval:.3f}",
    )
    say("7 parameters, slowest share of the interval", f"{times.max() / interval:.2f}")
    say("7 parameters, whole process", f"{psutil.Process().memory_info().rss / 2**20:.0f} MB")


def fits():
    design = load_study(SPEED).designs.overall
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

    ratio("three fits", timed(ours, 5), timed(lambda: list(map(plain, design.models))))
    say("least log likelihood over SciPy's", f"{np.subtract(*found.values()).min():+.1e}")


def reading():
    table = pd.DataFrame(RNG.random((200_000, 10)).round(4)).add_prefix("other")
    table = table.assign(x=RNG.choice(np.geomspace(0.01, 1, 12), len(table)), response=1)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "t.csv"), index=False)
        ours = timed(lambda: read_trials([path], TableOptions({"x": []})), 3)
        bare = timed(lambda: pd.read_csv(path), 3)
    say("200,000 rows of 12 columns, over pandas.read_csv", f"{ours / bare:.1f}× ({ours:.2f} s)")


def write_distinct_rows(path, count):
    s1, s2 = RNG.uniform(0.5, 9, (2, count))
    table = np.column_stack([s1, s2, RNG.random(count) < faster(s1, s2, **TRUTH)])
    np.savetxt(path, table, "%.7g", ",", header="s1,s2,response", comments="")


def tables():
    with tempfile.TemporaryDirectory() as folder:
        write_distinct_rows(path := Path(folder, "t.csv"), 1_000_000)
        seconds, memory = whole_command("fit", SPEED, path)
    say("psilab fit, a million rows, all distinct", f"{seconds:.0f} s, {memory}")


def curve():
    """Both fit the same counts, with overdispersion and with ranges from the levels."""
    import psignifit_peer
    from observers import counts, draw_observer, fit_without_config

    if not psignifit_peer.PYTHON:
        say("one curve", "skipped: set PSILAB_PSIGNIFIT")
        return
    curves = [counts(RNG, draw_observer(RNG), 40) for _ in range(21)]
    theirs = np.median([each["seconds"] for each in psignifit_peer.psignifit_fits(curves)])
    each = cycle(curves)

    def estimates():
        return fit_without_config(next(each)).estimates

    def findings():
        results = fit_without_config(next(each))
        return results.estimates, results.findings

    for name, call in (("estimates", estimates), ("estimates and findings", findings)):
        ours = timed(call, len(curves), time.process_time)
        ratio(f"one curve's {name}, against psignifit", ours, theirs)


def opl():
    condition = load_study(SHIPPED / "opl.yaml").config.condition(20, 0.826)
    draw = timed(lambda: RNG.normal(0, 0.826, 4000 * 4 * condition.samples), 7)
    ours = timed(lambda: learning_curve(OplObserver(), condition, 1000), 7)
    say("OPL point of 4,000 trials over NumPy's draw", f"{ours / draw:.2f}")
    for blocks in (10_000, 100_000):
        memory = traced_megabytes(lambda: learning_curve(OplObserver(), condition, blocks))  # noqa: B023
        say(f"OPL, {blocks:,} blocks, memory allocated", memory)


def frames():
    from experiments.monitors.monitor import study_monitor
    from experiments.presentation.appearance import Appearance
    from experiments.presentation.frames import prepare
    from experiments.trials import Phase, Plan
    from experiments.trials.track_schedule import schedule_for
    from stimuli.apparatus import Apparatus
    from stimuli.devices import Bench, ButtonBox, Gaze, Photodiode, Triggers
    from stimuli.display.timing import Refresh
    from stimuli.library import RandomDots
    from stimuli.windowing import open_window, virtual_desktop

    if "DISPLAY" not in os.environ:  # Xlib would end this process when its server goes
        with virtual_desktop() as display:
            command = [sys.executable, __file__, "frames"]
            # Mesa then leaves out the rendering, which a graphics card would do.
            env = os.environ | {"DISPLAY": display, "GALLIUM_NOOP": "1"}
            subprocess.run(command, env=env, check=True)
        return
    shown = {}
    for task, name in (("speed", "algorithm"), ("opl", "dots20")):
        study = load_study(SHIPPED / f"{task}.yaml")
        plan = Plan(study, name, settings=study.task.settings(name, None))
        shown[task] = schedule_for(plan).screenshot_trials()[0].phases[0].show
    shown["1,000 dots"] = [
        RandomDots(size_deg=15, count=1000, speed_deg_s=5, coherence=0.5, lifetime_s=0.2)
    ]
    window, monitor = open_window(0), study_monitor("example", SHIPPED, None)
    appearance = Appearance(
        study.config, SHIPPED, monitor.geometry(window.size_px), monitor.curve()
    )
    window.prepare(appearance.screen, appearance.curve)
    apparatus = Apparatus(window, Refresh(60, synchronised=True))

    swap = window.window.flip

    def measure(case):
        for name, stimuli in shown.items():
            (phase,), _ = prepare([Phase(20, stimuli)], appearance, appearance.canvas(60), 60, 0)
            times = []
            window.window.flip = lambda **_: None  # PsychoPy's swap is timed apart
            for frame in range(1200):  # those after 300 are worked out as they are shown
                start = time.thread_time()
                flipped = apparatus.flip(phase.next_scene(), marker=frame % 30 == 0)
                apparatus.presses(-np.inf)
                drawn = time.thread_time()
                swap(clearBuffer=False)
                times.append([drawn - start, time.thread_time() - drawn])
                window.sleep(flipped + (frame // 150 % 2) / 60)
            own, swapping = 1e3 * np.median(np.reshape(times, (4, 2, 150, 2))[1:], axis=(0, 2)).T
            say(
                f"{name}, {case}",
                f"{own[0]:.2f} ms a frame, and {own[1]:.2f} with sleeps between; "
                f"the swap, {swapping[0]:.2f} and {swapping[1]:.2f}",
            )

    measure("no device")
    ports = (os.ttyname(os.openpty()[1]) for _ in range(3))
    devices = {
        "triggers": Triggers(port=next(ports)),
        "photodiode": Photodiode(port=next(ports)),
        "buttons": ButtonBox(port=next(ports), keys={"1": "left"}),
        "gaze": Gaze(tracker="mouse"),
    }
    with closing(apparatus):
        bench = Bench(window.now, appearance.screen, appearance.curve, window.window)
        apparatus.connect(devices, bench)
        measure("all four devices")
        assert not apparatus.failed, apparatus.failed
    os._exit(0)  # with no rendering, Mesa now and then crashes in its own exit handler


def patterns():
    """Psilab's frame against PsychoPy's own classes, and the frames of scales and adjustments."""
    from stimuli.windowing import virtual_desktop

    with virtual_desktop(1920, 1080) as display:
        command = [sys.executable, Path(__file__).with_name("benchmark_frames.py")]
        subprocess.run(
            command, env=os.environ | {"DISPLAY": display, "GALLIUM_NOOP": "1"}, check=True
        )


def rendering():
    """Software OpenGL stands in for a graphics card, so its CPU time counts the card's work."""
    from unittest.mock import patch

    from stimuli.display.scene import Aperture, Dots, Scene, Wave
    from stimuli.geometry import Screen
    from stimuli.luminance import LuminanceCurve
    from stimuli.windowing import open_window, virtual_desktop

    if "DISPLAY" not in os.environ:
        with virtual_desktop(3840, 2160) as display:
            command = [sys.executable, __file__, "rendering"]
            subprocess.run(command, env=os.environ | {"DISPLAY": display}, check=True)
        return
    window = open_window(0)
    from pyglet import gl

    from stimuli.display import compositor

    screen = Screen(window.size_px, (60, 34), 57)
    curve = LuminanceCurve.nominal()
    blank = Scene(curve.white / 2)
    places = np.random.default_rng(0).uniform(-7.5, 7.5, (1000, 2))
    scenes = {
        "two 3° Gabors and a fixation dot": blank.plus(
            Wave(Aperture(-6, 0, 3), 1.5, 0, 0.5, 0),
            Wave(Aperture(6, 0, 3), 1.5, 0, 0.5, 0),
            Dots.at(screen, [0, 0], 0.2, curve.black, opaque=True),
        ),
        "1,000 dots in 15°": blank.plus(Dots.at(screen, places, 0.1, curve.white)),
        "a grating over the screen": blank.plus(Wave(Aperture(0, 0, 70, "square"), 1, 0, 0.5, 0)),
    }
    # A compositor keeps its regions from frame to frame, so the baseline needs one of its own.
    ours, baseline = (compositor.Compositor(screen, curve) for _ in range(2))
    everywhere = [compositor.whole_screen(screen)]

    def seconds(drawer, scene):
        drawer.draw(scene)  # the frame before this one decides what is cleared
        gl.glFinish()
        start = time.process_time()
        drawer.draw(scene)
        gl.glFinish()
        return time.process_time() - start

    for name, scene in scenes.items():
        times = []
        for _ in range(9):
            covered = seconds(ours, scene)
            with patch.object(compositor, "regions_to_correct", lambda _: everywhere):
                times.append([covered, seconds(baseline, scene)])
        covered, whole = 1e3 * np.median(times, axis=0)
        say(name, f"{covered:.0f} ms, against {whole:.0f} for every pixel: {whole / covered:.1f}×")


def simulation():
    from experiments.simulation.recovery import simulate_recovery
    from experiments.simulation.workers import SimulationOptions

    def cpu_seconds():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(member.cpu_times()[:2]) for member in family)

    for name, table in (("speed", 1), ("target_selection", 4)):
        study = load_study(SHIPPED / f"{name}.yaml")
        count = 100 * study.config.tracks["adaptive"].stop.trials * len(study.config.models)
        with tempfile.TemporaryDirectory() as folder:
            warm_up = SimulationOptions(200, 2, cores=2)
            simulate_recovery(study, warm_up, Path(folder), ["adaptive"])
            start, used = time.perf_counter(), cpu_seconds()
            simulate_recovery(study, SimulationOptions(100, cores=2), Path(folder), ["adaptive"])
            wall, used = time.perf_counter() - start, cpu_seconds() - used
        direct = direct_seconds(study.design("adaptive"))
        ratio(f"Table {table}, a simulated trial on two cores", wall / count, direct)
        ratio("the same by half its CPU time, for a busy machine", used / 2 / count, direct)


BENCHMARKS = [
    adaptive,
    exactness,
    psi,
    particles,
    continuous,
    dial,
    frames,
    patterns,
    rendering,
    simulation,
    opl,
    fits,
    curve,
    reading,
    tables,
]

if __name__ == "__main__":
    named = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if len(sys.argv) == 2:
        threadpool_limits(1)  # as in a session
        named[sys.argv[1]]()
    else:
        for name in sys.argv[1:] or named:
            subprocess.run([sys.executable, __file__, name], check=True)
