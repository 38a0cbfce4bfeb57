"""Whether a task is still the one that its threshold was set for."""

import contextlib
import dataclasses
import inspect
import pickle
from collections.abc import Mapping
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from neatgpu.errors import describe, is_number, quantity
from neatgpu.tasks.environment import CompiledEnvironment, with_parameters
from neatgpu.tasks.global_generators import seeded_generators
from neatgpu.tasks.gym_ids import threshold_of
from neatgpu.tasks.layers import Layers, layers_of, reward_changers, time_limit_of
from neatgpu.tasks.task import BatchTask, Change

_Task = TypeVar("_Task", bound=BatchTask)
FOR_DRAWING = {"width", "height", "camera_id", "camera_name", "default_camera_config", "max_geom", "visual_options"}
FOR_DRAWING |= {"render_mode", "screen_width", "screen_height", "screen_dim"}
_FOR_MAKING = {"render_mode", "num_envs", "vectorization_mode", "max_episode_steps"}


def changed(task: _Task, how: str | None) -> _Task:
    """The task, which loses its threshold if `how` names a change."""
    if how is not None:
        task.change, task.threshold = Change(how, task.threshold), None
    return task


def change_of_limit(own: int | None, wanted: int | None) -> str | None:
    if wanted == own:
        return None
    return "no time limit" if wanted is None else f"a time limit of {quantity(wanted, 'step')}"


def adapted(
    environment: CompiledEnvironment, parameters: Mapping[str, Any], max_steps: int | None
) -> tuple[CompiledEnvironment, str | None]:
    """A compiled environment with other parameters and another time limit, and the change that those make."""
    new = dataclasses.replace(with_parameters(environment, parameters), max_steps=max_steps or environment.max_steps)
    other = other_value(new.parameters, environment.parameters)
    how = other or change_of_limit(environment.max_steps, new.max_steps)
    # Without its threshold, a success test would be half of what a solution needs. It knows no time limit, though.
    if other or (how and environment.threshold is not None):
        new = dataclasses.replace(new, success=None)
    return new, how


def change_from_registration(layers: Layers, max_steps: int | None) -> str | None:
    """How an environment, cut at `max_steps`, differs from what its id gives, in the first way that is found."""
    bare, limit = layers[-1], min(filter(None, (time_limit_of(layers), max_steps)), default=None)
    registered = bare.spec and gym.registry.get(bare.spec.id)
    if not registered or registered.reward_threshold != bare.spec.reward_threshold:  # made from a spec of the user's
        return _further_wrapper(layers, []) or change_of_limit(time_limit_of(layers), limit)
    if argument := _other_argument(bare, registered):
        return argument
    if bare.spec.entry_point != registered.entry_point:
        return "another entry point than its id has"
    looks_plain = not reward_changers(layers) and limit == registered.max_episode_steps
    if not _is_gymnasiums(bare) and (looks_plain or threshold_of(registered) is None):  # it may allow only one copy
        return _further_wrapper(layers, []) or change_of_limit(time_limit_of(layers), limit)
    plain = _plain_layers(registered, bare)
    return (
        change_of_limit(time_limit_of(plain), limit)
        or _further_wrapper(layers, plain)
        or _other_constant(bare, plain[-1])
    )


def _plain_layers(spec: EnvSpec, bare: Any) -> Layers:
    """Those of a new environment of `bare`'s kind, since only that shows what an entry point adds."""
    arguments = {name: value for name, value in bare.spec.kwargs.items() if name == "render_mode"}
    env: Any
    with seeded_generators():
        if isinstance(bare, gym.vector.VectorEnv):
            env = gym.make_vec(spec, vectorization_mode="vector_entry_point", **arguments)
        else:
            env = gym.make(spec, disable_env_checker=True, **arguments)
    with contextlib.closing(env):
        return layers_of(env)


def _other_argument(bare: Any, registered: EnvSpec) -> str | None:
    defaults = {name: each.default for name, each in inspect.signature(type(bare).__init__).parameters.items()}
    ignored = _FOR_MAKING | FOR_DRAWING if _is_gymnasiums(bare) else _FOR_MAKING
    given = {name: value for name, value in bare.spec.kwargs.items() if name not in ignored}
    return other_value(given, defaults | registered.kwargs)


def _further_wrapper(layers: Layers, plain: Layers) -> str | None:
    found, expected = reward_changers(layers), reward_changers(plain)
    if further := [name for name in found if found.count(name) > expected.count(name)]:
        return f"the wrapper {further[0]}, which may change the rewards"
    return None if found == expected else "other wrappers than its id gives"


def _other_constant(bare: Any, plain: Any) -> str | None:
    """An attribute that was set after the making, as CartPole's length often is. A user's own may be anything."""
    if not _is_gymnasiums(bare):
        return None
    constants = {name: getattr(plain, name, None) for name in vars(bare).keys() - FOR_DRAWING - _FOR_MAKING}
    constants = {name: value for name, value in constants.items() if name[0] != "_" and _is_constant(name, value)}
    return other_value({name: getattr(bare, name) for name in sorted(constants)}, constants)


def _is_constant(name: str, value: object) -> bool:
    """Other lists and arrays are the state of an episode."""
    return is_number(value, below=np.inf) or (name.isupper() and isinstance(value, list | tuple | np.ndarray))


def _is_gymnasiums(bare: Any) -> bool:
    return bool(type(bare).__module__.startswith("gymnasium.envs."))


def other_value(given: Mapping[str, Any], usual: Mapping[str, Any]) -> str | None:
    other = (name for name, value in given.items() if name not in usual or not _is_same(value, usual[name]))
    return next((f"{name} = {describe(given[name])}" for name in other), None)


def _is_same(one: Any, other: Any) -> bool:
    """Gymnasium copies a registration's arguments, so objects without an `==` of their own count by their contents."""
    try:
        return one is other or np.array_equal(one, other) or pickle.dumps(one) == pickle.dumps(other)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return False
