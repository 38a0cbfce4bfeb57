"""The commands, and how their failures become exit statuses."""

import os
import sys

import typer

from neatgpu.cli.evaluate import evaluate_command
from neatgpu.cli.evolve import evolve_command
from neatgpu.cli.info import info_command
from neatgpu.errors import UsageError, WorkerError

app = typer.Typer(
    help="NEAT neuroevolution on the GPU and on compiled CPU code.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("evolve")(evolve_command)
app.command("evaluate")(evaluate_command)
app.command("info")(info_command)


def main(arguments: list[str] | None = None) -> None:
    sys.path.append(os.getcwd())  # for a task given as module:name
    try:
        app(arguments, prog_name="neatgpu")
    except (UsageError, MemoryError, WorkerError) as error:
        typer.echo(f"error: {'out of memory. ' * isinstance(error, MemoryError)}{error}", err=True)
        sys.exit(1 if isinstance(error, WorkerError) else 2)
