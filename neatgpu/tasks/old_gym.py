"""Recognising the API of Gym before 0.26, whose faults otherwise surface deep inside some wrapper."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from neatgpu.errors import UsageError, quantity
from neatgpu.tasks.layers import layers_of

_RESET = "reset(self, *, seed=None, options=None) must return (observation, info)"
_STEP = "step must return (observation, reward, terminated, truncated, info)"


def refuse_old_class(env: object) -> None:
    if any(kind.__module__.startswith("gym.") for kind in type(env).__mro__):
        raise UsageError(
            f"{type(env).__name__} is an environment of the old package gym; derive it from gymnasium.Env, "
            "or wrap it with the package shimmy"
        )


@contextlib.contextmanager
def naming_old_methods(env: Any) -> Iterator[None]:
    """If the block fails as the old API would make it, try the environment from its inside out, and name the layer."""
    try:
        yield
    except (TypeError, ValueError, LookupError, AttributeError, AssertionError):
        for layer in reversed(layers_of(env)):
            fault = None
            if isinstance(layer, gym.Env) and not type(layer).__module__.startswith("neatgpu."):
                with contextlib.suppress(Exception):  # it has another fault, which is raised below
                    fault = _fault_of(layer, is_wrapped=layer is not env)
            if fault:
                raise UsageError(f"{type(layer).__name__} has the old Gym API: {fault}") from None
        raise


def _fault_of(env: gym.Env[Any, Any], is_wrapped: bool) -> str | None:
    arguments: dict[str, Any] = {"seed": 0, "options": None} if is_wrapped else {"seed": 0}
    try:
        inspect.signature(env.reset).bind(**arguments)
    except TypeError:
        return f"its reset takes no {' or no '.join(arguments)}, but {_RESET}"
    start: Any = env.reset(**arguments)
    if not isinstance(start, tuple) or len(start) != 2 or not isinstance(start[1], dict | None):
        return f"its reset gives no info, but {_RESET}"
    count = len(env.step(env.action_space.sample()))
    return None if count == 5 else f"its step gives {quantity(count, 'value')}, but {_STEP}"
