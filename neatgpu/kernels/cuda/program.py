"""Assembling a kernel's source from the .cu files and the user's functions, and compiling it."""

import functools
import logging
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any, NamedTuple

import cupy

from neatgpu.compiler.cuda import device_function, has_paced_steps
from neatgpu.compiler.dialect import Dialect, Function
from neatgpu.compiler.translate import of_numbers, translate
from neatgpu.errors import UsageError
from neatgpu.kernels import decoding, episodes, layout, update_rules
from neatgpu.kernels.activations import BUILT_IN, UNIT_RANGE_CODES, Activation, slopes_of
from neatgpu.kernels.cuda import card
from neatgpu.kernels.cuda.dynamics import dynamics_constants, dynamics_functions
from neatgpu.kernels.devices import install_hint, keep_gpu_code_in_memory
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.episodes import Physics
from neatgpu.kernels.exploration import ENDINGS
from neatgpu.kernels.propagation import SCORINGS
from neatgpu.kernels.routines import ON_GPU, required

Activations = tuple[tuple[int, Activation], ...]


class WithDynamics(NamedTuple):
    """Stands in for the activations of networks that have a user's model or aggregations too."""

    activations: Activations
    dynamics: Dynamics


OPTIONS = ("--std=c++17",)
WARP = 32
WIDE_ROWS = 4  # that a thread takes at once in the forward pass of a large batch
PREFETCHED_QUADS = 16
SQUAD = 4  # threads that share an episode of a large network
BAR = 2  # beats whose quads a squad loads at once
SPARE_BEATS = 4 * BAR  # after a network's own: to fill up two bars, and two more that end it

_SHARED_CONSTANTS = {
    **{name.upper(): code for code, name in enumerate(layout.AGGREGATIONS)},
    **{name: getattr(layout, name) for name in ("CONNECTIONS", "NEURONS", "MEMORY")},
    **{name: getattr(episodes, name) for name in ("CHOICE", "RANGE", "SWITCH")},
    "UNIT_RANGE_CODES": UNIT_RANGE_CODES,
    "BUILT_INS": len(BUILT_IN),
    "WIDE_ROWS": WIDE_ROWS,
    "PREFETCHED_QUADS": PREFETCHED_QUADS,
    "SQUAD": SQUAD,
    "BAR": BAR,
    "SPARE_BEATS": SPARE_BEATS,
}


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _constants(values: dict[str, int]) -> str:
    return "".join(f"constexpr int {name} = {int(value)};\n" for name, value in values.items())


def _of_numbers(name: str, function: Function, count: int, dialect: Dialect = ON_GPU) -> str:
    return device_function(name, translate(function, of_numbers(count), dialect))


def _dispatch(name: str, arguments: tuple[str, ...], functions: Mapping[int, Function]) -> str:
    """C++ for the functions, and for one called `name` that picks among them by code."""
    definitions = "".join(_of_numbers(f"{name}{code}", each, len(arguments)) for code, each in functions.items())
    cases = "".join(f"case {code}: return {name}{code}({', '.join(arguments)});\n" for code in functions)
    head = f"__device__ float {name}(int code, {', '.join(f'float {each}' for each in arguments)})"
    return f"{definitions}{head} {{\nswitch (code) {{\n{cases}}}\n__builtin_unreachable();\n}}\n"


def _network_source(activations: Activations) -> str:
    activate = _dispatch("activate", ("z",), dict(activations))
    files = map(_file, ("warp.cuh", "shifts.cuh", "network.cuh"))
    return "".join([_file("prelude.cuh"), _constants(_SHARED_CONSTANTS), activate, *files])


def _dynamics_source(activations: Activations, dynamics: Dynamics) -> str:
    head = "#define DYNAMICS 1\n" + _constants(dynamics_constants(dynamics))
    return "".join([head, _network_source(activations), dynamics_functions(dynamics), _file("dynamics.cuh")])


def _mapped_source(activations: Activations | WithDynamics) -> str:
    network = _dynamics_source(*activations) if isinstance(activations, WithDynamics) else _network_source(activations)
    return network + _file("quads.cuh") + _file("mappings.cuh")


def propagation_source(activations: Activations, backward: bool) -> str:
    """The source of the forward and backward kernel.

    Going forward alone needs no slopes, which a user's activation may lack.
    """
    slopes = slopes_of(dict(activations)) if backward else {}
    constants = _constants({name: code for code, name in enumerate(SCORINGS)} | {"BACKWARD": backward})
    slope = _dispatch("slope", ("z", "y"), slopes)
    files = map(_file, ("backward.cuh", "scoring.cuh", "propagation.cu"))
    return "".join([_network_source(activations), constants, slope, *files])


def _rules(*functions: Function, bits: int = 32) -> str:
    return "".join(_of_numbers(each.__name__, each, each.__code__.co_argcount, Dialect(bits)) for each in functions)


def descent_source() -> str:
    adam = _rules(update_rules.first_moment, update_rules.second_moment, update_rules.adam_direction)
    nesterov = _rules(update_rules.velocity, update_rules.nesterov_direction)
    correction = _rules(update_rules.bias_correction, bits=64)
    return "".join([_file("prelude.cuh"), adam, nesterov, correction, _file("warp.cuh"), _file("descent.cu")])


def mixing_source() -> str:
    return _file("mixing.cu")


@functools.cache
def _decoding_source(bits: int) -> str:
    rules = decoding.outranks, decoding.signal_of, decoding.binary_action, decoding.continuous_action
    real = "using Real = double;\n" if bits == 64 else "using Real = float;\n"
    return "".join([real, _rules(*rules, bits=bits), _file("decoding.cuh")])


def actions_source() -> str:
    """The source of the kernel that decodes whole tables.

    It works in float64, so that an action cannot round to outside its bounds.
    """
    constants = _constants(_SHARED_CONSTANTS | {"DISCRETE": False})
    return "".join([_file("prelude.cuh"), constants, _decoding_source(64), _file("actions.cu")])


def forward_source(activations: Activations | WithDynamics) -> str:
    return _mapped_source(activations) + _file("forward.cu")


def rollout_source(
    activations: Activations | WithDynamics,
    physics: Physics,
    exploring: bool = False,
    teams: bool = True,
    squads: bool = False,
) -> str:
    """The source of the episode kernels. Those for `teams` and `squads` are rarely run, and take as long to compile."""
    functions = "observe", "step", "score", "behaviour", "action_mask", "player"
    routines = {name: each for name in functions if (each := getattr(physics, name))}
    sizes = {name.upper(): value for name, value in physics._asdict().items() if name.endswith("_size")}
    flags = {"DISCRETE": physics.discrete, "SCORED": "score" in routines, "DESCRIBED": "behaviour" in routines}
    flags |= {"TEAMS": teams, "SQUADS": squads, "MASKED": "action_mask" in routines}
    flags |= {"PACED": has_paced_steps(required(physics.step))}
    constants = sizes | {name: code for code, name in enumerate(ENDINGS)} | {"EXPLORING": exploring}
    parts = [_constants(constants), *(f"#define {name} {int(value)}\n" for name, value in flags.items())]
    parts += [device_function(f"user_{name}", required(routine)) for name, routine in routines.items()]
    parts += [_file("squads.cuh")] * squads
    files = map(_file, ("episode.cuh", "experience.cuh", "pausing.cuh", "rollout.cu"))
    return "".join([_mapped_source(activations), *parts, _decoding_source(32), *files])


def activations_to_compile(used: dict[int, Activation]) -> Activations:
    """The activations that a kernel is compiled with.

    One or two are compiled alone. A mix gets every built-in, or each new subset would be compiled again.
    """
    mixed = dict(enumerate(BUILT_IN.values())) if len(used) > 2 else {}
    return tuple(sorted((mixed | used).items()))


@functools.lru_cache(maxsize=64)
def compiled(source: Callable[..., str], *arguments: Any) -> Any:
    """The module for `source(*arguments)`."""
    logging.getLogger("neatgpu").info("compiling for the GPU, or loading the code from CuPy's cache")
    module = cupy.RawModule(code=f"#define WATCHED {int(card.has_watchdog())}\n{source(*arguments)}", options=OPTIONS)
    try:
        try:
            module.compile()
        except OSError as error:  # the disk has filled up since the start, or a file of the cache is another user's
            keep_gpu_code_in_memory(str(error))
            module.compile()
    except (RuntimeError, ImportError, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UsageError(f"CuPy cannot compile for the GPU ({reason}); {install_hint('cuda13')}") from error
    return module
