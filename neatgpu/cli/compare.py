"""neatgpu compare"""

from pathlib import Path
from typing import Annotated

import typer

from neatgpu.errors import UsageError
from neatgpu.storage.files import write_text
from neatgpu.studies.compare import compare
from neatgpu.studies.tables import summary_csv

_SUFFIXES = (".png", ".pdf", ".svg", ".csv")


def compare_command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Folders of finished runs of one task.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .pdf or .svg for the plot, or a .csv for the table.")
    ] = None,
) -> None:
    """Compare finished runs as a study would. Those that differ only in their seed form a variant."""
    if out is not None and out.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--out must end in one of {', '.join(_SUFFIXES)}, got {out}")
    outcome = compare(runs)
    typer.echo(outcome)
    if out is None:
        return
    if out.suffix.lower() == ".csv":
        write_text(out, summary_csv(outcome.summaries))
    else:
        from neatgpu.studies.figure import save_plot

        save_plot(outcome, out)
    typer.echo(f"wrote {out}")
