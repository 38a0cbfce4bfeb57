"""neatgpu evolve and neatgpu resume"""

from pathlib import Path
from typing import Annotated

import typer

from neatgpu.api.evolve import evolve
from neatgpu.api.resume import resume
from neatgpu.api.setup import default_config, layered_config
from neatgpu.cli.assignments import parsed_assignments
from neatgpu.cli.options import (
    ConfigOption,
    DeviceOption,
    EnvArgOption,
    GenerationsOption,
    OutOption,
    PopulationOption,
    PresetOption,
    RayOption,
    SecondsOption,
    SeedOption,
    SetOption,
    StepsOption,
    StopAtOption,
    TaskArgument,
    TaskOption,
    WorkersOption,
)
from neatgpu.cli.running import limit_flags, outcome, setting_changes
from neatgpu.storage.run_folder import fresh_path


def evolve_command(
    task: TaskArgument,
    config: ConfigOption = None,
    preset: PresetOption = None,
    changes: SetOption = None,
    seed: SeedOption = None,
    population: PopulationOption = None,
    generations: GenerationsOption = None,
    steps: StepsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    env_arg: EnvArgOption = None,
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
    ray: RayOption = None,
    out: OutOption = None,
) -> None:
    """Evolve networks for TASK, and save the champion."""
    flags = {"seed": seed, "population": population} | limit_flags(generations, steps, seconds, stop_at)
    given = setting_changes(changes, flags)
    settings = layered_config(task, config, given, presets=preset) if preset else default_config(task, config, given)
    env_args = parsed_assignments("--env-arg", env_arg)
    folder = out or fresh_path(task)
    typer.echo(
        outcome(evolve(task, config=settings, out=folder, device=device, workers=workers, ray=ray, env_args=env_args))
    )


def resume_command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run's folder.")],
    changes: SetOption = None,
    generations: GenerationsOption = None,
    steps: StepsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    task: TaskOption = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="auto|cpu|cuda",
            help="Where to go on. By default a run on the CPU stays there, and any other takes auto.",
        ),
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
) -> None:
    """Go on with RUN from its checkpoint. Limits count from the start of the run."""
    config = setting_changes(changes, limit_flags(generations, steps, seconds, stop_at))
    typer.echo(outcome(resume(run, task=task, config=config, device=device, workers=workers, ray=ray)))
