"""Times each feature through each interface that users call. See docs/reference/benchmarks.md.

python scripts/benchmark_interfaces.py [NAME ...]

A NAME picks the cases whose names begin with it. Each case runs in a new process, on a small input
and on one ten times as large. Times are CPU times, with those of any workers. PSILAB_BASELINE names
a checkout of commit e024306, which then runs every command that it has, on the same inputs.
Every table here is simulated. It needs Linux or macOS.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

CHECKOUT = Path(__file__).resolve().parents[1]
BASELINE = Path(named).resolve() if (named := os.environ.get("PSILAB_BASELINE")) else None
SCRATCH = tempfile.TemporaryDirectory()
COMMAND = "from experiments.cli import main; main()"
# What any program for these jobs must load: the yardstick of a case that has no other baseline.
LIBRARIES = "import numpy, scipy.special, pandas"
# A function is timed from the line `start()` on, so that its imports hide no growth.
FUNCTION = """
import time, pandas, psilab
from experiments.loop import TrackLoop
def start():
    global began
    began = time.process_time()
{}
print(time.process_time() - began)
"""
SIT = """
import sys
from experiments.cli import app
for number in range(1, int(sys.argv[2]) + 1):
    observer = f"weibull:threshold={0.08 + 0.002 * number},slope=2,lapse=0.01"
    options = f"--subject {number} --seed {number} --observer {observer} --no-display".split()
    app(["run", "configs/coherence.yaml", "--data", sys.argv[1], *options], standalone_mode=False)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak of the largest process


def cost_of(checkout, code, arguments=(), prepare=None, size=0, timed_inside=False):
    """Run code in a new Python, in a new folder that has the checkout's configs."""
    env = os.environ | {"PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed psilab has its bytecode
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        shutil.copytree(checkout / "configs", Path(folder, "configs"))
        if prepare:
            prepare(Path(folder), size)
        command = [sys.executable, "-c", code, *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=folder, env=env, **streams)
        _, status, used = os.wait4(process.pid, 0)
        process.wait()
        output.seek(0)
        lines = output.read().splitlines()
    if status:
        sys.exit("\n".join([f"Failed in {checkout}: {arguments or code}", *lines[-20:]]))
    seconds = float(lines[-1]) if timed_inside else used.ru_utime + used.ru_stime
    return Cost(seconds, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


# The inputs. Each function writes one of a given size into a folder.


def write_table(path, **columns):
    rows = zip(*(np.asarray(values).astype(str) for values in columns.values()), strict=True)
    path.write_text("".join(f"{','.join(row)}\n" for row in (columns, *rows)))


def edit_config(folder, name, edit):
    path = folder / "configs" / f"{name}.yaml"
    config = yaml.safe_load(path.read_bytes())
    edit(config)
    path.write_text(yaml.safe_dump(config, sort_keys=False))


@cache
def sat(subjects):
    """The records are the baseline's, if there is one, so that both checkouts can read them."""
    data = Path(SCRATCH.name, str(subjects))
    cost_of(BASELINE or CHECKOUT, SIT, [data, subjects])
    return data


def records(folder, subjects):
    shutil.copytree(sat(subjects), folder / "data")


def two_by_two(folder, subjects):
    """Counts at nine contrasts, where a place and a mask each multiply the threshold."""
    rng = np.random.default_rng(0)
    cells = product(range(subjects), [0, 1], [0, 1], np.geomspace(0.005, 0.5, 9).round(5))
    who, far, masked, intensity = np.array(list(cells)).T
    who = who.astype(int)
    threshold = 0.015 * rng.lognormal(0, 0.3, subjects)[who] * 4**far * 2**masked
    write_table(
        folder / "t.csv",
        who=who,
        place=np.where(far, "periphery", "fovea"),
        mask=np.where(masked, "on", "off"),
        intensity=intensity,
        successes=rng.binomial(20, 0.99 - 0.49 * np.exp(-((intensity / threshold) ** 2))),
        total=np.full(len(who), 20),
    )


def distinct_rows(folder, rows):
    """One observer compares two speeds, which are never the same twice."""
    rng = np.random.default_rng(0)
    s1, s2 = rng.uniform(0.5, 9, (2, rows)).round(6)
    spread = np.sqrt(2 * 0.4**2 + 0.2**2 * (s1**2 + s2**2))
    faster = (s2 - s1 - 0.05 > rng.normal(0, spread)) ^ (rng.random(rows) < 0.02)
    write_table(folder / "t.csv", s1=s1, s2=s2, response=faster.astype(int))


def timed_ratings(folder, subjects):
    """Each subject has 400 choices, with a time and a confidence rating, under two cues."""
    rng = np.random.default_rng(0)
    who = np.arange(subjects).repeat(400)
    signal, valid = rng.integers(2, size=(2, len(who)))
    evidence = rng.normal((signal - 0.5) * (1 + 0.5 * valid))
    write_table(
        folder / "t.csv",
        who=who,
        cue=np.where(valid, "valid", "invalid"),
        signal=signal,
        response=(evidence > 0).astype(int),
        correct=((evidence > 0) == signal).astype(int),
        confidence=1 + np.digitize(abs(rng.normal(evidence, 0.5)), [0.5, 1, 1.5]),
        response_time=(0.25 + rng.lognormal(-1.5 - 0.1 * valid, 0.4)).round(4),
    )


def trial_list(folder, rows):
    rng = np.random.default_rng(0)
    cue_x, target_x = (rng.choice([-1, 1], (2, rows)) * rng.uniform(3, 7, (2, rows))).round(3)
    validity = np.where(cue_x * target_x > 0, "valid", "invalid")
    write_table(folder / "configs/cueing.csv", cue_x=cue_x, target_x=target_x, validity=validity)
    edit_config(folder, "cueing", lambda config: config["sessions"]["main"].update(repeats=1))


def readings(folder, count):
    level = np.linspace(0, 255, count).round()
    write_table(folder / "t.csv", level=level, luminance=0.5 + 219.5 * (level / 255) ** 2.2)


def long_tracks(folder, trials):
    """Lengthen `coherence`, and give `psychometric` a session for a lab's own script."""

    def lengthen(config):
        for track in config["tracks"].values():
            track["stop"] = {"trials": trials // 2}
        config.setdefault("sessions", {"main": {"tracks": list(config["tracks"])}})

    for name in ("coherence", "psychometric"):
        edit_config(folder, name, lengthen)


class Case(NamedTuple):
    """One feature through one interface."""

    name: str
    work: str  # a command's arguments, or Python that calls start(); {n} is the input's size
    small: int = 0  # of `unit`; 0 if the input has only one size
    unit: str = ""
    prepare: Callable[[Path, int], None] | None = None
    baseline: str | bool = True  # whether e024306 has this command, or its command for this job


SPEED = "configs/speed.yaml"
COHERENCE = "configs/coherence.yaml"
RECORDS = f"{COHERENCE} --data data"
SIMULATED = f"{RECORDS} --data-set simulated"
OF_RECORDS = f"'{COHERENCE}', data='data', data_set='simulated'"
SIT_ALONE = "--subject 1 --seed 1 --no-display --data data --observer"
TABLE_1 = f"--session algorithm {SIT_ALONE} generalized:alpha=0.05,beta=0.2,gamma=0.4,lapse=0.02"
RUN = f"run {COHERENCE} {SIT_ALONE} weibull:threshold=0.1,slope=2,lapse=0.01"
COUNTS = "--column successes=successes --column total=total"
CROSSED = "--subject who --condition place --condition mask"
TWO_BY_TWO = f"fit configs/psychometric.yaml t.csv {COUNTS} {CROSSED}"
FIT_TWO_BY_TWO = (
    "results = psilab.fit('configs/psychometric.yaml', pandas.read_csv('t.csv'), subject='who', "
    "condition=['place', 'mask'])"
)
MEASURES = "accuracy,response_time,d_prime,meta_d_prime t.csv --subject who --condition cue"
LOOP = """
def sit(subject, most):
    loop = TrackLoop('configs/psychometric.yaml', subject, pilot=True, seed=1)
    for number, trial in zip(range(most), loop):
        loop.addResponse(trial['intensity'] > 0.05 or number % 2, response_time=0.4)
    loop.close()
sit('warm', 2)
"""
OF_SUBJECTS = (6, "subjects", records)
CASES = [
    Case("--help", "--help"),
    Case("init", "init lab"),
    Case("check", f"check {SPEED}"),
    Case("check, a list", "check configs/cueing.yaml", 1000, "rows", trial_list, False),
    Case(
        "calibrate",
        "calibrate booth --readings t.csv --width-cm 53 --distance-cm 57 --refresh-hz 60 "
        "--resolution 1920x1080 --no-verify",
        *(17, "readings", readings),
    ),
    Case("run, Table 1", f"run {SPEED} {TABLE_1}"),
    Case("run", RUN, 200, "trials", long_tracks),
    Case("status", f"status {RECORDS}", *OF_SUBJECTS),
    Case("note", f"note {SIMULATED} --subject 1 tired", *OF_SUBJECTS, False),
    Case("withdraw", f"withdraw {SIMULATED} --subject 1", *OF_SUBJECTS, False),
    Case("rename", f"rename {SIMULATED} 1 one", *OF_SUBJECTS, False),
    Case("merge", f"merge {COHERENCE} data --data merged", *OF_SUBJECTS, False),
    Case("pool", f"pool {SIMULATED}", *OF_SUBJECTS, False),
    Case("analyze", f"analyze {RECORDS}", *OF_SUBJECTS),
    Case("export", f"export {SIMULATED} --out shared", *OF_SUBJECTS, False),
    Case("fit, 2 × 2", TWO_BY_TWO, 8, "subjects", two_by_two),
    Case("fit, distinct rows", f"fit {SPEED} t.csv", 10_000, "rows", distinct_rows),
    Case("fit --json", f"fit {SPEED} t.csv --json", 10_000, "rows", distinct_rows, False),
    Case("fit, four measures", f"fit {MEASURES}", 10, "subjects", timed_ratings, False),
    Case("simulate", f"simulate {SPEED} --trials 150 --observers {{n}}", 10, "observers"),
    Case("simulate, longer", f"simulate {SPEED} --observers 10 --trials {{n}}", 150, "trials"),
    Case(
        "simulate --power",
        "simulate configs/two_interval.yaml --power --observers {n}",
        *(10, "observers", None, False),
    ),
    Case(
        "plan",
        f"plan {COHERENCE} --allow coherence=0.01:1 --write new.yaml --observers {{n}}",
        *(20, "observers", None, False),
    ),
    Case("rehearse", "rehearse configs/adaptation.yaml --subjects {n}", 2, "subjects"),
    Case("psilab.load_study", f"start(); psilab.load_study('{SPEED}')"),
    Case("psilab.load_trials", f"start(); psilab.load_trials({OF_RECORDS})", *OF_SUBJECTS),
    Case(
        "psilab.analyze",
        f"start(); psilab.analyze({OF_RECORDS}).tables",
        *(*OF_SUBJECTS, f"analyze {RECORDS}"),
    ),
    Case(
        "psilab.fit, 2 × 2",
        f"start(); {FIT_TWO_BY_TWO}; results.tables",
        *(8, "subjects", two_by_two, TWO_BY_TWO),
    ),
    Case(
        "psilab.fit, distinct rows",
        f"start(); psilab.fit('{SPEED}', 't.csv').tables",
        *(10_000, "rows", distinct_rows, f"fit {SPEED} t.csv"),
    ),
    Case(
        "Results.plot, .plot_curves",
        f"{FIT_TWO_BY_TWO}; start(); results.plot('threshold'); results.plot_curves()",
        *(8, "subjects", two_by_two),
    ),
    Case(
        "psilab.simulate",
        f"start(); psilab.simulate('{SPEED}', observers={{n}}, trials=150, jobs=1)",
        *(10, "observers"),
    ),
    Case(
        "psilab.replay",
        f"from experiments.cli import app; app({RUN.split()}, standalone_mode=False); import glob; "
        "(record,) = glob.glob('data/*/sourcedata/sub-1/*.sqlite'); "
        f"start(); list(psilab.replay('{COHERENCE}', record))",
        *(200, "trials", long_tracks),
    ),
    Case(
        "Track.ask, .tell",
        "track = psilab.load_study('configs/psychometric.yaml').track('threshold', seed=1)\n"
        "track.ask(); start()\n"
        "for number in range({n}):\n"
        "    shown = track.ask(); track.tell(shown, int(shown['intensity'] > 0.05 or number % 2))",
        *(1000, "trials", lambda folder, trials: long_tracks(folder, 2 * trials)),
    ),
    Case("TrackLoop.addResponse", LOOP + "start(); sit('1', {n})", 500, "trials", long_tracks),
    Case(
        "TrackLoop, going on",
        LOOP + "sit('1', {n} - 1); start(); sit('1', 1)",
        *(500, "trials", long_tracks),
    ),
]


@cache
def measure(checkout, work, prepare, size):
    work = work.replace("{n}", str(size))
    if "start()" in work:
        return cost_of(checkout, FUNCTION.format(work), (), prepare, size, timed_inside=True)
    return cost_of(checkout, COMMAND, shlex.split(work), prepare, size)


def row(case, libraries):
    sizes = [case.small, 10 * case.small] if case.small else [0]
    theirs = case.baseline
    if theirs is True:
        theirs = "start()" not in case.work and case.work
    now = []
    before = []
    for size in sizes:
        now.append(measure(CHECKOUT, case.work, case.prepare, size))
        if BASELINE and theirs:
            before.append(measure(BASELINE, theirs, case.prepare, size))
    return [
        f"`{case.name}`",
        f"{case.small:,} {case.unit}" if case.small else "",
        ", ".join(f"{cost.seconds:.2f}" for cost in now),
        f"{now[1].seconds / now[0].seconds:.1f}×" if case.small else "",
        ", ".join(f"{cost.seconds / libraries:.1f}" for cost in now),
        ", ".join(f"{a.seconds / b.seconds:.2f}" for a, b in zip(now, before, strict=False)),
        f"{now[-1].megabytes:.0f}" + (f" ({before[-1].megabytes:.0f})" if before else ""),
    ]


def main(names):
    for checkout in filter(None, [CHECKOUT, BASELINE]):  # compile the bytecode and the kernel
        cost_of(checkout, COMMAND, ["rehearse", COHERENCE, "--subjects", 1])
    libraries = np.median([cost_of(CHECKOUT, LIBRARIES).seconds for _ in range(5)])
    print(f"`{LIBRARIES}` takes {libraries:.2f} s.\n")
    header = ["Case", "Small", "Seconds", "Growth", "÷ libraries", "÷ e024306", "MB (e024306)"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for case in CASES:
        if case.name.startswith(tuple(names or [""])):
            print(f"| {' | '.join(row(case, libraries))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
