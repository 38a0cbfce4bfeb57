"""Checking what a user gives to `Dataset`, and finding its columns."""

from collections.abc import Iterable
from typing import Any

from neatgpu.errors import UsageError, describe, quantity
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import checked_names, column_names, columns_of, declared_categories, numbers_of
from neatgpu.tasks.splitting import Split


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, got {describe(value)}")


def feature_names(x: Any, targets: tuple[str, ...]) -> list[str] | None:
    """The names of the columns of `x` that are not targets, as a table often still holds the one to predict."""
    names = column_names(x)
    if names and set(names) <= set(targets):
        raise UsageError(f"x has no column left to predict {describe(targets[0])} from")
    return names and [name for name in names if name not in targets]


def own_names(table: Any) -> list[str] | None:
    name = getattr(table, "name", None)  # a pandas Series has one
    return column_names(table) or ([name] if isinstance(name, str) else None)


def named_columns(role: str, table: Any, given: Iterable[str] | None) -> tuple[tuple[str, ...], list[Array]]:
    given = own_names(table) if given is None else given
    names = None if given is None else checked_names(role, given)
    columns = columns_of(role, table, names)
    if names is None:
        names = tuple(f"{role}{i}" for i in range(len(columns)))
    if not columns or len(names) != len(columns):
        raise UsageError(
            f"{role} must have columns, and a name for each; got {len(columns)} and {quantity(len(names), 'name')}"
        )
    return names, columns


def categorical_names(x: Any, given: Iterable[str], features: tuple[str, ...]) -> tuple[str, ...]:
    names = checked_names("categorical", given)
    for name in (name for name in names if name not in features):
        raise UsageError(
            f"categorical names {describe(name)}, which is none of the features {describe(list(features))}"
        )
    return (*names, *declared_categories(x))


def for_each_row(role: str, given: Any, x: Any, rows: int) -> Array | None:
    if given is None:
        return None
    if isinstance(given, str) and column_names(x) is None:
        raise UsageError(f"{role} names a column, but those of x have no names; give a value for each row")
    columns = columns_of("x", x, [given]) if isinstance(given, str) else columns_of(role, given)
    if [len(column) for column in columns] != [rows]:
        raise UsageError(f"{role} must have one value for each of the {rows:,} rows, got {describe(given)}")
    return columns[0]


def checked_weights(cells: Array | None, split: Split) -> Array | None:
    if cells is None:
        return None
    weights = numbers_of("weights", [cells], ["weights"])[:, 0]
    if weights.min() < 0:
        raise UsageError(f"weights, row {weights.argmin()} (from 0): {weights.min():g} is negative")
    for part in (part for part, rows in split._asdict().items() if len(rows) and not weights[rows].any()):
        raise UsageError(f"the weights of all {part} rows are zero")
    return weights
