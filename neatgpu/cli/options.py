"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where networks and compiled tasks run.")]
WorkersOption = Annotated[
    int | None,
    typer.Option(help="How many processes play Gymnasium environments: one per core by default, 0 for none."),
]
RayOption = Annotated[
    str | None, typer.Option(metavar="local|auto|HOST:PORT", help="Run the workers on Ray: here, or on a cluster.")
]
EnvArgOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A keyword argument for the environment. It can be repeated."),
]
TaskArgument = Annotated[
    str,
    typer.Argument(
        metavar="TASK",
        help="A built-in task, a Gymnasium id, module:Name-v0, module:attribute, pettingzoo:GAME, or a MuJoCo file.",
    ),
]
PresetOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A general preset, another task's, or 'default' for none. Several apply in turn."
    ),
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN_OR_FILE", help="A run folder, or a saved policy or genome.")]
TaskOption = Annotated[str | None, typer.Option(help="The task, in place of the one that the run or policy names.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, after the preset and any file. It can be repeated."
    ),
]
GenerationsOption = Annotated[int | None, typer.Option(help="Stop when the run has this many generations.")]
StepsOption = Annotated[int | None, typer.Option(help="Stop when the run has taken this many environment steps.")]
SecondsOption = Annotated[float | None, typer.Option(help="Stop when the run has taken this many seconds.")]
StopAtOption = Annotated[
    str | None,
    typer.Option(metavar="SCORE|none", help="Stop at this validated score, in place of the task's own target."),
]
ConfigOption = Annotated[Path | None, typer.Option(help="A TOML file of changes to the preset, or a neat-python file.")]
SeedOption = Annotated[int | None, typer.Option(help="The run's seed. Without it, a fresh one is drawn and recorded.")]
PopulationOption = Annotated[int | None, typer.Option(help="The number of genomes in each generation.")]
OutOption = Annotated[Path | None, typer.Option(help="The run's folder. By default a new one under runs/.")]
DataArgument = Annotated[Path, typer.Argument(metavar="DATA.csv", help="A table with a row of column names.")]
DelimiterOption = Annotated[
    str | None, typer.Option(help="The character between cells, or 'tab'. By default the header shows it.")
]
DecimalOption = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, for a file whose cells leave it open.")
]
EncodingOption = Annotated[str, typer.Option(help="The file's text encoding, such as cp1252 or utf-16.")]
