"""Tasks by name, and the presets that lie beside their modules."""

import importlib.metadata
import importlib.util
import os
from pathlib import Path
from typing import Any

import gymnasium as gym

from neatgpu.errors import UsageError, describe
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.gym_ids import import_user_module
from neatgpu.tasks.pettingzoo_games import is_pettingzoo, names_a_pettingzoo_game
from neatgpu.tasks.robots.robot import Robot
from neatgpu.tasks.task import Task
from neatgpu.tasks.two_players import AgainstOpponent

ENTRY_POINT_GROUP = "neatgpu.tasks"
DEFAULT_PRESET, DATASET_PRESET, ROBOT_PRESET, GAME_PRESET = "default", "dataset", "robot", "game"
_PRESETS_OF_KINDS = {
    DATASET_PRESET: Dataset.__module__,
    ROBOT_PRESET: Robot.__module__,
    GAME_PRESET: AgainstOpponent.__module__,
}
_GENERAL_PRESETS = Path(__file__).parents[1] / "presets"
_BUILT_IN = {
    "Acrobot-v1": "neatgpu.environments.acrobot:acrobot",
    "CartPole-v1": "neatgpu.environments.cartpole:cartpole",
    "MountainCar-v0": "neatgpu.environments.mountain_car:mountain_car",
    "MountainCarContinuous-v0": "neatgpu.environments.mountain_car_continuous:mountain_car_continuous",
    "Pendulum-v1": "neatgpu.environments.pendulum:pendulum",
    "double-pole": "neatgpu.environments.double_pole:double_pole",
    "double-pole-no-velocity": "neatgpu.environments.double_pole_no_velocity:double_pole_no_velocity",
    "maze": "neatgpu.environments.maze:maze",
    "squares": "neatgpu.environments.squares:squares",
    "tic-tac-toe": "neatgpu.environments.tic_tac_toe:tic_tac_toe",
    "t-maze": "neatgpu.environments.t_maze:t_maze",
    "xor": "neatgpu.environments.xor:xor",
}
# Gymnasium's ids for the built-in environments that it lacks, with each one's name, time limit and threshold.
_GYMNASIUM_IDS = {
    "neatgpu/DoublePole-v0": ("double-pole", 100_000, 100_000.0),
    "neatgpu/DoublePoleNoVelocity-v0": ("double-pole-no-velocity", 1000, None),
    "neatgpu/Maze-v0": ("maze", 200, -5.0),
    "neatgpu/TMaze-v0": ("t-maze", 40, 0.85),
}
_ROBOT_NAMES = "InvertedPendulum InvertedDoublePendulum Reacher Swimmer Hopper Walker2d HalfCheetah Ant"
GYMNASIUM_ROBOTS = [f"{name}-v5" for name in _ROBOT_NAMES.split()]
# The files of the presets for Gymnasium's ids, by their suffix.
_GYMNASIUM_PRESETS = {
    ".toml": {
        **dict.fromkeys(["BipedalWalker-v3", "HalfCheetah-v5", "Hopper-v5"], "walking"),
        **{"InvertedDoublePendulum-v5": "double_pendulum", "LunarLander-v3": "lander", "Swimmer-v5": "swimmer"},
    },
    ".es.toml": {
        **dict.fromkeys(["BipedalWalker-v3", "BipedalWalkerHardcore-v3"], "walker"),
        **dict.fromkeys(["LunarLander-v3", "LunarLanderContinuous-v3"], "lander"),
    },
}
_WON_BY_ES = [*GYMNASIUM_ROBOTS, *_GYMNASIUM_PRESETS[".es.toml"], "Pendulum-v1", "double-pole", "tic-tac-toe"]
_MJX_MODULE = "neatgpu.environments.mjx"
_MJX_ROBOTS = {f"neatgpu/{name}MJX-v0": name.lower() for name in ("Hopper", "HalfCheetah", "Walker2d", "Ant")}


def register_with_gymnasium() -> None:
    for env_id, (name, steps, threshold) in _GYMNASIUM_IDS.items():
        if env_id not in gym.registry:
            entry_point = f"{__name__}:{plain_environment.__name__}"
            gym.register(env_id, entry_point, threshold, max_episode_steps=steps, kwargs={"name": name})
    for env_id, robot in _MJX_ROBOTS.items():
        if env_id not in gym.registry:
            entry_point = f"{_MJX_MODULE}:MJXVectorEnv"
            gym.register(env_id, vector_entry_point=entry_point, max_episode_steps=1000, kwargs={"robot": robot})


def plain_environment(name: str, render_mode: str | None = None) -> gym.Env[Any, Any]:
    """A built-in environment for Gymnasium's registry, without its time limit, which Gymnasium adds."""
    if render_mode is not None:
        raise UsageError(f"{name} cannot be drawn, so render_mode must be None, got {describe(render_mode)}")
    environment = own_task(name)
    assert isinstance(environment, CompiledEnvironment)
    return environment.to_gymnasium().unwrapped


def registered_tasks() -> dict[str, str]:
    """The name of each registered task, with its `module:attribute`."""
    plugins = {entry.name: entry.value for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)}
    return plugins | _BUILT_IN


def _location(name: str) -> str | None:
    """A registered task's `module:attribute`. Built-in ones are spared the search of every installed package."""
    return _BUILT_IN.get(task_named(name)) or registered_tasks().get(name)


def task_named(name: str) -> str:
    """A task's own name, also if it was given by the id under which Gymnasium knows it."""
    return _GYMNASIUM_IDS[name][0] if name in _GYMNASIUM_IDS else name


def names_a_file(task: object) -> bool:
    """Whether a task is a file. Its form alone decides, so that a name means the same in every folder."""
    if isinstance(task, str):
        return os.path.isabs(task) or task.lower().endswith((".csv", ".tsv", ".xml"))
    return isinstance(task, Path)


def names_a_robot_file(task: object) -> bool:
    return names_a_file(task) and str(task).lower().endswith(".xml")


def names_a_data_file(task: object) -> bool:
    return names_a_file(task) and not names_a_robot_file(task)


def own_task(name: str) -> Task | CompiledEnvironment | Robot | None:
    """What a registered name or a `module:attribute` stands for. None leaves the name to Gymnasium."""
    module, _, attribute = (_location(name) or name).rpartition(":")
    found = getattr(import_user_module(module), attribute, None) if module else None
    return found if isinstance(found, Task | CompiledEnvironment | Robot) else None


def task_preset(name: str, suffix: str = ".toml") -> Path | None:
    """The TOML file beside the task's module, with the module's name, or ours for a Gymnasium id."""
    if stem := _GYMNASIUM_PRESETS.get(suffix, {}).get(name):
        return _GENERAL_PRESETS / "gymnasium" / f"{stem}{suffix}"
    unregistered = _PRESETS_OF_KINDS | dict.fromkeys(_MJX_ROBOTS, _MJX_MODULE)
    if suffix != ".toml":
        unregistered |= dict.fromkeys(GYMNASIUM_ROBOTS, Robot.__module__)
    module = unregistered.get(name) or (_location(name) or "").rpartition(":")[0]
    spec = importlib.util.find_spec(module) if module else None
    file = Path(spec.origin).with_suffix(suffix) if spec and spec.origin else None
    return file if file and file.is_file() else None


def _general_presets() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_GENERAL_PRESETS.glob("*.toml"))}


def is_general(preset: object) -> bool:
    """Whether a preset is one for all tasks, which lies over their own."""
    return isinstance(preset, str) and preset in _general_presets()


def preset_files(preset: str, task: object = None) -> list[Path]:
    """The files of changes that a preset stands for, in the order in which they apply.

    A general preset lies over the task's own, and `MODULE.PRESET.toml` beside the task's module lies over both.
    """
    general = _general_presets()
    known = [DEFAULT_PRESET, *general, *_PRESETS_OF_KINDS, *_GYMNASIUM_PRESETS[".toml"], *_MJX_ROBOTS]
    if preset not in known and not (isinstance(preset, str) and _location(preset)):
        raise UsageError(f"unknown preset {describe(preset)}; there are {', '.join([*known, *registered_tasks()])}")
    files = [task_preset(preset)]
    if preset in general:
        name = own_preset(task) if own_preset(task) in _PRESETS_OF_KINDS else task if isinstance(task, str) else ""
        files = [task_preset(name), general[preset], task_preset(name, f".{preset}.toml")]
    return [file for file in files if file]


def prefers_es(task: object) -> bool:
    """Whether the preset es does better on the task than classic NEAT."""
    return (isinstance(task, str) and task in _WON_BY_ES) or own_preset(task) == ROBOT_PRESET


def own_preset(task: object) -> str:
    """The name of the preset that a task gets unless another is asked for."""
    if isinstance(task, Dataset) or names_a_data_file(task):
        return DATASET_PRESET
    if _is_robot(task) or names_a_robot_file(task):
        return ROBOT_PRESET
    if isinstance(task, str) and task_preset(task):
        return task
    if names_a_pettingzoo_game(task) or is_pettingzoo(task):
        return GAME_PRESET
    own = own_task(task) if isinstance(task, str) and ":" in task else task
    return ROBOT_PRESET if _is_robot(own) else GAME_PRESET if _is_game(own) else DEFAULT_PRESET


def names_a_game(name: str) -> bool:
    return names_a_pettingzoo_game(name) or (not names_a_file(name) and _is_game(own_task(name)))


def names_a_planar_task(name: str) -> bool:
    own = None if names_a_file(name) else own_task(name)
    return isinstance(own, CompiledEnvironment) and own.is_robot


def _is_game(task: object) -> bool:
    return task.self_play if isinstance(task, Task) else isinstance(task, CompiledEnvironment) and bool(task.player)


def _is_robot(task: object) -> bool:
    return isinstance(task, Robot) or (isinstance(task, CompiledEnvironment) and task.is_robot)
