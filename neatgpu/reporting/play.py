"""`play`: watching a policy in its Gymnasium environment."""

import contextlib
import dataclasses
import functools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from neatgpu.errors import UsageError, whole_number
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.devices import import_extra, install_hint
from neatgpu.policy.policy import Policy, actor_of_policy, as_policy
from neatgpu.storage.files import StrPath, replacing
from neatgpu.tasks.environment import CompiledEnvironment, with_parameters
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT
from neatgpu.tasks.gym_episode import Env, EpisodeLoop, time_limit_of
from neatgpu.tasks.gym_ids import factory_for, spec_of
from neatgpu.tasks.recipe import Recipe, imported, parsed_recipe, policy_and_task
from neatgpu.tasks.registry import names_a_data_file, names_a_robot_file, own_task
from neatgpu.tasks.robots.robot import Robot, robot_in_file
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.simulator import FirstLane, VectorEnv
from neatgpu.tasks.task import Task

Drawable = StrPath | Robot | CompiledEnvironment | Callable[..., Env]
_FASTEST_GIF = 50  # viewers slow down frames shorter than 20 ms


def play(
    source: Policy | StrPath,
    task: Drawable | None = None,
    *,
    video: StrPath | None = None,
    episodes: int = 1,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
) -> list[float]:
    """Show episodes in a window, or write them to a .gif or .mp4 file. Returns their scores.

    `task` is needed only if the policy does not name its own. A factory must take `render_mode`.
    """
    if video is not None and Path(video).suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"the video must be a .gif or an .mp4 file, got {video}")
    seeds = episode_seeds(
        whole_number("seed", seed), Purpose.EVALUATION, whole_number("episodes", episodes, low=1, high=10**4)
    )
    mode = "human" if video is None else "rgb_array"
    policy, factory = _policy_and_factory(source, task, dict(env_args or {}), mode)
    if (
        video is None
        and sys.platform == "linux"
        and not {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"} & {*os.environ}
    ):
        raise UsageError("there is no display for a window; write a file with --video FILE.gif")
    with contextlib.closing(_single(factory())) as env, _recorder(env, video) as record:
        if mode not in env.metadata.get("render_modes", ()):
            raise UsageError(f"the environment has no render mode {mode!r}")
        _follow_the_robot(env)
        player = Policy(policy.genome, env.observation_space, env.action_space, normalization=policy.normalization)
        max_steps = time_limit_of(env) or (env.spec and env.spec.max_episode_steps) or STEPS_WITHOUT_A_TIME_LIMIT
        loop = EpisodeLoop(_RecordingTheStart(env, record), max_steps)
        try:
            return [loop.play(actor_of_policy(player), each, record).score for each in seeds]
        except gym.error.DependencyNotInstalled:
            raise UsageError(f"drawing this environment needs the video extra; {install_hint('video')}") from None


def _follow_the_robot(env: Env) -> None:
    """Gymnasium 1.4 passes over a model's tracking camera, so a running robot would leave the picture."""
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    if renderer is not None and renderer.camera_id == -1:
        names = [renderer.model.camera(i).name for i in range(renderer.model.ncam)]
        renderer.camera_id = names.index("track") if "track" in names else -1


def _policy_and_factory(
    source: Policy | StrPath, task: Drawable | None, env_args: dict[str, Any], mode: str
) -> tuple[Policy, Callable[[], Env]]:
    if isinstance(task, Robot | CompiledEnvironment):
        return as_policy(source), _own_factory(task, Recipe("", env_args, None), mode)
    if callable(task):
        return as_policy(source), functools.partial(task, **env_args | {"render_mode": mode})
    name = None if task is None else os.fspath(task)
    if isinstance(source, Policy):
        policy, recipe = source, imported(parsed_recipe(source.recipe), name)
    else:
        policy, recipe = policy_and_task(source, name)
    recipe = recipe._replace(env_args=recipe.env_args | env_args)
    if names_a_data_file(recipe.name):
        raise UsageError(f"{recipe.name} is a dataset, so there is nothing to draw; predict applies the policy to data")
    if names_a_robot_file(recipe.name):
        return policy, _own_factory(robot_in_file(recipe.name, recipe.env_args), recipe._replace(env_args={}), mode)
    own = own_task(recipe.name)
    if own is None or getattr(own, "stands_in_for", None):
        return policy, factory_for(spec_of(recipe.name), recipe.env_args | {"render_mode": mode}, recipe.max_steps)
    if isinstance(own, Task):
        raise UsageError(f"{recipe.name} is not a Gymnasium environment, so there is nothing to draw")
    return policy, _own_factory(own, recipe, mode)


def _own_factory(own: Robot | CompiledEnvironment, recipe: Recipe, mode: str) -> Callable[[], Env]:
    if isinstance(own, CompiledEnvironment) and own.render is None:
        raise UsageError(f"{own.name} has no render function, so there is nothing to draw")
    if isinstance(own, Robot) and recipe.env_args:
        raise UsageError("an ng.Robot takes no env_args")
    own = with_parameters(own, recipe.env_args) if isinstance(own, CompiledEnvironment) else own
    return functools.partial(dataclasses.replace(own, max_steps=recipe.max_steps or own.max_steps).to_gymnasium, mode)


def _single(env: Env | VectorEnv) -> Env:
    return FirstLane(env) if isinstance(env, gym.vector.VectorEnv) else env


class _RecordingTheStart(gym.Wrapper[Any, Any, Any, Any]):
    """Records the frame after each reset."""

    def __init__(self, env: Env, record: Callable[[], None]) -> None:
        super().__init__(env)
        self._record = record

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        start = self.env.reset(**arguments)
        self._record()
        return start


@contextlib.contextmanager
def _recorder(env: Env, video: StrPath | None) -> Iterator[Callable[[], None]]:
    """Give a function that adds a frame to the video.

    Frames stream through ffmpeg, so a long episode needs no memory.
    """
    if video is None:
        yield lambda: None
        return
    imageio, _ = import_extra("imageio.v2", "video"), import_extra("imageio_ffmpeg", "video")
    suffix, rate = Path(video).suffix.lower(), env.metadata.get("render_fps") or 30
    palette = f"fps={min(rate, _FASTEST_GIF)},split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
    gif = {
        "codec": "gif",
        "pixelformat": "pal8",
        "quality": None,
        "ffmpeg_log_level": "error",
        "macro_block_size": 1,
        "output_params": ["-vf", palette, "-f", "gif"],
    }
    with replacing(video) as file, tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"os\.fork\(\) was called")  # JAX fears a fork that only starts ffmpeg
        options = gif if suffix == ".gif" else {"macro_block_size": 2}
        with imageio.get_writer(Path(folder, "video.mp4"), format="FFMPEG", fps=rate, **options) as writer:
            yield lambda: writer.append_data(env.render())
        file.write(Path(folder, "video.mp4").read_bytes())
