"""A compiled environment's functions as plug-ins that serve many lanes per call.

Each takes float64 tables with a column for each of `GROUP` lanes, then a byte for each lane that says whether to run
it. A plug-in cannot raise, so it sets `fault[0]` when an index lies outside its array.
"""

import functools
import inspect
from typing import Any, NamedTuple

from neatgpu.compiler.dialect import Function
from neatgpu.compiler.native import table_function
from neatgpu.kernels.cpu.intrinsics import strided
from neatgpu.kernels.cpu.jit import machine_code_folder
from neatgpu.kernels.cpu.plugins import BYTES, FLOAT64S, compile_plugin
from neatgpu.kernels.episodes import Physics
from neatgpu.kernels.layout import Array
from neatgpu.kernels.routines import Refused, Routine, required

GROUP = 32  # lanes

# Bound by compile_plugin.
function: Any = None
call: Any = None
chosen: Any = None
state_size = out_size = action_size = noise_size = 0


class PhysicsAddresses(NamedTuple):
    """0 stands for a function that the environment lacks."""

    observe: int
    step: int
    score: int
    behaviour: int
    action_mask: int
    player: int


@functools.lru_cache(maxsize=32)
def physics_addresses(physics: Physics) -> PhysicsAddresses:
    stepping = {
        "call": _with_noise if physics.noise_size else _without_noise,
        "chosen": _whole_action if physics.discrete else _vector_action,
        "action_size": physics.action_size,
        "noise_size": physics.noise_size,
    }
    return PhysicsAddresses(
        _address(physics.observe, _describe_lanes, state_size=physics.state_size, out_size=physics.observation_size),
        _address(physics.step, _step_lanes, state_size=physics.state_size, **stepping),
        _address(physics.score, _score_lanes, state_size=physics.state_size),
        _address(physics.behaviour, _describe_lanes, state_size=physics.state_size, out_size=physics.behaviour_size),
        _compiled_address(physics.action_mask),
        _compiled_address(physics.player),
    )


def _address(routine: Routine | None, template: Function, **bindings: object) -> int:
    if isinstance(routine, Refused):
        tables = len(inspect.signature(template).parameters) - 2
        return compile_plugin(template, (*[FLOAT64S] * tables, BYTES, FLOAT64S), routine, bindings)
    return _compiled_address(routine)


def _compiled_address(routine: Routine | None) -> int:
    return 0 if routine is None else table_function(required(routine), GROUP, machine_code_folder())


def _whole_action(action: Array) -> int:
    return int(action[0])


def _vector_action(action: Array) -> Array:
    return action


def _with_noise(step: Function, state: Array, action: Array, noise: Array) -> Any:
    return step(state, action, noise)


def _without_noise(step: Function, state: Array, action: Array, noise: Array) -> Any:
    return step(state, action)


def _describe_lanes(states: Array, constants: Array, out: Array, active: Array, fault: Array) -> None:
    try:
        for lane in range(GROUP):
            if active[lane]:
                function(strided(states, lane, state_size, GROUP), strided(out, lane, out_size, GROUP))
    except Exception:
        fault[0] = 1.0


def _step_lanes(
    states: Array, constants: Array, actions: Array, noise: Array, results: Array, active: Array, fault: Array
) -> None:
    try:
        for lane in range(GROUP):
            if active[lane]:
                results[lane], results[GROUP + lane] = call(
                    function,
                    strided(states, lane, state_size, GROUP),
                    chosen(strided(actions, lane, action_size, GROUP)),
                    strided(noise, lane, noise_size, GROUP),
                )
    except Exception:
        fault[0] = 1.0


def _score_lanes(states: Array, constants: Array, tally: Array, scores: Array, active: Array, fault: Array) -> None:
    try:
        for lane in range(GROUP):
            if active[lane]:
                scores[lane] = function(strided(states, lane, state_size, GROUP), tally[lane], int(tally[GROUP + lane]))
    except Exception:
        fault[0] = 1.0
