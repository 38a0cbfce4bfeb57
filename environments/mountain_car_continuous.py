"""MountainCarContinuous-v0: the same valley, with a throttle that costs reward."""

from gymnasium import spaces

import neatgpu as ng

from .mountain_car import OBSERVATIONS, Vector, drive, observe, reset


def step(state: Vector, action: Vector) -> tuple[float, bool]:
    arrived = drive(state, 0.0015 * min(max(action[0], -1.0), 1.0), 0.45)
    return (100.0 if arrived else 0.0) - 0.1 * action[0] ** 2, arrived


mountain_car_continuous = ng.CompiledEnvironment(
    name="MountainCarContinuous-v0",
    observation_space=OBSERVATIONS,
    action_space=spaces.Box(-1.0, 1.0, (1,)),
    max_steps=999,
    threshold=90.0,
    reset=reset,
    observe=observe,
    step=step,
    stands_in_for="gymnasium.envs.classic_control.continuous_mountain_car:Continuous_MountainCarEnv",
)
