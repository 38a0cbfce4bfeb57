"""A user's functions as the kernels call them, lowered for the transpiler. A refusal names the line."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from neatgpu.errors import UsageError
from neatgpu.kernels.cuda.lowering import Program, Shape
from neatgpu.kernels.cuda.source import MissingSourceError, Source
from neatgpu.kernels.episodes import Physics
from neatgpu.kernels.plain import Function


class Lowered(NamedTuple):
    program: Program
    entry: str
    shapes: tuple[Shape, ...]


def _lowered(function: Function, shapes: tuple[Shape, ...], returns: int | None, promise: str) -> Lowered:
    program = Program()
    entry = program.add(function, shapes)
    assert entry is not None
    if entry[1] != returns:
        source = Source(function)
        raise source.refusal(source.node, f"it must return {promise}")
    return Lowered(program, entry[0], shapes)


def lowered_activation(function: Function) -> Lowered:
    return _lowered(function, ((),), None, "one number")


def lowered_slope(function: Function) -> Lowered:
    return _lowered(function, ((), ()), None, "one number")


def lowered_rule(function: Function) -> Lowered:
    """One of our own functions from numbers to a number, as in decoding.py and update_rules.py."""
    return _lowered(function, ((),) * function.__code__.co_argcount, None, "one number")


def lowered_physics(physics: Physics) -> dict[str, Lowered]:
    """An environment's lowered functions, by the names that rollout.cu calls."""
    state = (physics.state_size,)
    action = () if physics.discrete else (physics.action_size,)
    noise = [(physics.noise_size,)] if physics.noise_size else []
    functions = {
        "observe": _lowered(physics.observe, (state, (physics.observation_size,)), 0, "nothing"),
        "step": _lowered(physics.step, (state, action, *noise), 2, "(reward, terminated)"),
    }
    if physics.score is not None:
        functions["score"] = _lowered(physics.score, (state, (), ()), None, "one number")
    if physics.behaviour is not None:
        functions["behaviour"] = _lowered(physics.behaviour, (state, (physics.behaviour_size,)), 0, "nothing")
    return functions


@contextlib.contextmanager
def naming_the_line(lower: Callable[[], object]) -> Iterator[None]:
    """If Numba refuses a function inside the block, prefer the lowering's refusal, which points at the user's line."""
    try:
        yield
    except UsageError:
        with contextlib.suppress(MissingSourceError):
            lower()
        raise
