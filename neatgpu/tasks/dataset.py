"""Regression and classification on the rows of a table."""

import hashlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from neatgpu.errors import UsageError, describe, quantity
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.kernels.costs import Weighted, checked_target, chosen_cost
from neatgpu.kernels.devices import to_device, to_host
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import Array
from neatgpu.policy.chunks import outputs_in_chunks
from neatgpu.policy.columns import checked_names, numbers_of
from neatgpu.policy.features import Column, encoded, input_names
from neatgpu.policy.normalization import Normalization, normalized
from neatgpu.policy.policy import Policy
from neatgpu.policy.schema import Label, Schema, class_indices
from neatgpu.storage.files import StrPath
from neatgpu.tasks.csv_dataset import Roles, arguments_from
from neatgpu.tasks.csv_table import read_table
from neatgpu.tasks.dataset_arguments import (
    categorical_names,
    checked_weights,
    feature_names,
    for_each_row,
    named_columns,
    require_choice,
)
from neatgpu.tasks.features import FeatureOptions, learned_column
from neatgpu.tasks.splitting import Shares, split_rows
from neatgpu.tasks.targets import holds_classes, numbered_classes
from neatgpu.tasks.task import Evaluation, Examples, Task, Trial

Kind = Literal["auto", "regression", "classification"]
Scaling = Literal["standard", "minmax", "none"]
Missing = Literal["seen", "anywhere"]
KINDS, SCALINGS, MISSING = get_args(Kind), get_args(Scaling), get_args(Missing)
VALIDATION_SHARE, TEST_SHARE = 0.15, 0.2
_CROSS_ENTROPIES = ("sigmoid_cross_entropy", "softmax_cross_entropy")


class Dataset(Task):
    """The task of predicting `y` from `x`, by regression or classification.

    Each of `split`, `groups` and `weights` has a value for each row, or names a column of `x`, which is then no
    feature.

    Args:
        x: The features, as (rows, features): an array, a DataFrame or a mapping of columns. A 1-D array is one feature.
            Text holds categories, and gaps are filled in.
        y: A label or a number for each row, or several columns of numbers.
        kind: `"regression"`, `"classification"`, or `"auto"`, which finds classes in text, in truth values, and in 2 to
            10 different whole numbers with two rows each on average.
        scaling: How each feature is scaled, by the training rows alone: `"standard"` to mean 0 and variance 1,
            `"minmax"` to the range 0 to 1, or `"none"`. Nothing is clipped, and a regression's targets are always
            standardised.
        validation: The share of the rows that choose the champion.
        test: The share of the rows that give its final score.
        seed: Picks those rows. It is separate from the run's seed, so that runs share a split.
        features: Names for an array's columns, which are otherwise `x0`, `x1` and so on, or a choice among named ones.
            By default the features are all of `x` but any column with a target's name.
        targets: The same for the columns of `y`, which are otherwise `y0`, `y1` and so on.
        name: What runs and reports call it.
        categorical: The names of columns that hold categories although they look like something else, such as
            postcodes.
        missing: Where a prediction may lack a number: with `"seen"` in the columns that have a gap in this dataset, and
            with `"anywhere"` in all of them.
        merge_spellings: Whether classes or categories that differ only in case, spacing or Unicode form become one,
            under the most frequent spelling.
        split: Each row's part, in place of a random split: `training` (or `train`), `validation` (or `val`, `valid`,
            `dev`) or `test`, in any case. If it names no validation rows, the share `validation` of its training rows
            is drawn for that.
        groups: Each row's group, such as a patient, whose rows stay in one part. The shares are then met as nearly as
            whole groups allow, and classes are not spread. A `split` that divides a group is refused.
        weights: How much each row counts in the loss and in the scores. The scaling and the filling of gaps ignore
            them.
    """

    noisy = True  # so that champions are chosen and scored on rows that training never saw

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        kind: Kind = "auto",
        scaling: Scaling = "standard",
        validation: float = VALIDATION_SHARE,
        test: float = TEST_SHARE,
        seed: int = 0,
        features: Iterable[str] | None = None,
        targets: Iterable[str] | None = None,
        name: str = "dataset",
        categorical: Iterable[str] = (),
        missing: Missing = "seen",
        merge_spellings: bool = False,
        split: Any = None,
        groups: Any = None,
        weights: Any = None,
    ) -> None:
        require_choice("kind", kind, KINDS)
        require_choice("scaling", scaling, SCALINGS)
        require_choice("missing", missing, MISSING)
        targets, y_columns = named_columns("y", y, targets)
        others = [each for each in (split, groups, weights) if isinstance(each, str)]
        names, x_columns = named_columns(
            "x", x, feature_names(x, (*targets, *others)) if features is None else features
        )
        rows = len(x_columns[0])
        if len(y_columns[0]) != rows or rows < 2:
            raise UsageError(
                f"x and y must have the same number of rows, at least 2, got {rows} and {len(y_columns[0])}"
            )
        classes: tuple[Label, ...] = ()
        if holds_classes(kind, y_columns, targets):
            classes, self._y = numbered_classes(y_columns, targets, merge_spellings)
        else:
            self._y = numbers_of("y", y_columns, targets)
        own = for_each_row("split", split, x, rows), for_each_row("groups", groups, x, rows)
        self._split = split_rows(self._y if classes else np.zeros(rows, np.int64), Shares(validation, test, seed), *own)
        self._weights = checked_weights(for_each_row("weights", weights, x, rows), self._split)
        for i in np.setdiff1d(np.arange(len(classes)), self._y[self._split.training] if classes else [])[:1]:
            warnings.warn(
                f"no training row has the class {describe(classes[i])}, so it cannot be learned", stacklevel=2
            )
        options = FeatureOptions(categorical_names(x, categorical, names), missing == "anywhere", merge_spellings)
        table = tuple(
            learned_column(*each, self._split.training, options) for each in zip(names, x_columns, strict=True)
        )
        features, self._x = checked_names("x", input_names(table)), encoded(table, x_columns, warn=False)
        self._normalization = _scaling_of(self._x[self._split.training], scaling)
        arrays = [self._x, self._y, *self._split] + ([] if self._weights is None else [self._weights])
        fingerprint = _fingerprint((features, targets, classes, scaling), *arrays)
        mean = scale = np.zeros(0)
        if not classes:
            standard = _scaling_of(self._y[self._split.training], "standard")
            mean, scale = standard.mean, np.sqrt(np.where(standard.variance > 0, standard.variance, 1.0))
            self._y = (self._y - mean) / scale
        self._schema = Schema(
            features=features,
            columns=() if table == tuple(map(Column, names)) else table,
            targets=targets,
            classes=classes,
            target_mean=tuple(mean.tolist()),
            target_scale=tuple(scale.tolist()),
            rows=tuple(map(len, self._split)),
            fingerprint=fingerprint,
            weighted=self._weights is not None,
        )
        self.name, self.inputs, self.outputs = name, len(features), self._schema.outputs
        self.description = _described(self._schema)
        self._examples: dict[tuple[str, Normalization | None], Examples] = {}

    @classmethod
    def from_csv(
        cls,
        path: StrPath,
        target: str | Iterable[str],
        *,
        features: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        delimiter: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
        kind: Kind = "auto",
        scaling: Scaling = "standard",
        validation: float = VALIDATION_SHARE,
        test: float = TEST_SHARE,
        seed: int = 0,
        categorical: Iterable[str] = (),
        missing: Missing = "seen",
        merge_spellings: bool = False,
        split: str | None = None,
        groups: str | None = None,
        weights: str | None = None,
    ) -> Self:
        """Read a dataset from a CSV file that has a row of column names.

        Args:
            path: The file.
            target: The name of the column to predict, or a list of several quantities.
            features: The columns to predict from. By default they are all that have no other role.
            ignore: Columns to leave out, such as an ID. An empty name stands for those that have none.
            delimiter: The character between cells, or `"tab"`. By default the header shows whether it is a comma, a
                semicolon or a tab.
            decimal: The decimal mark, `"."` or `","`, for a file whose cells leave it open.
            encoding: The file's text encoding, such as `"cp1252"` or `"utf-16"`.
            kind, scaling, validation, test, seed, categorical, missing, merge_spellings: As for `Dataset`.
            split, groups, weights: As for `Dataset`, but each must name a column.
        """
        require_choice("kind", kind, KINDS)
        targets, ignored = checked_names("target", target), checked_names("ignore", ignore)
        chosen = None if features is None else checked_names("features", features)
        if not targets or not all(map(str.strip, targets)):
            raise UsageError(f"target must name a column, got {describe(target)}")
        for role, column in {"split": split, "groups": groups, "weights": weights}.items():
            if not isinstance(column, str | None):
                raise UsageError(f"{role} must name a column, got {describe(column)}")
        roles = Roles(targets, chosen, ignored, checked_names("categorical", categorical), split, groups, weights)
        arguments: dict[str, Any] = arguments_from(read_table(path, targets, delimiter, encoding), roles, kind, decimal)
        arguments |= {"kind": kind, "scaling": scaling, "missing": missing, "merge_spellings": merge_spellings}
        return cls(**arguments, validation=validation, test=test, seed=seed, name=Path(path).name)

    def __repr__(self) -> str:
        return f"<Dataset for {self.description}>"

    @property
    def kind(self) -> Literal["regression", "classification"]:
        """`"regression"` or `"classification"`."""
        return "classification" if self._schema.classes else "regression"

    @property
    def training_rows(self) -> Array:
        """The indices of the rows that networks learn from and are selected on."""
        return self._split.training

    @property
    def validation_rows(self) -> Array:
        """The indices of the rows that choose the champion."""
        return self._split.validation

    @property
    def test_rows(self) -> Array:
        """The indices of the rows that give the champion's final score."""
        return self._split.test

    def examples(self, trial: Trial) -> Examples:
        """The scaled training rows, their targets and the cost, on the device of `trial`."""
        key = (trial.device, trial.normalization)
        if key not in self._examples:
            self._examples = {key: self._examples_in(self._split.training, trial)}
        return self._examples[key]

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        networks = population.flatten()
        with np.errstate(invalid="ignore", over="ignore"):
            if trial.stage == "training":
                return Evaluation(self._fitness(networks, self.examples(trial)))
            rows = scoring_rows(self, trial.stage)
            # Accuracy on a few rows is soon maxed out by luck, and the likelihood is not.
            merit = self._fitness(networks, self._examples_in(rows, trial)) if self._schema.classes else None
            return Evaluation(self._score(networks, rows, trial), merit=merit)

    def make_policy(self, genome: Genome, normalization: Normalization | None) -> Policy:
        return Policy(genome, normalization=normalization or self._normalization, schema=self._schema)

    def close(self) -> None:
        self._examples = {}

    def _inputs(self, rows: Array, trial: Trial) -> Array:
        return normalized(trial.normalization or self._normalization, self._x[rows])

    def _examples_in(self, rows: Array, trial: Trial) -> Examples:
        cost = "mse" if self.kind == "regression" else _CROSS_ENTROPIES[self.outputs > 1]
        x, target = self._inputs(rows, trial), self._y[rows].astype(np.float32)
        target = checked_target(chosen_cost(cost), target, self.outputs, ((len(rows),),))
        if self._weights is not None:
            target = np.column_stack([target, self._weights_of(rows)]).astype(np.float32)
        weighted = cost if self._weights is None else Weighted(chosen_cost(cost))
        return Examples(to_device(x, trial.device), to_device(target, trial.device), cost=weighted)

    def _weights_of(self, rows: Array) -> Array:
        """The weights of some rows, with a mean of 1."""
        return np.ones(len(rows)) if self._weights is None else self._weights[rows] / self._weights[rows].mean()

    def _fitness(self, networks: FlatPopulation, examples: Examples) -> Array:
        loss = np.asarray(to_host(networks.loss(examples.x, examples.target, examples.cost)), np.float64)
        fitness: Array = np.exp(-loss) if self._schema.classes else 1.0 - loss
        return fitness

    def _score(self, networks: FlatPopulation, rows: Array, trial: Trial) -> Array:
        """Accuracy, or the mean R-squared of the targets."""
        y = to_device(self._y[rows], trial.device)
        own = self._weights_of(rows)
        weights = to_device(own, trial.device)
        errors = to_device(np.zeros((len(networks), len(self._schema.targets))), trial.device)
        for chunk, outputs in outputs_in_chunks(networks, to_device(self._inputs(rows, trial), trial.device)):
            if self._schema.classes:
                wrong = ((class_indices(outputs) != y[chunk]) * weights[chunk]).sum(axis=1)
                errors += np.where(np.isfinite(outputs).all(axis=(1, 2)), wrong, np.nan)[:, None]
            else:
                errors += ((outputs - y[chunk]) ** 2 * weights[chunk, None]).sum(axis=1)
        # Where these rows all have one value, the training rows' variance, which is 1, takes the place of theirs.
        variance = 0.0 if self._schema.classes else _variance(self._y[rows], own)
        score: Array = 1.0 - (np.asarray(to_host(errors)) / len(rows) / np.where(variance, variance, 1.0)).mean(axis=1)
        return score


class Evidence(NamedTuple):
    examples: Examples
    rows: float  # how many they count as: their number, or their weight if that is more


def scoring_rows(dataset: Dataset, stage: str) -> Array:
    """The rows of the "validation" or the "test", or those of the stage before it if it has none."""
    parts = dataset._split if stage == "test" else dataset._split[:2]
    rows: Array = next(part for part in reversed(parts) if len(part))
    return rows


def inputs_and_truth(dataset: Dataset, rows: Array, trial: Trial) -> tuple[Array, Array]:
    """The network's inputs in some rows, and their classes or standardised targets."""
    return dataset._inputs(rows, trial), dataset._y[rows]


def evidence_of(dataset: Dataset, trial: Trial) -> list[Evidence]:
    """The training rows, and the validation rows if there are any."""
    weights, parts = dataset._weights, [rows for rows in dataset._split[:2] if len(rows)]
    counts = [len(rows) if weights is None else max(len(rows), weights[rows].sum()) for rows in parts]
    return [Evidence(dataset._examples_in(rows, trial), count) for rows, count in zip(parts, counts, strict=True)]


def loss_from(dataset: Dataset, fitness: Array) -> Array:
    """The loss on the training rows that a fitness stands for."""
    with np.errstate(divide="ignore"):
        loss: Array = 1.0 - fitness if dataset.kind == "regression" else -np.log(fitness)
    return loss


def _described(schema: Schema) -> str:
    targets, (training, validation, test) = ", ".join(map(describe, schema.targets)), schema.rows
    classes = f"{len(schema.classes)} classes {describe(list(schema.classes))}"
    aim = f"classification of {targets} into {classes}" if schema.classes else f"regression of {targets}"
    rows = f"{training:,} training, {validation:,} validation and {test:,} test rows"
    kinds = {
        "categories": [column.name for column in schema.table if column.categories],
        "gaps": [column.name for column in schema.table if column.flagged],
    }
    notes = "".join(f", with {kind} in {describe(names)}" for kind, names in kinds.items() if names)
    return f"{aim} from {quantity(len(schema.table), 'feature')}{notes}; {rows}"


def _variance(values: Array, weights: Array) -> Array:
    own = None if (weights == 1).all() else weights
    spread = np.average((values - np.average(values, axis=0, weights=own)) ** 2, axis=0, weights=own)
    return np.where(np.ptp(values[weights > 0], axis=0) > 0, spread, 0.0)


def _scaling_of(values: Array, scaling: str) -> Normalization:
    """The normalization for some columns.

    Nothing is clipped, since the far values of a skewed column are data. A constant column always gives 0.
    """
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    if scaling == "standard":
        mean, variance = values.mean(axis=0), np.where(span > 0, values.var(axis=0), 0.0)
    elif scaling == "minmax":
        mean, variance = low, span**2
    else:
        mean, variance = np.zeros_like(low), np.ones_like(low)
    return Normalization(mean, variance, len(values), epsilon=0.0, limit=None)


def _fingerprint(facts: object, *arrays: Array) -> str:
    digest = hashlib.sha256(ascii((facts, [array.shape for array in arrays])).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array + 0, "<f8").data)  # the sum turns -0.0 into 0.0
    return digest.hexdigest()[:16]
