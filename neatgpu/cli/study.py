"""neatgpu study"""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

from neatgpu.api.setup import layered_config
from neatgpu.cli import options
from neatgpu.cli.assignments import parsed_assignments, parsed_choices
from neatgpu.cli.running import limit_flags, setting_changes
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, whole_number
from neatgpu.storage.run_folder import fresh_path
from neatgpu.studies.study import MAX_SEEDS, study
from neatgpu.studies.variants import ONLY_VARIANT

_VARY_HELP = "Try each value of a setting, of 'preset' or of 'config'. Several give every combination."


def study_command(
    task: options.TaskArgument,
    seeds: Annotated[int, typer.Option(help="How many runs each variant gets.")],
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help=_VARY_HELP)] = None,
    config: options.ConfigOption = None,
    preset: options.PresetOption = None,
    changes: options.SetOption = None,
    seed: Annotated[int, typer.Option(help="The first seed.")] = 0,
    population: options.PopulationOption = None,
    generations: options.GenerationsOption = None,
    steps: options.StepsOption = None,
    seconds: options.SecondsOption = None,
    stop_at: options.StopAtOption = None,
    env_arg: options.EnvArgOption = None,
    device: options.DeviceOption = "auto",
    workers: Annotated[
        int | None, typer.Option(help="How many runs go at once: one per core by default, 0 for this process.")
    ] = None,
    ray: options.RayOption = None,
    out: Annotated[
        Path | None, typer.Option(help="The study's folder, by default a new one. An earlier study in it goes on.")
    ] = None,
) -> None:
    """Compare how often and how fast variants of the settings solve TASK, over many seeds."""
    shared = setting_changes(changes, {"population": population} | limit_flags(generations, steps, seconds, stop_at))

    def settings(varied: dict[str, Any]) -> Config:
        if "seed" in shared | varied:
            raise UsageError("a study sets the seeds itself: --seed gives the first, and --seeds how many")
        file, name = varied.pop("config", config), varied.pop("preset", preset)
        return layered_config(task, None if file is None else str(file), shared, varied, presets=name)

    outcome = study(
        task,
        seeds=range(seed, seed + whole_number("--seeds", seeds, low=1, high=MAX_SEEDS)),
        variants={_name(varied): settings(dict(varied)) for varied in _combinations(parsed_choices("--vary", vary))},
        out=out or fresh_path(f"{task}-study"),
        device=device,
        workers=workers,
        ray=ray,
        env_args=parsed_assignments("--env-arg", env_arg),
    )
    typer.echo(f"{outcome}\nruns, tables and plot saved in {outcome.folder}")


def _combinations(choices: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _name(varied: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(varied.items())) or ONLY_VARIANT
