"""neatgpu fit"""

from typing import Annotated

import typer

from neatgpu.api.evolve import evolve
from neatgpu.api.setup import fit_config, layered_config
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
from neatgpu.tasks.dataset import KINDS, MISSING, SCALINGS, TEST_SHARE, VALIDATION_SHARE


def fit_command(
    data: DataArgument,
    target: Annotated[list[str], typer.Option(metavar="COLUMN", help="The column to predict. Repeat it for several.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to leave out, such as an ID. It can be repeated."),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column whose values stand for categories. It can be repeated."),
    ] = None,
    missing: Annotated[
        str,
        typer.Option(
            metavar="|".join(MISSING),
            help="Where a prediction may lack a number: in the columns that had gaps, or in any.",
        ),
    ] = "seen",
    merge_spellings: Annotated[
        bool, typer.Option("--merge-spellings", help="Merge labels that differ only in case or spacing.")
    ] = False,
    kind: Annotated[
        str,
        typer.Option(
            metavar="|".join(KINDS), help="What to predict. With auto, text or a few whole numbers are classes."
        ),
    ] = "auto",
    scaling: Annotated[
        str,
        typer.Option(
            metavar="|".join(SCALINGS),
            help="How each feature is scaled: to mean 0 and variance 1, to the range 0 to 1, or not at all.",
        ),
    ] = "standard",
    test: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the rows that are held out for the final score.")
    ] = TEST_SHARE,
    validation: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the rows that are held out to choose the champion.")
    ] = VALIDATION_SHARE,
    split_seed: Annotated[int, typer.Option(help="The seed that picks the held-out rows.")] = 0,
    split: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column that says training, validation or test for each row.")
    ] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column of groups, whose rows are held out together.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column that says how much each row counts.")
    ] = None,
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
    arguments |= {"categorical": categorical or [], "missing": missing, "merge_spellings": merge_spellings}
    arguments |= {"split": split, "groups": groups, "weights": weights}
    arguments |= {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    flags = {"seed": seed, "population": population} | limit_flags(generations, None, seconds, stop_at)
    given = setting_changes(changes, flags)
    settings = layered_config(data, config, given, presets=preset) if preset else fit_config(data, config, given)
    folder = out or fresh_path(data.stem)
    typer.echo(outcome(evolve(data, config=settings, out=folder, device=device, env_args=arguments)))
