"""neatgpu report, neatgpu play and neatgpu export"""

from pathlib import Path
from typing import Annotated

import typer

from neatgpu.cli.assignments import parsed_assignments
from neatgpu.cli.options import EnvArgOption, RunArgument, TaskOption
from neatgpu.interop.export import FORMATS, export
from neatgpu.reporting.page import report
from neatgpu.reporting.play import play
from neatgpu.tasks.recipe import policy_and_task


def report_command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run's folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The file to write. By default it is report.html in the run's folder.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="The run's task, if it is not built in, to measure the inputs' importance.")
    ] = None,
) -> None:
    """Write one HTML page with the run's plots, champion and settings."""
    typer.echo(f"wrote {report(run, out, task=task)}")


def play_command(
    run: RunArgument,
    video: Annotated[Path | None, typer.Option(help="A .gif or .mp4 file to write, in place of a window.")] = None,
    episodes: Annotated[int, typer.Option(help="How many episodes to play.")] = 1,
    seed: Annotated[int, typer.Option(help="Picks the episodes.")] = 0,
    task: TaskOption = None,
    env_arg: EnvArgOption = None,
) -> None:
    """Watch a champion in its environment."""
    env_args = parsed_assignments("--env-arg", env_arg)
    scores = play(run, task, video=video, episodes=episodes, seed=seed, env_args=env_args)
    typer.echo(f"score {', '.join(f'{score:.5g}' for score in scores)}" + (f"; wrote {video}" if video else ""))


def export_command(
    run: RunArgument,
    out: Annotated[Path, typer.Option(help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option(metavar="|".join(FORMATS), help="What to write. By default the suffix of --out decides."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="A task to import first, for its module's activations.")] = None,
) -> None:
    """Write a champion's network in a form that does not need neatgpu."""
    export(run if task is None else policy_and_task(run, task)[0], out, format=format)
    typer.echo(f"wrote {out}")
