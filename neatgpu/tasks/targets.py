"""Telling classes from quantities, and numbering the classes."""

from collections.abc import Sequence

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import numbers_of
from neatgpu.policy.schema import Label
from neatgpu.tasks.spellings import checked_spellings

MAX_CLASSES = 1000
_MOST_NUMBERED_CLASSES = 10
_FEWEST_CLASSES_LIKE_IDS = 20


def holds_classes(kind: str, columns: Sequence[Array], names: Sequence[str]) -> bool:
    """Whether the targets are classes.

    Unless `kind` says, those are one column of text or truth values, or of a few whole numbers that repeat.
    """
    if kind != "auto":
        return kind == "classification"
    if len(columns) > 1:
        return False
    if any(isinstance(cell, str | bool | np.bool_) for cell in columns[0].tolist()):
        return True
    values = np.unique(numbers_of("y", columns, names))
    return 2 <= len(values) <= min(_MOST_NUMBERED_CLASSES, len(columns[0]) / 2) and not (values % 1).any()


def numbered_classes(
    columns: Sequence[Array], names: Sequence[str], merge_spellings: bool
) -> tuple[tuple[Label, ...], Array]:
    """The sorted labels, and each row's index into them."""
    if len(columns) > 1:
        raise UsageError(f"classification takes one target, got {len(columns)}")
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in columns[0].tolist()]
    target, is_text = describe(names[0]), [isinstance(cell, str) and bool(cell.strip()) for cell in cells]
    if not any(is_text):
        numbers_of("y", columns, names)
    elif not all(is_text):
        row = is_text.index(False)
        raise UsageError(f"y, row {row} (from 0), column {target}: {describe(cells[row])} is not a text label")
    else:
        cells = checked_spellings(names[0], cells, merge_spellings)
    classes = tuple(sorted(set(cells)))
    if len(classes) == 1:
        raise UsageError(f"the target {target} is {describe(classes[0])} in every row, so there is nothing to learn")
    if len(classes) > min(MAX_CLASSES, max(_FEWEST_CLASSES_LIKE_IDS, len(cells) / 2)):
        raise UsageError(
            f"the target {target} has {len(classes):,} different values in {len(cells):,} rows, like an ID or a "
            f"quantity; classification takes at most {MAX_CLASSES:,} classes, with two rows each on average"
        )
    index = {label: i for i, label in enumerate(classes)}
    return classes, np.array([index[cell] for cell in cells], np.int64)
