"""The walker's course. It draws the random numbers that Gymnasium does, so a seed gives the same one."""

import itertools
from collections.abc import Iterator

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.terrain import terrain_of, terrain_shape
from neatgpu.tasks.box2d.twin import PIXELS

STRIDE, LEVEL = 14 / PIXELS, 100 / PIXELS  # between the ground's corners, and their usual height
CORNERS, START_PAD = 200, 20
_MOST_BLOCKS, _STAIR_WIDTH, _PIT_DEPTH = 48, 4, 4
_FRICTION = 2.5


def course_shape(hardcore: bool) -> tuple[int, int]:
    return terrain_shape(CORNERS - 1 + _MOST_BLOCKS * hardcore, 4 if hardcore else 2)


def course(rng: np.random.Generator, hardcore: bool) -> Array:
    builder = _Builder(rng)
    builder.build(hardcore)
    corners = zip(STRIDE * np.arange(CORNERS), builder.heights[:CORNERS], strict=True)
    return terrain_of([*itertools.pairwise(corners), *builder.blocks], _FRICTION, course_shape(hardcore))


class _Builder:
    """Lays stretches of grass, with an obstacle after each if it is hardcore."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._slope = rng, 0.0
        self.heights: list[float] = []
        self.blocks: list[Array] = []

    def build(self, hardcore: bool) -> None:
        obstacles, stretch, was_grass = (self._stump, self._stairs, self._pit), self._grass(START_PAD), True
        while True:
            for height in stretch:
                self.heights.append(height)
                if len(self.heights) > CORNERS:
                    return
            length, kind = self._rng.integers(5, 10), self._rng.integers(1, 4) if hardcore and was_grass else 0
            if len(self.heights) == CORNERS:
                return
            stretch, was_grass = obstacles[kind - 1]() if kind else self._grass(int(length)), not kind

    def _grass(self, length: int) -> Iterator[float]:
        """A random walk that drifts back to its level. After the start, each stretch begins flat."""
        height = self.heights[-1] if self.heights else LEVEL
        for i in range(length):
            if (i or not self.heights) and len(self.heights) < CORNERS:
                self._slope = 0.8 * self._slope + 0.01 * np.sign(LEVEL - height)
                self._slope += self._rng.uniform(-1, 1) / PIXELS if len(self.heights) > START_PAD else 0.0
                height += self._slope
            yield height

    def _stump(self) -> Iterator[float]:
        size = int(self._rng.integers(1, 3))
        self._add_block(0, 0, size, size)
        return self._from_here([0] * size)

    def _pit(self) -> Iterator[float]:
        width = int(self._rng.integers(3, 5))
        for wall in (0, width):
            self._add_block(wall, -_PIT_DEPTH, 1, _PIT_DEPTH)
        return self._from_here([0, *[-_PIT_DEPTH] * width, 0])

    def _stairs(self) -> Iterator[float]:
        rise, count = 1 if self._rng.random() > 0.5 else -1, int(self._rng.integers(3, 5))
        for stair in range(count):
            self._add_block(stair * _STAIR_WIDTH, stair * rise - 1, _STAIR_WIDTH, 1)
        return self._from_here([0, *[(i * rise - 1) / _STAIR_WIDTH for i in range(1, count * _STAIR_WIDTH)]])

    def _from_here(self, rises: list[float]) -> Iterator[float]:
        return iter([self.heights[-1] + STRIDE * rise for rise in rises])

    def _add_block(self, left: int, bottom: int, width: int, height: int) -> None:
        """In strides, from the next corner."""
        corners = np.array([[1, 0], [1, 1], [0, 1], [0, 0]]) * [width, height] + [len(self.heights) + left, bottom]
        self.blocks.append(STRIDE * corners + [0.0, self.heights[-1]])
