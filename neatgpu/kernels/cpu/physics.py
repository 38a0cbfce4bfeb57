"""A compiled environment's functions as plug-ins that serve many lanes per call. They run in float64.

Tables have a column for each of `GROUP` lanes, so that the compiler can turn the loop over them into vector
instructions. A plug-in cannot raise, so it sets `fault[0]` when an index lies outside its array.
"""

import functools
from typing import Any, NamedTuple

from neatgpu.kernels.cpu.intrinsics import strided
from neatgpu.kernels.cpu.plugins import COUNT, FLOAT64S, compile_plugin
from neatgpu.kernels.cuda.subset import lowered_physics, naming_the_line
from neatgpu.kernels.episodes import Physics
from neatgpu.kernels.layout import Array

GROUP = 32  # lanes

# Bound by compile_plugin.
observe: Any = None
step: Any = None
chosen: Any = None
score: Any = None
behaviour: Any = None
state_size = observation_size = action_size = noise_size = behaviour_size = 0


class PhysicsAddresses(NamedTuple):
    observe: int
    step: int
    finish: int


@functools.lru_cache(maxsize=32)
def physics_addresses(physics: Physics) -> PhysicsAddresses:
    bindings = physics._asdict() | {
        "step": physics.step if physics.noise_size else _ignoring_noise(physics.step),
        "chosen": _whole_action if physics.discrete else _vector_action,
        "score": physics.score or _total_reward,
        "behaviour": physics.behaviour or _no_behaviour,
    }
    with naming_the_line(lambda: lowered_physics(physics)):
        return PhysicsAddresses(
            compile_plugin(_observe_lanes, (FLOAT64S, FLOAT64S, COUNT, FLOAT64S), bindings),
            compile_plugin(_step_lanes, (FLOAT64S, FLOAT64S, FLOAT64S, FLOAT64S, COUNT, FLOAT64S), bindings),
            compile_plugin(_finish_lane, (FLOAT64S, COUNT, FLOAT64S, COUNT, FLOAT64S, FLOAT64S), bindings),
        )


def _whole_action(action: Array) -> int:
    return int(action[0])


def _vector_action(action: Array) -> Array:
    return action


def _ignoring_noise(plain_step: Any) -> Any:
    def noisy_step(state: Array, action: Array, noise: Array) -> Any:
        return plain_step(state, action)

    return noisy_step


def _total_reward(state: Array, total: float, steps: int) -> float:
    return total


def _no_behaviour(state: Array, out: Array) -> None:
    pass


def _observe_lanes(states: Array, observations: Array, lanes: int, fault: Array) -> None:
    try:
        for lane in range(lanes):
            observe(strided(states, lane, state_size, GROUP), strided(observations, lane, observation_size, GROUP))
    except Exception:
        fault[0] = 1.0


def _step_lanes(states: Array, actions: Array, noise: Array, results: Array, lanes: int, fault: Array) -> None:
    try:
        for lane in range(lanes):
            results[lane], results[GROUP + lane] = step(
                strided(states, lane, state_size, GROUP),
                chosen(strided(actions, lane, action_size, GROUP)),
                strided(noise, lane, noise_size, GROUP),
            )
    except Exception:
        fault[0] = 1.0


def _finish_lane(states: Array, lane: int, totals: Array, steps: int, out: Array, fault: Array) -> None:
    state = strided(states, lane, state_size, GROUP)
    try:
        totals[lane] = score(state, totals[lane], steps)
        behaviour(state, strided(out, 0, behaviour_size, 1))
    except Exception:
        fault[0] = 1.0
