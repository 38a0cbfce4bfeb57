"""The settings of MAP-Elites."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import Section, SettingError, bounded

MAP_ELITES = "map-elites"
MOST_GRID_CELLS = 10**6
LARGEST_BEHAVIOUR = 1e100  # so that no distance overflows


@dataclass(frozen=True, kw_only=True)
class MapElitesSettings(Section):
    """With `search = "map-elites"`, behaviours are divided into cells, and each keeps its fittest genome: its elite."""

    archive: Literal["auto", "grid", "cvt"] = "auto"
    """The shape of the cells: a `"grid"`, or with `"cvt"` the regions around evenly spread centroids. `"auto"` takes a
    grid if the map has one or two axes, or if `grid` lists several sides.
    """
    grid: tuple[int, ...] = (32,)
    """The cells along each axis of a grid, as a list of one number, or of one per axis. A grid may have at most a
    million cells.
    """
    centroids: int = bounded(1024, 1, 10_000)
    """The number of cells with `"cvt"`. They are the same in every run, so two runs' maps can be compared."""
    dimensions: tuple[int, ...] = ()
    """Which numbers of a behaviour, counted from 0, are the map's axes. An empty list takes all of them."""
    low: tuple[float, ...] = ()
    """The lower end of the map, as a list of one number, or of one per axis. A behaviour outside the map counts as the
    nearest point in it. With an empty list the map grows to hold every behaviour so far, and starts as 0 to 1 if the
    first ones all lie there.
    """
    high: tuple[float, ...] = ()
    """The upper end of the map, with as many numbers as `low`."""
    floor: float | None = None
    """The QD score adds up the elites' fitness above this. `"none"` takes 0, or the first generation's lowest fitness
    if that is negative. It does not affect the search.
    """
    scorings: int | None = bounded(None, 1, 1000)
    """How many times a genome must have been scored before it can displace any elite, so that luck does not win a cell.
    Its fitness and behaviour are the means. `"none"` takes 1 on a task without noise, and otherwise 3, or 8 from a
    population of 4,096.
    """
    rescore: float = bounded(0.4, 0.01, 0.9)
    """The largest share of a generation that goes to scoring elites and their challengers again, if `scorings` is above
    1.
    """
    rarity: float = bounded(1.0, 0.0, 10.0)
    """How strongly parents are drawn from cells that few genomes have landed in. The odds are that count to the power
    of minus this, so 0 draws evenly.
    """
    tournament: int = bounded(1, 1, 100)
    """Each parent is the fittest of this many that are drawn."""
    line: float = bounded(0.3, 0.0, 100.0)
    """How far a child moves along the line to a second parent, in the genes that both have. This is the standard
    deviation of that move, as a share of the way. With 0 a child has one parent.
    """
    scale_steps: bool = True
    """Whether the run measures the elites' observations, and mutates their weights as if those were standardised."""
    smallest_step: float = bounded(0.3, 1e-9, 1.0)
    """Each child keeps a random share of its weights' and biases' mutation, and of its move along the line, from this
    up to 1. Long steps find new cells, and short ones refine an elite.
    """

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
