"""neatgpu evolve and neatgpu resume"""

from pathlib import Path
from typing import Annotated, Any

import typer

from neatgpu.cli.assignments import parsed_assignments, parsed_value
from neatgpu.cli.options import (
    DeviceOption,
    EnvArgOption,
    GenerationsOption,
    SecondsOption,
    SetOption,
    StepsOption,
    StopAtOption,
    TaskOption,
    WorkersOption,
)
from neatgpu.runs.evolve import evolve
from neatgpu.runs.folder import fresh_path
from neatgpu.runs.records import Result
from neatgpu.runs.resume import resume
from neatgpu.runs.setup import layered_config


def evolve_command(
    task: Annotated[str, typer.Argument(help="A Gymnasium id, module:Name-v0, module:attribute, or xor.")],
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of changes to the preset, or a neat-python file.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="Another task's preset, or 'default'.")] = None,
    changes: SetOption = None,
    seed: Annotated[int | None, typer.Option(help="Without it, a fresh one is drawn and recorded.")] = None,
    population: Annotated[int | None, typer.Option(help="Genomes in each generation.")] = None,
    generations: GenerationsOption = None,
    steps: StepsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    env_arg: EnvArgOption = None,
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default a new one under runs/.")] = None,
) -> None:
    """Evolve networks for TASK, and save the champion."""
    flags = {"seed": seed, "population": population} | _limits(generations, steps, seconds, stop_at)
    settings = layered_config(task, config, preset).updated(_changes(changes, flags))
    env_args = parsed_assignments("--env-arg", env_arg)
    folder = out or fresh_path(task)
    typer.echo(_outcome(evolve(task, config=settings, out=folder, device=device, workers=workers, env_args=env_args)))


def resume_command(
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
    changes: SetOption = None,
    generations: GenerationsOption = None,
    steps: StepsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    task: TaskOption = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="By default, the run's own.")] = None,
    workers: WorkersOption = None,
) -> None:
    """Go on with RUN from its checkpoint. Limits count from the start of the run."""
    config = _changes(changes, _limits(generations, steps, seconds, stop_at))
    typer.echo(_outcome(resume(run, task=task, config=config, device=device, workers=workers)))


def _limits(generations: int | None, steps: int | None, seconds: float | None, stop_at: str | None) -> dict[str, Any]:
    target = None if stop_at is None else parsed_value(stop_at.lower())
    return {
        "limits.generations": generations,
        "limits.steps": steps,
        "limits.seconds": seconds,
        "limits.stop_at": target,
    }


def _changes(assignments: list[str] | None, flags: dict[str, Any]) -> dict[str, Any]:
    return parsed_assignments("--set", assignments) | {key: value for key, value in flags.items() if value is not None}


def _outcome(result: Result) -> str:
    genome = result.champion.genome.pruned()
    hidden = len(genome.nodes) - genome.inputs - genome.outputs
    ending = "solved" if result.solved else f"not solved (stopped by {result.stopped_by})"
    return (
        f"{ending} after {result.generations:,} generations and {result.seconds:.1f} s: "
        f"test score {result.test_score:.5g}\n"
        f"champion with {hidden} hidden nodes and {len(genome.connections)} connections saved in {result.folder}"
    )
