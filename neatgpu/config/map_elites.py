"""The settings of MAP-Elites. docs/map-elites.md says what each one means."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import Section, SettingError, bounded

MAP_ELITES = "map-elites"
MOST_GRID_CELLS = 10**6
LARGEST_BEHAVIOUR = 1e100  # so that no distance overflows


@dataclass(frozen=True, kw_only=True)
class MapElitesSettings(Section):
    archive: Literal["auto", "grid", "cvt"] = "auto"
    grid: tuple[int, ...] = (32,)
    centroids: int = bounded(1024, 1, 10_000)
    dimensions: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    floor: float | None = None
    scorings: int | None = bounded(None, 1, 1000)
    rescore: float = bounded(0.4, 0.01, 0.9)
    rarity: float = bounded(1.0, 0.0, 10.0)
    tournament: int = bounded(1, 1, 100)
    line: float = bounded(0.3, 0.0, 100.0)
    scale_steps: bool = True
    smallest_step: float = bounded(0.3, 1e-9, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.grid or not all(1 <= side <= MOST_GRID_CELLS for side in self.grid):
            raise SettingError("grid", f"must list sides of 1 to {MOST_GRID_CELLS:,} cells, got {list(self.grid)}")
        if min(self.dimensions, default=0) < 0 or len(set(self.dimensions)) < len(self.dimensions):
            raise SettingError("dimensions", f"must list different places, from 0, got {list(self.dimensions)}")
        if len(self.low) != len(self.high):
            raise SettingError("low", f"must have as many numbers as high, got {len(self.low)} and {len(self.high)}")
        for low, high in zip(self.low, self.high, strict=True):
            if not -LARGEST_BEHAVIOUR < low < high < LARGEST_BEHAVIOUR:
                raise SettingError("low", f"must be below high, both within ±{LARGEST_BEHAVIOUR}, got {low} and {high}")
