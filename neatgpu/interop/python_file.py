"""The export as one Python file that needs only the standard library."""

import inspect
from collections.abc import Iterable, Iterator

from gymnasium import spaces

from neatgpu.compiler.dialect import Function
from neatgpu.interop.listing import Listing
from neatgpu.interop.neurons import built_in_wiring_of
from neatgpu.kernels.plain import outer_values
from neatgpu.policy.policy import Policy
from neatgpu.tasks.names import names_of

_TEMPLATE = '''"""An evolved network. Written by neatgpu, which it does not need."""

import array
import math


{listing}

class Network:
{names}

    def __init__(self):
        self.reset()

    def reset(self):
        """Clear the recurrent state. Call it before each episode."""
        self.memory = [0.0] * {memory}

    def forward(self, inputs):
        """The raw outputs for one flat observation."""
        if len(inputs) != {inputs}:
            raise ValueError(f"expected {inputs} inputs, got {{len(inputs)}}")
        return list(forward([float(x) for x in inputs], self.memory))

    def act(self, inputs):
        """{meaning}"""
        return {action}
{helpers}'''
_DECODED = 'decode(array.array("f", self.forward(inputs)))'
_IN_FLOAT32 = "It is chosen in float32, in which the network evolved."


def python_source(policy: Policy) -> str:
    wiring = built_in_wiring_of(policy, "python")
    listing = Listing(policy, wiring, bits=64)
    if policy.action_space is None:
        meaning, action = "The outputs, as there is no action space.", "list(decode(self.forward(inputs)))"
    elif isinstance(policy.action_space, spaces.Discrete):
        meaning, action = f"The action, as an int. {_IN_FLOAT32}", f"{_DECODED}[0]"
    else:
        meaning, action = f"The action, as a flat list. {_IN_FLOAT32}", f"list({_DECODED})"
    return _TEMPLATE.format(
        listing=listing.text,
        names="\n".join(f"    {key} = {names!r}" for key, names in names_of(policy).labelled().items()),
        memory=len(wiring.memory_points),
        inputs=wiring.inputs,
        meaning=meaning,
        action=action,
        helpers="".join(f"\n\n{inspect.getsource(each)}" for each in dict.fromkeys(_reached(listing.calls.values()))),
    )


def _reached(functions: Iterable[Function]) -> Iterator[Function]:
    """The functions, and all that they call."""
    for function in functions:
        yield function
        yield from _reached(filter(inspect.isfunction, outer_values(function).values()))
