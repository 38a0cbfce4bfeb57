"""neatgpu prune"""

from pathlib import Path
from typing import Annotated

import typer

from neatgpu.api.prune import TOLERANCE, PruneOptions, pruned, require_folder_of, require_plot_file, save_plot
from neatgpu.cli.assignments import parsed_assignments
from neatgpu.cli.options import DeviceOption, EnvArgOption, RunArgument, TaskOption, WorkersOption
from neatgpu.errors import UsageError
from neatgpu.interop.export import format_implied_by
from neatgpu.reporting.progress import shown
from neatgpu.reporting.pruning import summary_of
from neatgpu.storage.run_folder import refuse_run_file


def prune_command(
    run: RunArgument,
    out: Annotated[Path, typer.Option(help="The file for the smaller policy, such as small.json.")],
    tolerance: Annotated[float, typer.Option(help="The share of the validation score that may be lost.")] = TOLERANCE,
    episodes: Annotated[
        int | None, typer.Option(help="The episodes of the validation. By default they take about 200,000 steps.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Picks the episodes and the retuning's samples.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="An image file for the curve of size against score.")] = None,
    task: TaskOption = None,
    env_arg: EnvArgOption = None,
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
) -> None:
    """Remove a champion's connections, nodes and inputs for as long as its score holds."""
    if implied := format_implied_by(out):
        raise UsageError(f"{out} has the suffix of the {implied} format; prune writes a .json file, to export from")
    refuse_run_file(out)
    require_folder_of(out)
    require_plot_file(plot)
    options = PruneOptions(tolerance, episodes, seed, device, workers, parsed_assignments("--env-arg", env_arg))
    with shown(True) as display:
        found = pruned(run, task, options, display, tested=True)
    found.policy.save(out)
    save_plot(found, plot)
    typer.echo(f"{summary_of(found)}\nwrote {out}")
