"""What a Gymnasium environment is made of: its wrappers, and what they do to its episodes."""

import contextlib
import warnings
from typing import Any

import gymnasium as gym
from gymnasium import vector, wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from neatgpu.errors import UsageError

Layers = list[Any]  # from the outermost wrapper to the bare environment, or to that of a vector's first lane
_WRAPPERS = gym.Wrapper, vector.VectorWrapper
_NORMALIZING = (
    wrappers.NormalizeObservation,
    wrappers.NormalizeReward,
    wrappers.vector.NormalizeObservation,
    wrappers.vector.NormalizeReward,
)
_PLAYING = "step", "reset"
ADDED_BY_MAKE = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
# The classes whose `step` hands rewards and endings on as they are. By name, since some need further packages.
_KEEP_REWARDS = {
    *("Wrapper", "ObservationWrapper", "ActionWrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker"),
    *("VectorWrapper", "VectorObservationWrapper", "VectorActionWrapper", "ArrayConversion", "Autoreset"),
    *("FrameStackObservation", "TimeAwareObservation", "NormalizeObservation", "VectorizeTransformObservation"),
    *("RecordEpisodeStatistics", "RenderCollection", "RecordVideo", "HumanRendering", "DictInfoToList"),
}


def layers_of(env: Any) -> Layers:
    if isinstance(env, _WRAPPERS):
        return [env, *layers_of(env.env)]
    if isinstance(env, SyncVectorEnv):
        if len({id(lane.unwrapped) for lane in env.envs}) < env.num_envs:
            raise UsageError("the lanes of the SyncVectorEnv share one environment; each factory must make a new one")
        return [env, *layers_of(env.envs[0])]
    if isinstance(env, AsyncVectorEnv):  # its lanes are in other processes
        with contextlib.closing(env.env_fns[0]()) as lane:
            return [env, *layers_of(lane)]
    return [env]


def time_limit_of(layers: Layers) -> int | None:
    """The steps after which the environment truncates an episode, if it says so."""
    limits: list[Any] = [layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)]
    if isinstance(bare := layers[-1], vector.VectorEnv):
        stated = bare.spec and bare.spec.kwargs.get("max_episode_steps", bare.spec.max_episode_steps)
        limits.append(stated or getattr(bare, "max_episode_steps", None))
    return min((int(limit) for limit in limits if limit not in (None, -1)), default=None)  # -1 is Gymnasium's "none"


def reward_changers(layers: Layers) -> list[str]:
    """The names of the wrappers that may change scores: those with an unknown `step`, or a user's `reset`."""

    def keeps_rewards(layer: Any) -> bool:
        stepping, resetting = (next(kind for kind in type(layer).__mro__ if name in vars(kind)) for name in _PLAYING)
        are_known = all(kind.__module__.startswith("gymnasium.") for kind in (stepping, resetting))
        return are_known and stepping.__name__ in _KEEP_REWARDS

    return [type(layer).__name__ for layer in layers if isinstance(layer, _WRAPPERS) and not keeps_rewards(layer)]


def statistics_keepers(layers: Layers) -> list[str]:
    """The names of the wrappers whose running statistics are not frozen."""
    return [type(layer).__name__ for layer in layers if isinstance(layer, _NORMALIZING) and layer.update_running_mean]


def warn_of_statistics(layers: Layers) -> None:
    for name in statistics_keepers(layers):
        warnings.warn(
            f"{name} keeps statistics that drift and that no champion saves, so scores mislead; leave it out: "
            "evaluation.normalize = true normalises observations, and rewards need no scaling",
            stacklevel=2,
        )


def may_remember(layers: Layers) -> bool:
    """Whether an episode may depend on earlier ones. Only Gymnasium's plain environments and ours are known not to."""
    inner = [layer for layer in layers if type(layer) not in ADDED_BY_MAKE]
    return any(
        isinstance(layer, _WRAPPERS) or not type(layer).__module__.startswith(("gymnasium.", "neatgpu."))
        for layer in inner
    )
