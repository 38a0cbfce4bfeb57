"""A Gymnasium vector environment behind flat arrays, whatever its array library and its autoreset mode."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.dlpack import giver_like, home_of, taken
from neatgpu.kernels.layout import Array
from neatgpu.policy.batched_spaces import batch_of_actions, batch_reader, parts_of
from neatgpu.policy.masks import MASK_KEY, Masking
from neatgpu.policy.spaces import observation_reader
from neatgpu.tasks.global_generators import seed_generators

VectorEnv = gym.vector.VectorEnv[Any, Any, Any]
_IDLE = "idle_after_episode"


class Step(NamedTuple):
    """The results of a step in a vector environment. Each array has a row for each lane."""

    observations: Array  # to act on next
    reached: Array  # what the action led to, even where another episode has begun since
    rewards: Array
    terminated: Array
    ended: Array
    info: dict[str, Any]


def seeds_each_lane(env: VectorEnv) -> bool:
    """Whether `reset` takes a list of seeds."""
    return bool(env.metadata.get("seed_per_lane", isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)))


def obeying_no_limit(env: VectorEnv) -> VectorEnv:
    """Gymnasium's vectorised CartPole takes -1, which means no time limit, for one that every step has passed."""
    if isinstance(bare := env.unwrapped, CartPoleVectorEnv) and bare.max_episode_steps == -1:
        bare.max_episode_steps = np.iinfo(np.int32).max
    return env


class Simulator:
    """A vector environment that takes and gives flat arrays.

    It is reset when it is made, which seeds the global generators too. Its arrays stay on the GPU if they live there
    and `device` is "cuda".
    """

    def __init__(self, env: VectorEnv, seeds: Sequence[int], device: str, one_episode: bool = False) -> None:
        """Reset the environment. `seeds` are those of the first lanes. Any other lanes are stepped too, and hidden.

        With `one_episode`, what a lane gives after its first episode means nothing.
        """
        self.env, self.lanes, self._first_seed = env, len(seeds), seeds[0]
        self._mode = _autoreset_mode(env)
        self.skips_a_step = self._mode is AutoresetMode.NEXT_STEP  # to begin a lane's next episode
        self._seed = [*seeds, *[seeds[0]] * (env.num_envs - len(seeds))] if seeds_each_lane(env) else seeds[0]
        idles = one_episode and getattr(env, _IDLE, False)  # not in the metadata, which wrappers would inherit
        self._reset_arguments = {"options": {_IDLE: True}} if idles else {}
        self._lent: deque[Any] = deque(maxlen=4)  # two steps' actions and masks
        first, info = self._reset()
        _, sample = next(parts_of(env.single_observation_space, first))
        self._give, self._home = giver_like(sample), home_of(sample)
        self.device = self._home if device == "cuda" else "cpu"
        self._read = batch_reader(env.single_observation_space, env.num_envs, self.device)
        self.first_observations = self._read(first)[: self.lanes]
        self._spare = to_device(np.minimum(np.arange(env.num_envs), self.lanes - 1), self.device)
        self._masking = Masking(env.single_action_space)
        self.allowed = self._allowed_by(info)  # (lanes, outputs) for the next step, or None without masks

    def step(self, numbers: Array, last: bool = False) -> Step:
        """Take a step with actions of (lanes, heads).

        After the `last` step every lane begins its first episode again.
        """
        env, lanes = self.env, self.lanes
        numbers = numbers if lanes == env.num_envs else numbers[self._spare]
        batch, *columns, info = env.step(self._kept(batch_of_actions(env.single_action_space, numbers, self._give)))
        if len(columns) != 3 or not isinstance(info, dict):
            raise UsageError("the environment's step must give observations, rewards, terminated, truncated and a dict")
        rewards, terminated, truncated = map(self._column, columns)
        ended = array_module(rewards).logical_or(terminated, truncated)
        observations = reached = self._read(batch)
        self.allowed = self._allowed_by(info)
        if self._mode is AutoresetMode.SAME_STEP:
            reached = self._final(observations, ended, info)
        if last or (self._mode is AutoresetMode.DISABLED and (self.device == "cuda" or ended.any())):
            reached, rewards, terminated = reached.copy(), rewards.copy(), terminated.copy()  # a reset may reuse them
            ended |= last
            batch, beginning = self._reset() if last else self._reset_only(ended)
            observations, self.allowed = self._read(batch), self._after_reset(self._allowed_by(beginning), ended)
        return Step(observations[:lanes], reached[:lanes], rewards[:lanes], terminated[:lanes], ended[:lanes], info)

    def behaviours(self, step: Step) -> Any:
        """`info["behaviour"]` as (lanes, numbers), or None. Only the rows of lanes that ran in this step are valid."""
        now, final = (self._described(info) for info in (step.info, step.info.get("final_info", {})))
        if now is None or final is None:
            return now if final is None else final
        return array_module(now).where(step.ended[:, None], final, now)

    def _reset(self) -> Any:
        seed_generators(self._first_seed)
        start = self.env.reset(seed=self._seed, **self._reset_arguments)  # type: ignore[arg-type]
        return start[0], start[-1]

    def _reset_only(self, lanes: Array) -> Any:
        return self.env.reset(options={"reset_mask": self._kept(self._give(lanes.copy()))})

    def _allowed_by(self, info: object) -> Any:
        if not isinstance(info, dict) or info.get(MASK_KEY) is None or not self._masking.has_choices:
            return None
        masks, has_one, shape = info[MASK_KEY], info.get(f"_{MASK_KEY}"), (self.env.num_envs, -1)
        if isinstance(masks, dict):  # Gymnasium gathers the masks of a Dict space key by key
            masks = np.array(_by_lane(masks, self.env.num_envs), object)
        if _holds_objects(masks):
            masks = np.stack([self._masking.allowed(mask) for mask in masks])
        allowed, unmaskable = taken(masks, self.device) != 0, self._masking.unmaskable
        if allowed.shape[:1] != shape[:1] or allowed.size != self.env.num_envs * len(unmaskable):
            expected = self.env.num_envs, len(unmaskable)
            raise UsageError(f'info["{MASK_KEY}"] must have the shape {expected}, got {allowed.shape}')
        allowed = allowed.reshape(shape) | to_device(unmaskable, self.device)
        return (allowed if has_one is None else allowed | ~taken(has_one, self.device)[:, None])[: self.lanes]

    def _after_reset(self, fresh: Any, ended: Array) -> Any:
        """What is allowed when the lanes that ended have begun again."""
        if fresh is None and self.allowed is None:
            return None
        new, old = (True if each is None else each for each in (fresh, self.allowed))
        return array_module(ended).where(ended[: self.lanes, None], new, old)

    def _kept(self, given: Any) -> Any:
        """Hold an array that was lent to the environment.

        JAX lets go of an array when its readers are queued, so we hold it until later results show that they ran.
        """
        self._lent.append(given)
        return given

    def _described(self, info: dict[str, Any]) -> Any:
        if "behaviour" not in info:
            return None
        rows = info["behaviour"]
        try:
            if _holds_objects(rows):
                spare = next(row for row in rows if row is not None)
                rows = np.array([spare if row is None else row for row in rows], np.float64)
            return taken(rows, self.device).astype(np.float64).reshape(self.env.num_envs, -1)[: self.lanes]
        except (TypeError, ValueError):
            raise UsageError(f'info["behaviour"] must be as many numbers in each lane, got {describe(rows)}') from None

    def _column(self, values: Array) -> Any:
        column = taken(values, self.device)
        if column.shape != (self.env.num_envs,):
            expected = f"a reward, terminated and truncated of shape ({self.env.num_envs},)"
            raise UsageError(f"the environment's step must give {expected}, got {column.shape}")
        return column

    def _final(self, observations: Array, ended: Array, info: dict[str, Any]) -> Any:
        final = info.get("final_obs")
        if final is None:
            return observations
        if not _holds_objects(final):
            return array_module(ended).where(ended[:, None], self._read(final), observations)
        reached, read = observations.copy(), observation_reader(self.env.single_observation_space)
        for lane in np.flatnonzero(to_device(ended, "cpu")).tolist():
            reached[lane] = taken(read(final[lane]), self.device)
        return reached


def _holds_objects(values: Array) -> bool:
    """Whether values are an array of objects, which is how Gymnasium gathers what only some lanes give."""
    return isinstance(values, np.ndarray) and values.dtype == object


def _by_lane(gathered: dict[str, Any], lanes: int) -> list[dict[str, Any]]:
    parts = {key: _by_lane(part, lanes) if isinstance(part, dict) else part for key, part in gathered.items()}
    return [{key: part[lane] for key, part in parts.items()} for lane in range(lanes)]


def _autoreset_mode(env: VectorEnv) -> AutoresetMode:
    mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    try:
        return AutoresetMode(mode)
    except ValueError:
        expected = "a gymnasium.vector.AutoresetMode"
        raise UsageError(f'metadata["autoreset_mode"] must be {expected}, got {describe(mode)}') from None


class FirstLane(gym.Env[Any, Any]):
    """A vector environment as a single one, to watch a policy in. Its observations are flat."""

    def __init__(self, env: VectorEnv) -> None:
        self._env, self.metadata = obeying_no_limit(env), env.metadata
        self.observation_space = gym.spaces.flatten_space(env.single_observation_space)
        self.action_space = env.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._simulator = Simulator(self._env, [seed or 0], "cpu")
        return self._simulator.first_observations[0], self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        numbers = np.concatenate([np.ravel(part) for _, part in parts_of(self.action_space, action)])
        step = self._simulator.step(numbers[None].astype(np.float64))
        terminated = bool(step.terminated[0])
        return step.reached[0], float(step.rewards[0]), terminated, bool(step.ended[0]) and not terminated, self._info()

    def _info(self) -> dict[str, Any]:
        allowed = self._simulator.allowed
        return {} if allowed is None else {MASK_KEY: allowed[0]}

    def render(self) -> Any:
        frames = self._env.render()
        return frames and frames[0]

    def close(self) -> None:
        self._env.close()
