"""The command that tries a design on simulated observers."""

from typing import Annotated

from typer import Option

from experiments.cli.options import (
    RESULTS,
    Config,
    Json,
    Out,
    Posterior,
    Seed,
    print_json,
    publish,
)
from experiments.config.fields import MAX_TRIALS
from experiments.config.observers import ObserverChoice
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.simulation.report import simulation_report
from experiments.simulation.study import MAX_OBSERVERS, Settings, simulate_study
from experiments.tasks.opl.config import MAX_DOTS, OplConfig
from experiments.tasks.opl.simulation import OplSettings, simulate_observer


def simulate(
    config: Config,
    observers: Annotated[
        int | None, Option(min=1, max=MAX_OBSERVERS, help="For each true model and method.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, max=MAX_TRIALS, help="By default, as many as the tracks have.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A track, session or rule; by default adaptive and random."),
    ] = None,
    track: Annotated[
        str | None,
        Option(metavar="NAME", help="Simulate this track on its own models, beside any --method."),
    ] = None,
    posterior: Posterior = None,
    jobs: Annotated[int | None, Option(min=1, help="Cores to use; by default all.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    observer: Annotated[
        str | None, Option(metavar="NAME[:k=v]", help="OPL: the model observer; by default ideal.")
    ] = None,
    blocks: Annotated[int | None, Option(min=1, max=10**8, help="OPL: learning blocks.")] = None,
    dots: Annotated[int | None, Option(min=1, max=MAX_DOTS, help="OPL: in a patch.")] = None,
    contrast: Annotated[float | None, Option(min=0, max=1, help="OPL: of speed.")] = None,
    direction_sd: Annotated[float | None, Option(min=0.01, max=10, help="OPL: in rad.")] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Try a design on simulated observers. If it is stopped, the same command goes on.

    Example: psilab simulate configs/speed.yaml --observers 200

    Why not a staircase? psilab simulate configs/opl.yaml --track noise --method staircase
    """
    study = load_study(config, posterior)
    name = f"simulate-{study.config.study}"
    of_tracks = any(
        o is not None for o in (observers, trials, method or None, track, posterior, scheduler)
    )
    opl_options = (blocks, dots, contrast, direction_sd)
    if isinstance(study.config, OplConfig) and not of_tracks:
        folder = out or RESULTS / name
        choice = ObserverChoice.parse(observer or "ideal")
        report, numbers = simulate_observer(study.config, OplSettings(choice, *opl_options, seed))
    else:
        if any(option is not None for option in (observer, *opl_options)):
            raise UserError(
                "--observer, --blocks, --dots, --contrast and --direction-sd are for OPL's "
                "blocks; for tracks, use --observers N, and simulation.observers in the config"
            )
        part = track or ("tracks" if isinstance(study.config, OplConfig) else "")
        folder = out or RESULTS / "-".join(filter(None, [name, part]))
        settings = Settings(method or (), observers, trials, seed, jobs, scheduler, track)
        report, numbers = simulation_report(simulate_study(study, settings, folder / "checkpoints"))
    path = publish(report, folder, as_json)
    if as_json:
        print_json(numbers | {"report": path})
