"""The commands, and how their failures become exit statuses."""

import atexit
import gc
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from neatgpu.cli.compare import compare_command
from neatgpu.cli.evaluate import evaluate_command
from neatgpu.cli.evolve import evolve_command, resume_command
from neatgpu.cli.finetune import finetune_command
from neatgpu.cli.fit import fit_command
from neatgpu.cli.help import Command, Group
from neatgpu.cli.info import info_command
from neatgpu.cli.predict import predict_command
from neatgpu.cli.prune import prune_command
from neatgpu.cli.results import export_command, play_command, report_command
from neatgpu.cli.study import study_command
from neatgpu.errors import UsageError, WorkerError

_COMMANDS: dict[str, Callable[..., None]] = {
    "evolve": evolve_command,
    "resume": resume_command,
    "finetune": finetune_command,
    "study": study_command,
    "compare": compare_command,
    "evaluate": evaluate_command,
    "fit": fit_command,
    "predict": predict_command,
    "prune": prune_command,
    "report": report_command,
    "play": play_command,
    "export": export_command,
    "info": info_command,
}

app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name, command in _COMMANDS.items():
    app.command(name, cls=Command)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"neatgpu {importlib.metadata.version('neatgpu')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """NEAT neuroevolution on the GPU and on compiled CPU code."""


def main(arguments: list[str] | None = None) -> None:
    sys.path.append(os.getcwd())  # for a task given as module:name
    if arguments is None:  # the process is ours, and would spend a second searching Numba's objects for garbage
        gc.freeze()
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: typer.echo(f"warning: {message}", err=True)
            app(arguments, prog_name="neatgpu")
    except (UsageError, MemoryError, WorkerError) as error:
        typer.echo(f"error: {'out of memory. ' * isinstance(error, MemoryError)}{error}", err=True)
        sys.exit(1 if isinstance(error, WorkerError) else 2)
