"""The action decoder: how a network's outputs become the numbers of an action.

Both devices and the C export compile these rules, and the Python export copies them, so they use only `math`.
"""

import math


def outranks(output: float, highest: float) -> bool:
    """Whether a discrete option replaces the best so far. Of equal outputs the first wins."""
    return output > highest


def signal_of(output: float, unit_range: bool) -> float:
    """An output on the scale from -1 to 1. `unit_range` says that its activation ranges from 0 to 1."""
    return (2.0 * output - 1.0 if unit_range else output) if math.isfinite(output) else 0.0


def binary_action(signal: float) -> float:
    return 1.0 if signal > 0.0 else 0.0


def continuous_action(signal: float, centre: float, radius: float, low: float, high: float) -> float:
    value = centre + radius * signal
    return low if value < low else high if value > high else value
