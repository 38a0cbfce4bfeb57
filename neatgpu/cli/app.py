"""The commands, and how their failures become exit statuses."""

import atexit
import gc
import os
import sys
import warnings

import typer

from neatgpu.cli.evaluate import evaluate_command
from neatgpu.cli.evolve import evolve_command, resume_command
from neatgpu.cli.finetune import finetune_command
from neatgpu.cli.fit import fit_command
from neatgpu.cli.info import info_command
from neatgpu.cli.predict import predict_command
from neatgpu.cli.results import export_command, play_command, report_command
from neatgpu.cli.study import study_command
from neatgpu.errors import UsageError, WorkerError

app = typer.Typer(
    help="NEAT neuroevolution on the GPU and on compiled CPU code.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("evolve")(evolve_command)
app.command("resume")(resume_command)
app.command("finetune")(finetune_command)
app.command("study")(study_command)
app.command("evaluate")(evaluate_command)
app.command("fit")(fit_command)
app.command("predict")(predict_command)
app.command("report")(report_command)
app.command("play")(play_command)
app.command("export")(export_command)
app.command("info")(info_command)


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
