"""A user's own robot, as they describe it. This much needs no MuJoCo."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import gymnasium as gym

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.kernels.devices import import_extra
from neatgpu.storage.files import StrPath
from neatgpu.tasks.checking import is_function_of

_SETTINGS = ("frame_skip", "max_steps", "reset_noise", "threshold", "feet")


@dataclass(frozen=True, eq=False)
class Robot:
    """A MuJoCo model file, and the task that the robot has. It runs in compiled physics on either device.

    Its three functions must keep to the Python that compiles. Their argument `data` has these members, of which only
    those that are read are computed:

    - `qpos` and `qvel` are the joints' positions and speeds.
    - `xpos` has a row for each body's position, and `xmat` one for its rotation, as 9 numbers.
    - `site_xpos` has a row for each site's position.
    - `qpos_rate` and `xpos_rate` are the change of `qpos` and `xpos` over this action, for each second.
    - `cfrc_ext` has a row for each body, with the torque and the force of its contacts.
    - `qfrc_constraint` is the force of limits and contacts on each degree of freedom.
    - `body_id(name)` and `site_id(name)` give the row of a named body or site.

    Attributes:
        model: The path of the MuJoCo file.
        reward: `reward(data, action)` returns a number for each step. By default it is the speed along x.
        terminated: `terminated(data)` says whether the episode ends here. By default it never does.
        observation: `observation(data)` returns a vector of fixed length. By default it has the joints' positions and
            speeds.
        frame_skip: The model's time steps for each action. By default they make up 0.02 seconds.
        max_steps: The most actions in an episode.
        reset_noise: The most by which a joint's first position and speed differ from the model's, or from its first
            keyframe.
        threshold: The mean score that counts as solved.
        feet: The names of the bodies whose time on the ground describes a gait, with `evaluation.gaits`. By default
            they are the ends of the limbs that can touch the ground, or only those with "foot" in their names, if any
            have.
    """

    model: StrPath
    _: KW_ONLY
    reward: Callable[[Any, Any], float] | None = None
    terminated: Callable[[Any], bool] | None = None
    observation: Callable[[Any], Any] | None = None
    frame_skip: int | None = None
    max_steps: int = 1000
    reset_noise: float = 0.01
    threshold: float | None = None
    feet: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike):
            raise UsageError(f"a robot's model is the path of a MuJoCo file, got {describe(self.model)}")
        object.__setattr__(self, "model", os.path.abspath(self.model))
        whole_number("max_steps", self.max_steps, low=1, high=2**31 - 1)
        if self.frame_skip is not None:
            whole_number("frame_skip", self.frame_skip, low=1, high=10_000)
        if real_number("reset_noise", self.reset_noise) < 0:
            raise UsageError(f"reset_noise must not be negative, got {self.reset_noise}")
        if self.threshold is not None:
            real_number("threshold", self.threshold)
        if self.feet is not None:
            object.__setattr__(self, "feet", _checked_feet(self.feet))
        for name, arguments in (("reward", ["data", "action"]), ("terminated", ["data"]), ("observation", ["data"])):
            function = getattr(self, name)
            if function is not None and not is_function_of(function, len(arguments)):
                rule = f"a plain function of ({', '.join(arguments)})"
                raise UsageError(f"{name} must be {rule}, got {describe(function)}")

    def to_gymnasium(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """The task in real MuJoCo, with its functions uncompiled. `render_mode` is Gymnasium's."""
        import_extra("mujoco", "mujoco")
        from neatgpu.tasks.robots.robot_env import Goal, RobotEnv

        goal = Goal(self.reward, self.terminated, self.observation)
        env = RobotEnv(str(self.model), goal, self.frame_skip, self.reset_noise, render_mode)
        if self.feet is not None:
            env.name_feet(self.feet)
        return gym.wrappers.TimeLimit(env, self.max_steps)


def _checked_feet(feet: object) -> tuple[str, ...]:
    names = tuple(feet) if isinstance(feet, list | tuple) else ()
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise UsageError(f"feet must list the names of different bodies, got {describe(feet)}")
    return names


def robot_in_file(path: StrPath, env_args: Mapping[str, Any]) -> Robot:
    if unknown := sorted(env_args.keys() - set(_SETTINGS)):
        raise UsageError(f"the env_args of a robot's file are {', '.join(_SETTINGS)}, got {describe(unknown[0])}")
    return Robot(path, **env_args)
