"""An attribute of your own, and a rule that uses it: synapses that get used to a signal, each at its own pace.

CartPole without its velocities needs memory. These networks have no recurrent connections, so the rule must supply it.
"""

import dataclasses

from gymnasium import spaces

import neatgpu as ng
from neatgpu.environments.cartpole import cartpole


def transmit(weight, pre, connection, node):
    """Pass on only the part of the signal that the synapse has not yet got used to."""
    fresh = pre - connection.habit
    connection.habit += connection.adaptation * fresh
    return weight * fresh


ng.register_attribute("adaptation", "connection", mean=0.3, std=0.4, power=0.2, low=0.0, high=1.0, distance=1.0)
ng.register_model("adapting", attributes=["adaptation"], connection_state=["habit"], transmit=transmit)


def positions(state, out):
    out[0], out[1] = state[0], state[2]


task = dataclasses.replace(cartpole, observe=positions, observation_space=spaces.Box(-5, 5, (2,)), stands_in_for=None)
result = ng.evolve(task, config={"genome.model": "adapting", "limits.generations": 500}, seed=0)
print("solved:", result.solved)
for connection in result.champion.genome.pruned().connections:
    print(f"{connection.source} -> {connection.target}: adaptation {connection.attributes['adaptation']:.2f}")
