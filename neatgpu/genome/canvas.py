"""Drawing in axes that the user gives. Importing this module loads matplotlib."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neatgpu.errors import UsageError, describe

Panels = Axes | Iterable[Axes]


def checked_axes(ax: Panels, most: int = 1) -> list[Axes]:
    """What was given as `ax` to a plot that has `most` panels."""
    given = list(ax.flat if isinstance(ax, np.ndarray) else ax) if isinstance(ax, Iterable) else [ax]
    if not 0 < len(given) <= most or not all(isinstance(each, Axes) for each in given):
        expected = "a matplotlib Axes" + f", or a list of up to {most} of them" * (most > 1)
        raise UsageError(f"ax must be {expected}, got {describe(ax)}")
    return given


def figure_of(axes: Axes) -> Figure:
    """The whole figure, even of axes in a subfigure."""
    figure = axes.figure.figure
    assert isinstance(figure, Figure)
    return figure
