"""The model "hebbian": each connection learns by its own evolved rule, at a rate that modulatory connections set.

A modulatory connection adds nothing to its neuron's sum. The terms of all such connections, through tanh, are the
neuron's modulation, which scales the changes of its other weights. So a network can learn to choose when to learn.
"""

import math
from typing import Any

import neatgpu as ng

LIMIT = 10.0  # of a learned weight
COEFFICIENTS = ("hebb_a", "hebb_b", "hebb_c", "hebb_d")


def transmit(weight: float, pre: float, connection: Any, node: Any) -> float:
    if connection.hebb_role == "modulatory":
        node.gathered += weight * pre
        return 0.0
    return weight * pre


def neuron(z: float, node: Any) -> float:
    node.modulation, node.gathered = math.tanh(node.hebb_baseline + node.gathered), 0.0
    return z


def update(weight: float, pre: float, post: float, connection: Any, node: Any) -> float:
    if connection.hebb_role != "plastic":
        return weight
    rule = connection.hebb_a * pre * post + connection.hebb_b * pre + connection.hebb_c * post + connection.hebb_d
    return min(max(weight + node.modulation * connection.hebb_rate * rule, -LIMIT), LIMIT)


def register() -> None:
    """Called when a run or a file first names the model or one of its attributes."""
    ng.register_attribute("hebb_role", "connection", options=["fixed", "plastic", "modulatory"], distance=1.0)
    ng.register_attribute("hebb_rate", "connection", mean=1.0, std=1.0, low=0.0, high=LIMIT)
    for name in COEFFICIENTS:
        ng.register_attribute(name, "connection", std=0.5, power=0.3, low=-1.0, high=1.0)
    ng.register_attribute("hebb_baseline", "node", std=0.5, low=-3.0, high=3.0)
    ng.register_model(
        "hebbian",
        attributes=["hebb_role", "hebb_rate", *COEFFICIENTS, "hebb_baseline"],
        node_state=["gathered", "modulation"],
        transmit=transmit,
        neuron=neuron,
        update=update,
    )
