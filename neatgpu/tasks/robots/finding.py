"""The twin of a MuJoCo environment, or else one line that says why there is none."""

import inspect
import logging
import types
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from neatgpu.physics.support import UnsupportedModelError, checked_model
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT
from neatgpu.tasks.gym_episode import Env
from neatgpu.tasks.layers import ADDED_BY_MAKE, layers_of, time_limit_of
from neatgpu.tasks.robots.gait import feet_of
from neatgpu.tasks.robots.gymnasium_rules import RULES
from neatgpu.tasks.robots.robot_env import RobotEnv
from neatgpu.tasks.robots.twin import RobotTwin, Rules, describing_gaits, twin_of


def twin_for(factory: Callable[[], Env], name: str, threshold: float | None, gaits: bool = False) -> RobotTwin | None:
    """`factory` makes one of Gymnasium's MuJoCo environments, or a user's robot.

    With `gaits`, the behaviour of a robot that has feet is its gait.
    """
    env = factory()
    limit = time_limit_of(layers_of(env)) or STEPS_WITHOUT_A_TIME_LIMIT
    while isinstance(env, ADDED_BY_MAKE):
        env = env.env
    bare: Any = env.unwrapped
    try:
        if isinstance(env, gym.Wrapper):
            raise UnsupportedModelError(f"the wrapper {type(env).__name__}")
        model = checked_model(bare.model)
        twin = twin_of(bare, model, _rules_for(bare), name=name, max_steps=limit, threshold=threshold)
        return describing_gaits(twin, feet) if gaits and (feet := feet_of(bare)) else twin
    except UnsupportedModelError as feature:
        message = "%s uses %s, which the compiled physics lacks, so it runs in MuJoCo itself"
        logging.getLogger("neatgpu").warning(message, name, feature)
        env.close()
        return None


def _rules_for(env: Any) -> Rules:
    if isinstance(env, RobotEnv):
        return env.rules
    module = type(env).__module__.rpartition(".")[2]
    if module not in RULES:
        raise UnsupportedModelError(f"the rules of {module}")
    defaults = {name: each.default for name, each in inspect.signature(type(env)).parameters.items()}
    return RULES[module](types.SimpleNamespace(**defaults | env.spec.kwargs), env.model)
