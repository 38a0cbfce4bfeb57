"""Spiking neurons after Izhikevich (2003), as a model of your own, balance CartPole.

Each step of the task is 20 ms. A neuron takes its weighted inputs as a current, and its value is how often it fired.
Its four parameters evolve, between those of regular spiking, fast spiking and bursting cells.
"""

import neatgpu as ng

SUBSTEPS, MILLISECONDS = 40, 0.5
PEAK = 30.0  # mV
GAIN = 10.0  # the current for an argument of 1


def izhikevich(z, node):
    if not node.awake:  # state starts at 0, and a cell near its rest
        node.v, node.u, node.awake = node.c, node.b * node.c, 1.0
    spikes = 0.0
    for _ in range(SUBSTEPS):
        node.v += MILLISECONDS * (0.04 * node.v**2 + 5.0 * node.v + 140.0 - node.u + GAIN * z)
        node.u += MILLISECONDS * node.a * (node.b * min(node.v, PEAK) - node.u)
        if node.v >= PEAK:
            node.v, node.u, spikes = node.c, node.u + node.d, spikes + 1.0
    return spikes


RANGES = {"a": (0.02, 0.1), "b": (0.2, 0.25), "c": (-65.0, -50.0), "d": (2.0, 8.0)}
for name, (low, high) in RANGES.items():
    spread = (high - low) / 4
    ng.register_attribute(name, "node", mean=(low + high) / 2, std=spread, power=spread / 2, low=low, high=high)
ng.register_model("izhikevich", attributes=list(RANGES), node_state=["v", "u", "awake"], neuron=izhikevich)

config = {
    "genome": {"model": "izhikevich", "activation": "identity", "output_activation": "identity"},
    "limits.generations": 200,
}
result = ng.evolve("CartPole-v1", config=config, seed=0)
print("solved:", result.solved)
print("the cell that pushes left:", result.champion.genome.nodes[4].attributes)
