"""neatgpu predict"""

import csv
import io
import sys
from typing import Annotated

import typer

from neatgpu.cli.options import DataArgument, DecimalOption, DelimiterOption, EncodingOption, RunArgument
from neatgpu.policy.policy import load, schema_of
from neatgpu.policy.prediction import fitted
from neatgpu.tasks.csv_dataset import columns_to_predict_from
from neatgpu.tasks.csv_table import read_table
from neatgpu.tasks.spreadsheets import kept_as_text


def predict_command(
    run: RunArgument,
    data: DataArgument,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
    raw_labels: Annotated[
        bool, typer.Option("--raw-labels", help="Put no ' before labels that a spreadsheet would run as formulas.")
    ] = False,
    delimiter: DelimiterOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = "utf-8-sig",
) -> None:
    """Write CSV with a prediction for each row of DATA.csv, whose columns are found by name."""
    policy = load(run)
    needed, targets, classes = fitted(schema_of(policy)).table, policy.targets or (), policy.classes or ()
    table = read_table(data, [column.name for column in needed], delimiter, encoding)
    x = columns_to_predict_from(table, needed, decimal)
    names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    columns = policy.predict(x).reshape(len(table.rows), -1).T.tolist()
    guarded = {label: kept_as_text(label) for label in classes if isinstance(label, str) and not raw_labels}
    if any(guarded.get(label, label) != label for label in set(columns[0])):
        columns[0] = [guarded[label] for label in columns[0]]
        typer.echo("note: labels that look like formulas have a ' before them; --raw-labels leaves it out", err=True)
    if probabilities:
        names += [f"probability_{label}" for label in classes]
        columns += policy.probabilities(x).T.tolist()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may not hold the labels
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(names if raw_labels else map(kept_as_text, names))
    writer.writerows(zip(*columns, strict=True))
    sys.stdout.flush()  # here, where Typer ends quietly on a closed pipe
