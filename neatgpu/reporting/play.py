"""`play`: watching a policy in its Gymnasium environment."""

import contextlib
import dataclasses
import functools
import os
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.kernels.cpu.random import Purpose
from neatgpu.kernels.devices import import_extra, install_hint
from neatgpu.policy.policy import Policy, actor_of_policy, as_policy
from neatgpu.storage.files import StrPath, replacing
from neatgpu.tasks.environment import CompiledEnvironment, with_parameters
from neatgpu.tasks.episodic_task import STEPS_WITHOUT_A_TIME_LIMIT
from neatgpu.tasks.global_generators import seeded_generators
from neatgpu.tasks.gym_episode import Env, EpisodeLoop
from neatgpu.tasks.gym_ids import factory_for, spec_of
from neatgpu.tasks.layers import layers_of, time_limit_of
from neatgpu.tasks.pettingzoo_games import as_gymnasium, names_a_pettingzoo_game, pettingzoo_factory
from neatgpu.tasks.recipe import Recipe, imported, parsed_recipe, policy_and_task
from neatgpu.tasks.registry import names_a_data_file, names_a_robot_file, own_task
from neatgpu.tasks.robots.robot import Robot, robot_in_file
from neatgpu.tasks.seeds import episode_seeds
from neatgpu.tasks.simulator import FirstLane, VectorEnv
from neatgpu.tasks.task import Task

Drawable = StrPath | Robot | CompiledEnvironment | Callable[..., Env]
_TO_BE_DRAWN = (
    'to be drawn, it must take render_mode, list "rgb_array" in metadata["render_modes"], '
    "and return an image from render()"
)
_WITHOUT_A_DISPLAY = (
    "for a video without a display, start Python with MUJOCO_GL=egl, or MUJOCO_GL=osmesa where there is no GPU, "
    "and install the system's EGL or OSMesa library"
)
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
    """Show a policy's episodes in a window or film them, and return their scores. It needs the `video` extra.

    Args:
        source: A policy, a saved one or a run folder.
        task: The task, if the policy does not name its own. A factory must take `render_mode`.
        video: A `.gif` or `.mp4` file to write, in place of a window.
        episodes: How many episodes to play.
        seed: Picks the episodes.
        env_args: As for `evolve`.
    """
    if video is not None and Path(video).suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"the video must be a .gif or an .mp4 file, got {video}")
    seeds = episode_seeds(
        whole_number("seed", seed), Purpose.EVALUATION, whole_number("episodes", episodes, low=1, high=10**4)
    )
    mode = "human" if video is None else "rgb_array"
    policy, factory = _policy_and_factory(source, task, dict(env_args or {}), mode)
    if video is None and not _has_display() and "SDL_VIDEODRIVER" not in os.environ:
        raise UsageError("there is no display for a window; write a file with --video FILE.gif")
    with seeded_generators(), contextlib.closing(as_gymnasium(factory())) as made:
        env, layers = _single(made), layers_of(made)
        if mode not in env.metadata.get("render_modes", ()):
            raise UsageError(f"the environment has no render mode {mode!r}; {_TO_BE_DRAWN}")
        _set_up_mujoco(env)
        player = Policy(policy.genome, env.observation_space, env.action_space, normalization=policy.normalization)
        with _recorder(env, video) as record:
            loop = EpisodeLoop(_RecordingTheStart(env, record), time_limit_of(layers) or STEPS_WITHOUT_A_TIME_LIMIT)
            try:
                return [loop.play(actor_of_policy(player), each, record).score for each in seeds]
            except gym.error.DependencyNotInstalled:
                raise UsageError(f"drawing this environment needs the video extra; {install_hint('video')}") from None


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _set_up_mujoco(env: Env) -> None:
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    if renderer is None:
        return
    if renderer.camera_id == -1:  # Gymnasium 1.4 passes over a model's tracking camera, and a robot runs out of sight
        names = [renderer.model.camera(i).name for i in range(renderer.model.ncam)]
        renderer.camera_id = names.index("track") if "track" in names else -1
    if not _has_display() and os.environ.get("MUJOCO_GL", "glfw") == "glfw":
        renderer._get_viewer = _refuse_a_viewer  # MuJoCo would raise the first time, but abort the process the second


def _refuse_a_viewer(render_mode: str) -> NoReturn:
    raise UsageError(f"MuJoCo has no display to draw on; {_WITHOUT_A_DISPLAY}")


def _policy_and_factory(
    source: Policy | StrPath, task: Drawable | None, env_args: dict[str, Any], mode: str
) -> tuple[Policy, Callable[[], Env]]:
    if isinstance(task, Robot | CompiledEnvironment):
        return as_policy(source), _own_factory(task, Recipe("", env_args, None), mode)
    if callable(task):
        return as_policy(source), functools.partial(_drawn, functools.partial(task, **env_args | {"render_mode": mode}))
    if not isinstance(task, str | os.PathLike | None):
        raise UsageError(f"task must be a name, or a factory that takes render_mode, got {describe(task)}")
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
    if names_a_pettingzoo_game(recipe.name):
        return policy, pettingzoo_factory(recipe.name, recipe.env_args | {"render_mode": mode})
    own = own_task(recipe.name)
    if own is None or getattr(own, "stands_in_for", None):
        factory = factory_for(spec_of(recipe.name), recipe.env_args | {"render_mode": mode}, recipe.max_steps)
        return policy, functools.partial(_drawn, factory)
    if isinstance(own, Task):
        raise UsageError(f"{recipe.name} is not a Gymnasium environment, so there is nothing to draw")
    return policy, _own_factory(own, recipe, mode)


def _drawn(factory: Callable[[], Env]) -> Env:
    """What a factory makes that has been given a `render_mode`."""
    try:
        return factory()
    except (TypeError, UsageError) as error:
        if "render_mode" not in str(error) and "takes no arguments" not in str(error):
            raise
        raise UsageError(f"the environment takes no render_mode; {_TO_BE_DRAWN}") from error


def _own_factory(own: Robot | CompiledEnvironment, recipe: Recipe, mode: str) -> Callable[[], Env]:
    if isinstance(own, CompiledEnvironment) and own.render is None:
        raise UsageError(f"{own.name} has no render function, so there is nothing to draw; give it render=")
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


def _frame_of(env: Env) -> Any:
    try:
        frame: Any = env.render()
    except NotImplementedError:
        frame = None
    except Exception as error:
        if not _is_from_opengl(error):
            raise
        raise UsageError(f"MuJoCo has no OpenGL context to draw in ({error}); {_WITHOUT_A_DISPLAY}") from error
    if np.ndim(frame) not in (2, 3):
        raise UsageError(f"the environment's render() gave {describe(frame)}; {_TO_BE_DRAWN}")
    return frame


def _is_from_opengl(error: Exception) -> bool:
    """Whether MuJoCo's drawing failed as it set itself up. Each back end has its own exceptions for that."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_code.co_name == "__init__" and "mujoco" in frame.f_globals["__name__"] for frame in frames)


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
            yield lambda: writer.append_data(_frame_of(env))
        file.write(Path(folder, "video.mp4").read_bytes())
