"""The names of a policy's inputs and outputs: its dataset's columns, or those of the built-in task in its recipe."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from neatgpu.policy.policy import Policy, schema_of
from neatgpu.policy.schema import Schema
from neatgpu.tasks.recipe import Recipe, parsed_recipe
from neatgpu.tasks.registry import task_named

_LONGEST_CAPTION = 60


class Names(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def labelled(self) -> dict[str, tuple[str, ...]]:
        """The names under the keys that the exports give them."""
        return {"input_names": self.inputs, "output_names": self.outputs}


def _named(inputs: str, outputs: str) -> Names:
    return Names(tuple(inputs.split(", ")), tuple(outputs.split(", ")))


def _each(owners: str, *quantities: str) -> str:
    return ", ".join(f"{owner} {quantity}" for owner in owners.split(", ") for quantity in quantities)


def _planar_robot(joints: str) -> Names:
    positions = f"height, {_each(f'torso, {joints}', 'angle')}"
    return _named(f"{positions}, x velocity, z velocity, {_each(f'torso, {joints}', 'spin')}", _each(joints, "torque"))


def _ant() -> Names:
    joints = "hip 1, ankle 1, hip 2, ankle 2, hip 3, ankle 3, hip 4, ankle 4"
    bodies = f"torso, {_each('leg 1, leg 2, leg 3, leg 4', 'base', 'upper', 'lower')}"
    contacts = _each(bodies, *(f"contact {kind} {axis}" for kind in ("torque", "force") for axis in "xyz"))
    positions = f"height, {_each('orientation', *'wxyz')}, {_each(joints, 'angle')}"
    velocities = f"{_each('x, y, z', 'velocity')}, {_each(f'x, y, z, {joints}', 'spin')}"
    motors = "hip 4, ankle 4, hip 1, ankle 1, hip 2, ankle 2, hip 3, ankle 3"
    return _named(f"{positions}, {velocities}, {contacts}", _each(motors, "torque"))


_CELLS = ", ".join(f"row {row} column {column}" for row in range(11) for column in range(11))
_BOARD = _each("top, middle, bottom", "left", "centre", "right")
_LANDER = "x, y, x velocity, y velocity, angle, spin, leg 1 contact, leg 2 contact"
_WALKER = _named(
    "hull angle, hull spin, x velocity, y velocity, "
    + _each("leg 1, leg 2", "hip angle", "hip spin", "knee angle", "knee spin", "contact")
    + f", {_each('lidar', *'0123456789')}",
    _each("leg 1, leg 2", "hip torque", "knee torque"),
)
_BUILT_IN = {
    "Acrobot-v1": _named(
        f"{_each('upper, lower', 'angle cos', 'angle sin')}, upper spin, lower spin", "torque -1, no torque, torque +1"
    ),
    "CartPole-v1": _named("cart position, cart velocity, pole angle, pole spin", "push left, push right"),
    "MountainCar-v0": _named("position, velocity", "push left, coast, push right"),
    "MountainCarContinuous-v0": _named("position, velocity", "force"),
    "Pendulum-v1": _named("angle cos, angle sin, spin", "torque"),
    "double-pole": _named(f"cart position, cart velocity, {_each('long pole, short pole', 'angle', 'spin')}", "force"),
    "double-pole-no-velocity": _named("cart position, long pole angle, short pole angle", "force"),
    "maze": _named(
        _each("range", "right", "ahead right", "ahead", "ahead left", "left", "behind")
        + f", {_each('goal', 'ahead', 'behind', 'left', 'right')}",
        "turn, speed",
    ),
    "squares": _named(_CELLS, _CELLS),
    "tic-tac-toe": _named(_BOARD, _BOARD),
    "t-maze": _named("at the junction, reward", "turn"),
    "xor": _named("a, b", "a xor b"),
    "LunarLander-v3": _named(_LANDER, "no engine, left engine, main engine, right engine"),
    "LunarLanderContinuous-v3": _named(_LANDER, "main engine, side engines"),
    "BipedalWalker-v3": _WALKER,
    "BipedalWalkerHardcore-v3": _WALKER,
    "InvertedPendulum-v5": _named("cart position, pole angle, cart velocity, pole spin", "force"),
    "InvertedDoublePendulum-v5": _named(
        "cart position, lower angle sin, upper angle sin, lower angle cos, upper angle cos, "
        "cart velocity, lower spin, upper spin, constraint force",
        "force",
    ),
    "Reacher-v5": _named(
        "shoulder angle cos, elbow angle cos, shoulder angle sin, elbow angle sin, target x, target y, "
        "shoulder spin, elbow spin, miss x, miss y",
        "shoulder torque, elbow torque",
    ),
    "Swimmer-v5": _named(
        "head angle, joint 1 angle, joint 2 angle, x velocity, y velocity, head spin, joint 1 spin, joint 2 spin",
        "joint 1 torque, joint 2 torque",
    ),
    "Hopper-v5": _planar_robot("thigh, leg, foot"),
    "Walker2d-v5": _planar_robot(_each("right, left", "thigh", "leg", "foot")),
    "HalfCheetah-v5": _planar_robot(_each("back, front", "thigh", "shin", "foot")),
    "Ant-v5": _ant(),
}


def names_of(policy: Policy, otherwise: Recipe | None = None) -> Names:
    """A name for every input and output, which is x0, y0 and so on where nothing is known.

    `otherwise` is the task of a policy that records none.
    """
    inputs, outputs = range(policy.genome.inputs), range(policy.genome.outputs)
    return known_names(policy, otherwise) or Names(tuple(f"x{i}" for i in inputs), tuple(f"y{i}" for i in outputs))


def known_names(policy: Policy, otherwise: Recipe | None = None) -> Names | None:
    if (schema := schema_of(policy)) is not None:
        return _of_dataset(schema)
    recipe = parsed_recipe(policy.recipe) or otherwise
    names = recipe and _of_task(recipe.name, recipe.env_args)
    fits = names and tuple(map(len, names)) == (policy.genome.inputs, policy.genome.outputs)
    return names if fits else None


def captions_of(policy: Policy) -> dict[int, str]:
    """The known names as captions, by node id."""
    names = known_names(policy) or Names((), ())
    by_id = {-1 - i: name for i, name in enumerate(names.inputs)} | dict(enumerate(names.outputs))
    return {node_id: caption_of(name) for node_id, name in by_id.items()}


def caption_of(name: str) -> str:
    """A name as one short line that can be printed."""
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
    return line if len(line) <= _LONGEST_CAPTION else f"{line[: _LONGEST_CAPTION - 3]}..."


def _of_task(name: str, env_args: Mapping[str, Any]) -> Names | None:
    return None if "xml_file" in env_args else _BUILT_IN.get(task_named(name))


def _of_dataset(schema: Schema) -> Names:
    """A lone output of a classifier is the log-odds of the second class."""
    classes = tuple(f"{schema.targets[0]}={label}" for label in schema.classes[-schema.outputs :])
    return Names(schema.features, classes or schema.targets)
