"""neatgpu fit"""

from typing import Annotated

import typer

from neatgpu.api.evolve import evolve
from neatgpu.api.setup import layered_config
from neatgpu.cli.options import (
    ConfigOption,
    DataArgument,
    DecimalOption,
    DelimiterOption,
    DeviceOption,
    EncodingOption,
    GenerationsOption,
    OutOption,
    PopulationOption,
    PresetOption,
    SecondsOption,
    SeedOption,
    SetOption,
    StopAtOption,
)
from neatgpu.cli.running import limit_flags, outcome, setting_changes
from neatgpu.storage.run_folder import fresh_path
from neatgpu.tasks.dataset import KINDS, SCALINGS, TEST_SHARE, VALIDATION_SHARE


def fit_command(
    data: DataArgument,
    target: Annotated[list[str], typer.Option(metavar="COLUMN", help="The column to predict. Repeat it for several.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out, such as an ID.")
    ] = None,
    kind: Annotated[
        str, typer.Option(metavar="|".join(KINDS), help="auto: text, or a few whole numbers, are classes.")
    ] = "auto",
    scaling: Annotated[str, typer.Option(metavar="|".join(SCALINGS), help="Of the features.")] = "standard",
    test: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the rows, held out for the final score.")
    ] = TEST_SHARE,
    validation: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the rows, for choosing the champion.")
    ] = VALIDATION_SHARE,
    split_seed: Annotated[int, typer.Option(help="Picks those rows.")] = 0,
    delimiter: DelimiterOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = "utf-8-sig",
    config: ConfigOption = None,
    preset: PresetOption = None,
    changes: SetOption = None,
    seed: SeedOption = None,
    population: PopulationOption = None,
    generations: GenerationsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    device: DeviceOption = "auto",
    out: OutOption = None,
) -> None:
    """Evolve a network that predicts a column of DATA.csv from the others, and save it."""
    arguments: dict[str, object] = {"target": target, "ignore": ignore or [], "kind": kind, "scaling": scaling}
    arguments |= {"test": test, "validation": validation, "seed": split_seed}
    arguments |= {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    flags = {"seed": seed, "population": population} | limit_flags(generations, None, seconds, stop_at)
    settings = layered_config(data, config, setting_changes(changes, flags), presets=preset)
    folder = out or fresh_path(data.stem)
    typer.echo(outcome(evolve(data, config=settings, out=folder, device=device, env_args=arguments)))
