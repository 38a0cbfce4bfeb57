"""neatgpu evolve"""

from pathlib import Path
from typing import Annotated

import typer

from neatgpu.cli.assignments import parsed_assignments, parsed_value
from neatgpu.cli.options import DeviceOption, EnvArgOption, WorkersOption
from neatgpu.runs.evolve import evolve
from neatgpu.runs.folder import fresh_path
from neatgpu.runs.records import Result
from neatgpu.runs.setup import layered_config


def evolve_command(
    task: Annotated[str, typer.Argument(help="A Gymnasium id, module:Name-v0, module:attribute, or xor.")],
    config: Annotated[Path | None, typer.Option(help="A TOML file of changes to the preset.")] = None,
    preset: Annotated[str | None, typer.Option(help="Another task's preset, or 'default'.")] = None,
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    seed: Annotated[int | None, typer.Option(help="Without it, a fresh one is drawn and recorded.")] = None,
    population: Annotated[int | None, typer.Option(help="Genomes in each generation.")] = None,
    generations: Annotated[int | None, typer.Option(help="Stop after this many generations.")] = None,
    steps: Annotated[int | None, typer.Option(help="Stop after this many environment steps.")] = None,
    seconds: Annotated[float | None, typer.Option(help="Stop after this long.")] = None,
    stop_at: Annotated[str | None, typer.Option(metavar="SCORE|none", help="Stop at this validated score.")] = None,
    env_arg: EnvArgOption = None,
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default a new one under runs/.")] = None,
) -> None:
    """Evolve networks for TASK, and save the champion."""
    flags = {
        "seed": seed,
        "population": population,
        "limits.generations": generations,
        "limits.steps": steps,
        "limits.seconds": seconds,
        "limits.stop_at": None if stop_at is None else parsed_value(stop_at.lower()),
    }
    settings = layered_config(task, config, preset).updated(parsed_assignments("--set", changes))
    settings = settings.updated({key: value for key, value in flags.items() if value is not None})
    env_args = parsed_assignments("--env-arg", env_arg)
    folder = out or fresh_path(task)
    typer.echo(outcome(evolve(task, config=settings, out=folder, device=device, workers=workers, env_args=env_args)))


def outcome(result: Result) -> str:
    genome = result.champion.genome.pruned()
    hidden = len(genome.nodes) - genome.inputs - genome.outputs
    ending = "solved" if result.solved else f"not solved (stopped by {result.stopped_by})"
    return (
        f"{ending} after {result.generations:,} generations and {result.seconds:.1f} s: "
        f"test score {result.test_score:.5g}\n"
        f"champion with {hidden} hidden nodes and {len(genome.connections)} connections saved in {result.folder}"
    )
