"""Assembling a kernel's source from the .cu files and the user's functions, and compiling it."""

import functools
import logging
from importlib import resources
from typing import Any

import cupy

from neatgpu.errors import UsageError
from neatgpu.kernels import episodes, layout
from neatgpu.kernels.activations import BUILT_IN, UNIT_RANGE_CODES, Activation
from neatgpu.kernels.cuda.subset import lowered_activation, lowered_physics
from neatgpu.kernels.cuda.transpile import OPTIONS, device_function
from neatgpu.kernels.devices import install_hint
from neatgpu.kernels.episodes import Physics

Activations = tuple[tuple[int, Activation], ...]

_SHARED_CONSTANTS = {
    **{name.upper(): code for code, name in enumerate(layout.AGGREGATIONS)},
    **{name: getattr(layout, name) for name in ("CONNECTIONS", "NEURONS", "MEMORY")},
    **{name: getattr(episodes, name) for name in ("CHOICE", "RANGE", "SWITCH")},
    "UNIT_RANGE_CODES": UNIT_RANGE_CODES,
}


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _constants(values: dict[str, int]) -> str:
    return "".join(f"constexpr int {name} = {int(value)};\n" for name, value in values.items())


def _network_source(activations: Activations) -> str:
    functions = [device_function(f"activation{code}", lowered_activation(each)) for code, each in activations]
    cases = "".join(f"case {code}: return activation{code}(z);\n" for code, _ in activations)
    switch = (
        f"__device__ float activate(int code, float z) {{\nswitch (code) {{\n{cases}}}\n__builtin_unreachable();\n}}\n"
    )
    return "".join([_file("prelude.cuh"), _constants(_SHARED_CONSTANTS), *functions, switch, _file("network.cuh")])


def forward_source(activations: Activations) -> str:
    return _network_source(activations) + _file("forward.cu")


def rollout_source(activations: Activations, physics: Physics) -> str:
    functions = lowered_physics(physics)
    sizes = {name.upper(): value for name, value in physics._asdict().items() if name.endswith("_size")}
    flags = {"DISCRETE": physics.discrete, "NOISY": physics.noise_size, "SCORED": "score" in functions}
    parts = [_constants(sizes), *(f"#define {name} {int(bool(value))}\n" for name, value in flags.items())]
    parts += [f"#define DESCRIBED {int('behaviour' in functions)}\n"]
    parts += [device_function(f"user_{name}", lowered) for name, lowered in functions.items()]
    return "".join([_network_source(activations), *parts, _file("rollout.cu")])


def activations_to_compile(used: dict[int, Activation]) -> Activations:
    """One or two are compiled alone. A mix gets every built-in, or each new subset would be compiled again."""
    mixed = dict(enumerate(BUILT_IN.values())) if len(used) > 2 else {}
    return tuple(sorted((mixed | used).items()))


@functools.lru_cache(maxsize=64)
def compiled(activations: Activations, physics: Physics | None) -> Any:
    """The module with the rollout kernels, or without physics the forward kernels."""
    logging.getLogger("neatgpu").info("compiling for the GPU, or loading the code from CuPy's cache")
    source = forward_source(activations) if physics is None else rollout_source(activations, physics)
    module = cupy.RawModule(code=source, options=OPTIONS)
    try:
        module.compile()
    except (RuntimeError, ImportError, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        raise UsageError(f"CuPy cannot compile for the GPU ({reason}); {install_hint('cuda13')}") from error
    return module
