"""The twin of one of Gymnasium's Box2D environments."""

import dataclasses
import functools
import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from neatgpu.errors import describe
from neatgpu.tasks.box2d.lander import lander
from neatgpu.tasks.box2d.twin import PlanarTwin
from neatgpu.tasks.box2d.walker import walker
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT

_MAKERS: dict[object, Callable[..., PlanarTwin]] = {
    "gymnasium.envs.box2d.lunar_lander:LunarLander": lander,
    "gymnasium.envs.box2d.bipedal_walker:BipedalWalker": walker,
}


def usual_arguments(spec: EnvSpec) -> dict[str, Any]:
    parameters = inspect.signature(_MAKERS[spec.entry_point]).parameters
    return {name: each.default for name, each in parameters.items()} | spec.kwargs


def twin_for(spec: EnvSpec, env_args: Mapping[str, Any]) -> PlanarTwin | None:
    """None if the environment has a wrapper or an argument that no twin has."""
    arguments = spec.kwargs | dict(env_args)
    make = _MAKERS.get(spec.entry_point)
    if make is None or spec.additional_wrappers or arguments.keys() - inspect.signature(make).parameters.keys():
        return None
    if others := {name: each for name, each in arguments.items() if not isinstance(each, int | float)}:
        message = "the twin of %s takes only numbers, true and false, so with %s it runs in Box2D itself"
        logging.getLogger("neatgpu").warning(message, spec.id, describe(others))
        return None
    twin = _made(make, tuple((usual_arguments(spec) | arguments).values()))
    limit = spec.max_episode_steps or STEPS_WITHOUT_A_TIME_LIMIT
    return dataclasses.replace(twin, name=spec.id, max_steps=limit, threshold=spec.reward_threshold)


@functools.cache
def _made(make: Callable[..., PlanarTwin], arguments: tuple[float, ...]) -> PlanarTwin:
    """The same functions each time, since it takes seconds to translate them."""
    return make(*arguments)
