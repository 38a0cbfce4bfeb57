"""The cells of MAP-Elites: a grid, or a centroidal Voronoi tessellation (CVT), over a box of behaviours."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.map_elites import MOST_GRID_CELLS, MapElitesSettings
from neatgpu.config.schema import SettingError
from neatgpu.errors import quantity
from neatgpu.kernels.layout import Array

_MOST_AXES_OF_A_USUAL_GRID = 2
_SAMPLES_PER_CENTROID, _MOST_SAMPLES, _SAMPLES_AT_ONCE, _LLOYD_STEPS = 16, 2**16, 1024, 10
_MOST_COORDINATES = 2**18  # of all centroids


class Grid(NamedTuple):
    sides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.sides)

    def cells_of(self, points: Array) -> Array:
        """The cell of each point of the unit cube. Cells are numbered with the last axis running fastest."""
        sides = np.array(self.sides)
        places = np.minimum((points * sides).astype(np.int64), sides - 1)
        cells: Array = places @ (self.size // sides.cumprod())
        return cells


class Tessellation(NamedTuple):
    tree: Any  # SciPy's k-d tree of the centroids

    @property
    def size(self) -> int:
        return int(self.tree.n)

    def cells_of(self, points: Array) -> Array:
        """The nearest centroid to each point of the unit cube."""
        cells: Array = self.tree.query(points)[1].astype(np.int64)
        return cells


class BehaviourMap(NamedTuple):
    dimensions: Array  # for each axis, its place in a behaviour
    low: Array
    high: Array
    cells: Grid | Tessellation

    def cells_of(self, behaviours: Array) -> Array:
        """The cell of each behaviour. One outside the box counts as the nearest point of its surface."""
        inside = behaviours[:, self.dimensions].clip(self.low, self.high)
        return self.cells.cells_of((inside - self.low) / np.where(self.high > self.low, self.high - self.low, 1.0))


def behaviour_map(settings: MapElitesSettings, reach: Array) -> BehaviourMap:
    """The map that the settings describe. `reach` is its box where they give none: a row of lows, and one of highs."""
    width = reach.shape[1]
    if max(settings.dimensions, default=0) >= width:
        problem = f"must be places in a behaviour, which has {quantity(width, 'number')}"
        raise SettingError("map_elites.dimensions", f"{problem}, got {list(settings.dimensions)}")
    return map_within(settings, reach[:, list(settings.dimensions or range(width))])


def map_within(settings: MapElitesSettings, box: Array) -> BehaviourMap:
    """The same for a box that has only the map's own axes."""
    dimensions, (low, high) = np.array(settings.dimensions or range(box.shape[1])), box
    if settings.low:
        low, high = (_for_each_axis(name, getattr(settings, name), len(dimensions)) for name in ("low", "high"))
    return BehaviourMap(dimensions, low, high, _cells_for(settings, len(dimensions)))


def widened(reach: Array | None, behaviours: Array) -> Array:
    """The box that holds these behaviours too. First ones that could all be shares get the whole of 0 to 1."""
    if reach is None:
        are_shares = behaviours.min() >= 0 and behaviours.max() <= 1
        reach = np.outer([0.0, 1.0], np.ones(behaviours.shape[1])) if are_shares else behaviours[:1]
    every = np.concatenate([reach, behaviours])
    return np.stack([every.min(axis=0), every.max(axis=0)])


def _for_each_axis(name: str, values: tuple[float, ...], axes: int) -> Array:
    if len(values) not in (1, axes):
        expected = f"one number, or one for each of the map's {quantity(axes, 'axis', 'axes')}"
        raise SettingError(f"map_elites.{name}", f"must have {expected}, got {len(values)}")
    return np.broadcast_to(values, axes)


def _cells_for(settings: MapElitesSettings, axes: int) -> Grid | Tessellation:
    suits_a_grid = axes <= _MOST_AXES_OF_A_USUAL_GRID or len(settings.grid) > 1
    if settings.archive == "cvt" or (settings.archive == "auto" and not suits_a_grid):
        if settings.centroids * axes > _MOST_COORDINATES:
            problem = f"times the map's {axes:,} axes must be at most {_MOST_COORDINATES:,}"
            raise SettingError("map_elites.centroids", f"{problem}; use fewer, or map_elites.dimensions")
        return _tessellation(settings.centroids, axes)
    grid = Grid(tuple(_for_each_axis("grid", settings.grid, axes).tolist()))
    if grid.size > MOST_GRID_CELLS:
        problem = f"gives over {MOST_GRID_CELLS:,} cells on {quantity(axes, 'axis', 'axes')}"
        raise SettingError("map_elites.grid", f'{problem}; use fewer, or map_elites.dimensions, or archive = "cvt"')
    return grid


@functools.lru_cache(2)
def _tessellation(count: int, axes: int) -> Tessellation:
    """The k-means of uniform samples. They are the same in every run, so that the maps of two runs compare."""
    from scipy.spatial import KDTree

    samples = np.random.default_rng(0).random((min(_SAMPLES_PER_CENTROID * count, _MOST_SAMPLES), axes))
    centroids = samples[:count]
    for _ in range(_LLOYD_STEPS):
        centroids = _recentred(centroids, samples)
    return Tessellation(KDTree(centroids))


def _recentred(centroids: Array, samples: Array) -> Array:
    """A step of Lloyd's method. SciPy's k-means would hold the distances of all pairs at once, which take gigabytes."""
    from scipy.cluster.vq import vq

    parts = np.split(samples, range(_SAMPLES_AT_ONCE, len(samples), _SAMPLES_AT_ONCE))
    nearest = np.concatenate([vq(part, centroids)[0] for part in parts])
    sums, counts = np.zeros_like(centroids), np.bincount(nearest, minlength=len(centroids))[:, None]
    np.add.at(sums, nearest, samples)
    return np.where(counts > 0, sums / np.maximum(counts, 1), centroids)
