"""scikit-learn's estimator interface to a fit of a dataset."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from neatgpu.api.evolve import evolve
from neatgpu.api.setup import layered_config
from neatgpu.config.settings import ConfigLike
from neatgpu.errors import UsageError, describe
from neatgpu.kernels.layout import Array
from neatgpu.policy.columns import checked_names, column_names, columns_of, declared_categories, numbers_of, texts_of
from neatgpu.policy.features import with_gaps_filled
from neatgpu.policy.policy import Policy
from neatgpu.tasks.dataset import VALIDATION_SHARE, Dataset
from neatgpu.tasks.dataset_arguments import own_names
from neatgpu.tasks.features import holds_categories
from neatgpu.tasks.registry import DATASET_PRESET

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(f'{__name__} needs scikit-learn: pip install "neatgpu[sklearn]"') from error

__all__ = ["NeatClassifier", "NeatRegressor"]


class _NeatEstimator(BaseEstimator):  # type: ignore[misc]
    policy_: Policy

    def __init__(
        self,
        *,
        config: ConfigLike = None,
        preset: str = "sparse",
        categorical: Iterable[str] = (),
        validation: float | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.config, self.preset, self.categorical = config, preset, categorical
        self.validation, self.device, self.random_state = validation, device, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def predict(self, X: Any) -> Array:
        """The prediction for each row of `X`, or (rows, targets) for several targets."""
        check_is_fitted(self)
        return self.policy_.predict(self._table(X, reset=False))

    def _table(self, X: Any, reset: bool) -> dict[str, Array]:
        """The columns by name. A DataFrame's keep their own types, which one array could not hold."""
        is_frame = hasattr(X, "columns")
        rows = np.array(X, object) if isinstance(X, list | tuple) else X  # or numbers beside a text become text
        checked = validate_data(self, rows, reset=reset, dtype=None, ensure_all_finite=False, skip_check_array=is_frame)
        columns = columns_of("X", checked)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(columns))])
        return dict(zip(checked_names("X", names), columns, strict=True))

    def _categorical(self, X: Any, table: dict[str, Array]) -> list[str]:
        """Judge the columns before equal rows merge, which renumbers them and makes categories look like IDs."""
        declared = declared_categories(X)  # under the frame's own names, which are not kept unless they are text
        own = [name for name, key in zip(table, column_names(X) or (), strict=False) if key in declared]
        names = list(dict.fromkeys([*checked_names("categorical", self.categorical), *own]))
        for name in [name for name in table if name not in names]:
            if holds_categories(name, table[name]):
                names.append(name)
            else:
                numbers_of("X", [with_gaps_filled(table[name], 0.0)], [name])
        return names

    def _fit(self, X: Any, table: dict[str, Array], y: Array, weights: Array, **about_y: Any) -> Self:
        if not weights.any():
            raise UsageError("the weights of all samples are zero")
        rows, weights = _distinct_rows([*table.values(), *y.reshape(len(y), -1).T], weights)
        if len(rows) < 2:
            raise UsageError("a fit needs two different samples with a weight, got 1 sample")
        config = layered_config(DATASET_PRESET, self.config, presets=self.preset)
        seed = config.seed
        if seed is None or self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        usual_share = 0.0 if config.search == "sparse" else VALIDATION_SHARE
        dataset = Dataset(
            {name: column[rows] for name, column in table.items()},
            y[rows],
            features=table,
            categorical=self._categorical(X, table),
            missing="anywhere",  # another fold may have the only gap of a column
            weights=None if (weights == 1).all() else weights,
            validation=usual_share if self.validation is None else self.validation,
            test=0.0,
            seed=seed,
            **about_y,
        )
        self.policy_ = evolve(dataset, config=config, seed=seed, device=self.device, progress=False).champion
        return self


class NeatClassifier(ClassifierMixin, _NeatEstimator):  # type: ignore[misc]
    """A scikit-learn classifier whose network evolves.

    It takes categories and gaps as a `Dataset` with `missing="anywhere"` does, and refuses sparse matrices. Once it is
    fitted, `policy_` is the champion's `Policy`, to save, draw or export, and `classes_` has the sorted labels.

    Args:
        config: Changes to the preset, as for `ng.evolve`. A grid search lists whole dicts for it.
        preset: The name of the preset: `"sparse"` gives a small network, and `"dataset"` a dense one.
        categorical: As for `Dataset`. An array's columns are named `x0`, `x1` and so on.
        class_weight: None, `"balanced"`, or a dict with a weight for each label.
        validation: The share of the rows that choose the champion. By default it is 0 for the search `sparse`, which
            needs none, and otherwise 0.15.
        device: As for `ng.evolve`.
        random_state: An int or a NumPy `RandomState`. With None, the config's `seed` holds if it has one.
    """

    def __init__(
        self,
        *,
        config: ConfigLike = None,
        preset: str = "sparse",
        categorical: Iterable[str] = (),
        class_weight: Mapping[Any, float] | str | None = None,
        validation: float | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.class_weight = class_weight
        super().__init__(
            config=config,
            preset=preset,
            categorical=categorical,
            validation=validation,
            device=device,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a network that predicts the labels `y` from the rows of `X`, and return the estimator.

        `sample_weight` says how much each row counts. Equal rows merge into one with the sum of their weights.
        """
        table, names = self._table(X, reset=True), own_names(y)
        y = column_or_1d(_targets(self, X, y, None), warn=True)
        check_classification_targets(y)
        weights = _weights(sample_weight, len(y))
        if weights.any():
            y, counted = np.asarray(y), weights > 0
            self.classes_ = np.unique(y[counted])
            if len(self.classes_) < 2:
                raise UsageError(f"a classifier needs two classes, and y has one class, {describe(y[counted][0])}")
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y[counted], sample_weight=weights[counted]
            )
            weights[counted] *= by_class[np.searchsorted(self.classes_, y[counted])]
        return self._fit(X, table, y, weights, kind="classification", targets=names)

    def predict(self, X: Any) -> Array:
        """The label for each row of `X`."""
        return super().predict(X).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability for each row of `X`, as (rows, classes) in the order of `classes_`."""
        check_is_fitted(self)
        own = self.policy_.probabilities(self._table(X, reset=False))
        probabilities = np.zeros((len(own), len(self.classes_)))  # the policy lacks a class whose weight is zero
        probabilities[:, np.searchsorted(self.classes_, np.array(self.policy_.classes, self.classes_.dtype))] = own
        return probabilities


class NeatRegressor(RegressorMixin, _NeatEstimator):  # type: ignore[misc]
    """A scikit-learn regressor whose network evolves. It takes one or several targets.

    Once it is fitted, `policy_` is the champion's `Policy`, to save, draw or export.

    Args:
        config, preset, categorical, validation, device, random_state: As for `NeatClassifier`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a network that predicts the numbers `y` from the rows of `X`, and return the estimator.

        `sample_weight` is as for `NeatClassifier.fit`.
        """
        table, names, y = self._table(X, reset=True), own_names(y), _targets(self, X, y, np.float64)
        return self._fit(X, table, y, _weights(sample_weight, len(y)), kind="regression", targets=names)


def _targets(estimator: _NeatEstimator, X: Any, y: Any, dtype: type | None) -> Array:
    if y is None:
        raise UsageError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    targets: Array = check_array(y, dtype=dtype, ensure_2d=False, input_name="y", estimator=estimator)
    check_consistent_length(X, targets)
    return targets


def _weights(given: Any, rows: int) -> Array:
    weights = np.array(1.0 if given is None else given, np.float64)
    if weights.shape not in ((), (rows,)) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise UsageError(f"sample_weight must be {rows} finite numbers, none of them negative, got {describe(given)}")
    return np.full(rows, weights)


def _distinct_rows(columns: list[Array], weights: Array) -> tuple[Array, Array]:
    """One of each kind of row that has any weight, in sorted order, and the sum of its kind's weights.

    A fit then depends neither on the order of the rows, nor on whether one is repeated or has a weight.
    """
    counted = np.flatnonzero(weights)
    keys = [
        column[counted] if column.dtype.kind in "biuf" else np.array(texts_of(column[counted])) for column in columns
    ]
    ranks = np.stack([np.unique(key, return_inverse=True)[1] for key in keys], axis=1)
    _, firsts, kinds = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    return counted[firsts], np.bincount(kinds, weights[counted])
