"""A compiled environment in the form that the rollout kernels take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from neatgpu.compiler.dialect import Function
from neatgpu.compiler.ir import Buffer, Kind
from neatgpu.compiler.translate import Argument, Number, Signature, Window, parameter
from neatgpu.errors import UsageError
from neatgpu.kernels.episodes import Episodes, Physics
from neatgpu.kernels.routines import Routine, physics_dialect, required, routine_of
from neatgpu.memory import require_memory
from neatgpu.policy.spaces import flat_size
from neatgpu.tasks.environment import CompiledEnvironment, draw_noise, extras_of, start_of

_CONSTANT_ROUTINES: dict[object, Routine] = {}


class _Call(NamedTuple):
    """What one of the environment's functions takes after the state, and what it gives."""

    parameters: Sequence[Buffer]
    arguments: Sequence[Argument]
    result: Buffer | None = None
    promise: str = "nothing"


def physics_of(environment: CompiledEnvironment, device: str) -> Physics:
    """Translate the environment's functions, with the present value of all that they read."""
    state, table = start_of(environment, np.random.default_rng(0))
    states, constants = parameter(len(state)), parameter(table.size + len(environment.parameters))
    extras: dict[str, Argument] = {
        "table": Window(constants, table.shape, read_only="the table is constant; keep what changes in the state"),
        "parameters": {name: Number(constants, table.size + i) for i, name in enumerate(environment.parameters)},
    }

    def routine(function: Function, call: _Call) -> Routine:
        known, key = _CONSTANT_ROUTINES if environment.is_constant else {}, (function, table.shape)
        if key not in known:
            known[key] = translated(function, call)
        return known[key]

    def translated(function: Function, call: _Call) -> Routine:
        wanted = [extras[name] for name in extras_of(environment, function)]
        arguments = [Window(states, state.shape), *call.arguments, *wanted]
        signature = Signature([states, constants, *call.parameters], arguments, call.result, call.promise)
        found = routine_of(function, signature, physics_dialect(device, environment.is_robot))
        return required(found) if wanted or environment.is_robot or device != "cpu" else found

    observed, actions = environment.observation_space.shape[0], (environment.action_space.shape or (1,))[0]
    discrete = isinstance(environment.action_space, spaces.Discrete)
    mask_size = 0 if environment.action_mask is None else flat_size(environment.action_space, "action")
    return Physics(
        observe=routine(environment.observe, _describing(observed)),
        step=routine(environment.step, _stepping(actions, discrete, environment.noise_size)),
        score=environment.score and routine(environment.score, _scoring()),
        behaviour=environment.behaviour and routine(environment.behaviour, _describing(environment.behaviour_size)),
        state_size=len(state),
        constant_size=constants.size,
        observation_size=observed,
        action_size=actions,
        noise_size=environment.noise_size,
        behaviour_size=environment.behaviour_size,
        discrete=discrete,
        action_mask=environment.action_mask and required(routine(environment.action_mask, _describing(mask_size))),
        mask_size=mask_size,
        player=environment.player and required(routine(environment.player, _answering())),
    )


def _describing(size: int) -> _Call:
    out = parameter(size)
    return _Call([out], [Window(out, (size,))])


def _stepping(action_size: int, discrete: bool, noise_size: int) -> _Call:
    action, noise, results = parameter(action_size), parameter(noise_size), parameter(2)
    chosen = Number(action, kind=Kind.INT) if discrete else Window(action, (action_size,))
    arguments = [chosen, Window(noise, (noise_size,))] if noise_size else [chosen]
    return _Call([action, noise, results], arguments, results, "(reward, terminated)")


def _answering() -> _Call:
    answer = parameter(1)
    return _Call([answer], [], answer, "one number")


def _scoring() -> _Call:
    tally, score = parameter(2), parameter(1)
    return _Call([tally, score], [Number(tally, 0), Number(tally, 1, Kind.INT)], score, "one number")


def episodes_of(environment: CompiledEnvironment, state_size: int, seeds: tuple[int, ...]) -> Episodes:
    """The start states, the constants and the noise of some episodes.

    They are seeded as in Gymnasium, so a twin starts where the real one does.
    """
    shape, table_size = (len(seeds), environment.max_steps, environment.noise_size), _table_size(environment)
    require_memory(4 * math.prod(shape) + 8 * len(seeds) * table_size, f"the noise and tables of {len(seeds)} episodes")
    starts, noise = np.empty((len(seeds), state_size)), np.empty(shape, np.float32)
    constants = np.empty((len(seeds), table_size + len(environment.parameters)))
    constants[:, table_size:] = list(environment.parameters.values())
    for episode, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        state, table = start_of(environment, rng)
        if state.shape != starts.shape[1:]:
            raise UsageError(f"reset must always return as many numbers, but gave {starts.shape[1]} and {len(state)}")
        starts[episode], constants[episode, :table_size] = state, table.ravel()
        if environment.noise_size:
            noise[episode] = draw_noise(environment, rng, shape[1:])
    return Episodes(starts, constants, noise, environment.max_steps, track_observations=False)


def _table_size(environment: CompiledEnvironment) -> int:
    return math.prod(environment.table_shape or (0,))
