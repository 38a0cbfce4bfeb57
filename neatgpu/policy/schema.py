"""What the inputs and outputs of a network that was fitted to a dataset stand for."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from neatgpu.errors import UsageError, describe, quantity, real_number, whole_number
from neatgpu.kernels.costs import log_softmax
from neatgpu.kernels.layout import Array
from neatgpu.policy.features import Column, input_names

Label = str | int | float | bool


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The names and units of a fitted network's inputs and outputs.

    A classifier has `classes`. For regression, a target is `target_mean + target_scale * output`.
    """

    features: tuple[str, ...]  # one for each input
    columns: tuple[Column, ...] = ()  # that the inputs come from, unless each is a column of numbers without gaps
    targets: tuple[str, ...]
    classes: tuple[Label, ...] = ()
    target_mean: tuple[float, ...] = ()
    target_scale: tuple[float, ...] = ()
    rows: tuple[int, ...]  # how many for training, validation and the test
    fingerprint: str  # of the data, its split and its scaling
    weighted: bool = False  # the rows have weights, in the loss and in the scores

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.features + self.targets):
            raise UsageError(f"features and targets must be names, got {describe(self.features + self.targets)}")
        if self.columns and input_names(self.columns) != self.features:
            raise UsageError(f"features must be the inputs of the columns, {describe(input_names(self.columns))}")
        if len(self.classes) == 1 or not all(isinstance(label, Label) for label in self.classes):
            raise UsageError(f"classes must be two or more labels, got {describe(self.classes)}")
        if not len(self.target_mean) == len(self.target_scale) == (0 if self.classes else len(self.targets)):
            raise UsageError("target_mean and target_scale must have one number for each target of a regression")
        for number in self.target_mean + self.target_scale:
            real_number("target_mean and target_scale", number)
        if len([whole_number("rows", count) for count in self.rows]) != 3:
            raise UsageError(f"rows must be three counts, got {describe(self.rows)}")

    @property
    def table(self) -> tuple[Column, ...]:
        """The columns that a prediction needs."""
        return self.columns or tuple(map(Column, self.features))

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes or self.targets)

    @property
    def score_name(self) -> str:
        """What the test score measures, and on which rows."""
        measure, (training, validation, test) = "accuracy" if self.classes else "R-squared", self.rows
        measure = "weighted " * self.weighted + measure
        if test:
            return f"held-out {measure} ({quantity(test, 'row')})"
        part = f"{validation:,} validation" if validation else f"{training:,} training"
        return f"{measure} (on the {part} rows, as none are held out for a test)"


def in_target_units(schema: Schema | None, outputs: Array) -> Array:
    if schema is None or schema.classes:
        return outputs
    values: Array = np.array(schema.target_mean) + np.array(schema.target_scale) * outputs
    return values


def class_indices(outputs: Array) -> Array:
    """The index of the class that outputs stand for, on either device.

    A lone output is the log-odds of the second class.
    """
    return (outputs[..., 0] > 0).astype(np.int64) if outputs.shape[-1] == 1 else outputs.argmax(axis=-1)


def class_probabilities(outputs: Array) -> Array:
    logits = np.hstack([np.zeros_like(outputs), outputs]) if outputs.shape[1] == 1 else outputs
    probabilities: Array = np.exp(log_softmax(logits.astype(np.float64)))
    return probabilities


def schema_section(schema: Schema) -> dict[str, Any]:
    return _section(schema) | ({"columns": list(map(_section, schema.columns))} if schema.columns else {})


def schema_from_section(section: dict[str, Any]) -> Schema:
    columns = tuple(Column(**_fields(each)) for each in section.get("columns", ()))
    own: dict[str, Any] = {"columns": columns, "fingerprint": str(section["fingerprint"])}
    return Schema(**_fields(section) | own)


def _section(record: Schema | Column) -> dict[str, Any]:
    """The fields that differ from their defaults, so that releases without the others read the file."""
    values = ((field, getattr(record, field.name)) for field in dataclasses.fields(record))
    return {field.name: list(own) if isinstance(own, tuple) else own for field, own in values if own != field.default}


def _fields(section: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in section.items()}
