"""A user's model and aggregations as the C++ that dynamics.cuh calls."""

from collections.abc import Mapping

from neatgpu.compiler.cuda import device_function
from neatgpu.kernels import gene_routines as routines_module
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.gene_routines import BASES, GeneRoutine, gene_routines
from neatgpu.kernels.routines import ON_GPU

_BASE_NAMES = "VALUE SOURCE NODE_STATE CONNECTION_STATE NODE_ATTRIBUTES CONNECTION_ATTRIBUTES WEIGHT"


def dynamics_constants(dynamics: Dynamics) -> dict[str, int]:
    model = dynamics.model
    return {name: getattr(routines_module, name) for name in _BASE_NAMES.split()} | {
        "NEURON_SLOTS": len(model.node_state),
        "CONNECTION_SLOTS": model.connection_slots,
        "NEURON_COLUMNS": len(model.node_attributes) + 1,
        "CONNECTION_COLUMNS": len(model.connection_attributes),
        "LEARNS": model.update is not None,
    }


def dynamics_functions(dynamics: Dynamics) -> str:
    routines = gene_routines(dynamics, ON_GPU)
    starts = "".join(f"case {code}: value = {start!r}; return true;\n" for code, start in routines.starts.items())
    return "".join(
        [
            f"struct Bases {{ float* at[{len(BASES)}]; int stride; }};\n",
            f"__device__ bool own_start(int code, float& value) {{\nswitch (code) {{\n{starts}}}\nreturn false;\n}}\n",
            _dispatch("own_gather", routines.gather),
            _dispatch("own_finish", routines.finish),
            _dispatch("own_neuron", {0: routines.neuron} if routines.neuron else {}),
            _dispatch("own_update", {0: routines.update} if routines.update else {}),
        ]
    )


def _dispatch(name: str, routines: Mapping[int, GeneRoutine]) -> str:
    """C++ for the routines, and for a function called `name` that runs the one with a code, if there is one."""
    definitions = "".join(device_function(f"{name}{code}", each.program) for code, each in routines.items())
    cases = "".join(f"case {code}: return {name}{code}({_arguments(each)});\n" for code, each in routines.items())
    return f"{definitions}__device__ void {name}(int code, const Bases& bases) {{\nswitch (code) {{\n{cases}}}\n}}\n"


def _arguments(routine: GeneRoutine) -> str:
    return ", ".join(
        f"bases.at[{base}] + {i}{'' if shared else ' * bases.stride'}" for base, i, shared in routine.sites
    )
