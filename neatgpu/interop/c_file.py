"""The export as one C99 file, which the compiler makes from the policy's listing."""

import math

from neatgpu.compiler.c99 import HEADERS, c_function
from neatgpu.compiler.dialect import Dialect, Function, TooMuchCodeError
from neatgpu.compiler.program import Program
from neatgpu.compiler.source import defined
from neatgpu.compiler.statements import MOST_INSTRUCTIONS
from neatgpu.compiler.translate import Signature, Window, parameter, translate
from neatgpu.errors import UsageError, quantity
from neatgpu.interop.listing import Listing
from neatgpu.interop.neurons import wiring_of
from neatgpu.policy.policy import Policy
from neatgpu.tasks.names import names_of

_MOST_CONNECTIONS = 50_000
_DIALECT = Dialect(bits=32, unrolling=math.inf)
_TEMPLATE = """// An evolved network. Written by neatgpu, which it does not need. Link it with the maths library.
//
// neat_forward writes NEAT_OUTPUTS raw outputs for NEAT_INPUTS raw inputs.
// neat_act writes the NEAT_ACTIONS numbers of the action instead.
// Both advance `state`: NEAT_STATE floats that start each episode at zero. If there are none, it may be NULL.
//
{legend}
{includes}
enum {{ NEAT_INPUTS = {inputs}, NEAT_OUTPUTS = {outputs}, NEAT_ACTIONS = {actions}, NEAT_STATE = {state} }};

{forward}
static {decode}
void neat_act(const float *inputs, float *outputs, float *state) {{
    float raw[NEAT_OUTPUTS];
    neat_forward(inputs, raw, state);
    neat_decode(raw, outputs);
}}
"""


def c_source(policy: Policy) -> str:
    wiring = wiring_of(policy)
    size = sum(len(each.points) ** (2 if each.aggregation == "median" else 1) for each in wiring.neurons)
    if size > _MOST_CONNECTIONS:
        limit = f"{_MOST_CONNECTIONS:,} connections, with those into a median counted squared"
        raise UsageError(f"the c export holds at most {limit}, got {size:,}")
    listing, inputs = Listing(policy, wiring, bits=32), wiring.inputs
    outputs, state = len(wiring.output_points), len(wiring.memory_points)
    with defined(listing.text, {**listing.calls, "math": math}) as functions:
        forward = _translated(functions["forward"], inputs, outputs, state)
        decode = _translated(functions["decode"], outputs, listing.actions)
    # Quoted, a name holds no line break, and cannot end in the backslash that would join the next line to its comment.
    legend = [
        f"// {side}[{i}]: {name!r}\n"
        for side, names in names_of(policy)._asdict().items()
        for i, name in enumerate(names)
    ]
    return _TEMPLATE.format(
        legend="".join(legend),
        includes="".join(f"#include <{header}>\n" for header in HEADERS),
        inputs=inputs,
        outputs=outputs,
        actions=listing.actions,
        state=state,
        forward=c_function("neat_forward", forward, ["inputs", "outputs", "state"]),
        decode=c_function("neat_decode", decode, ["outputs", "action"]),
    )


def _translated(function: Function, *sizes: int) -> Program:
    """A function whose results go to the second of its C arguments, and whose own arguments are the others."""
    first, result, *others = buffers = list(map(parameter, sizes))
    arguments = [Window(each, (each.size,)) for each in (first, *others)]
    signature = Signature(buffers, arguments, result, quantity(result.size, "number"))

    def only_result(*arrays: object) -> object:
        return function(*arrays)[0]

    try:
        return translate(function if result.size > 1 else only_result, signature, _DIALECT)
    except TooMuchCodeError:
        raise UsageError(f"the c export holds at most {MOST_INSTRUCTIONS:,} operations; prune the network") from None
