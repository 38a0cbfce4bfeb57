"""The export as one Python file that needs only the standard library."""

import inspect

from gymnasium import spaces

from neatgpu.interop.neurons import wiring_of
from neatgpu.kernels import decoding, formulas
from neatgpu.kernels.activations import BUILT_IN, UNIT_RANGE_CODES
from neatgpu.kernels.episodes import CHOICE, RANGE, SWITCH
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import codec_of

_KINDS = {CHOICE: "choice", RANGE: "range", SWITCH: "switch"}
_HEAD = '''"""An evolved network. Written by neatgpu, which it does not need.

network = Network()
outputs = network.forward(inputs)  # or network.act(inputs); network.reset() before each episode
"""

import array'''
_NETWORK = '''

class Network:
    def __init__(self):
        self.reset()

    def reset(self):
        """Clear the recurrent state."""
        self.memory = [0.0] * len(MEMORY_POINTS)

    def forward(self, inputs):
        """The raw outputs for one flat observation."""
        if len(inputs) != len(MEAN):
            raise ValueError(f"expected {len(MEAN)} inputs, got {len(inputs)}")
        values = [_clip((float(x) - mean) * scale, LIMIT) for x, mean, scale in zip(inputs, MEAN, SCALE)]
        values += [0.0] * len(NEURONS) + self.memory
        for point, (activation, aggregation, bias, response, connections) in enumerate(NEURONS, len(MEAN)):
            total = aggregate(aggregation, [weight * values[source] for source, weight in connections])
            values[point] = activation(bias + response * total)
        self.memory = [values[point] for point in MEMORY_POINTS]
        return [values[point] for point in OUTPUT_POINTS]

    def act(self, inputs):
        """The action: an int for a Discrete space, else a flat list."""
        # The network evolved in float32 without denormals, where saturated outputs tie and the first of them wins.
        outputs, action = [0.0 if abs(y) < 2.0**-126 else y for y in array.array("f", self.forward(inputs))], []
        for kind, first, count, centre, radius, low, high in HEADS:
            signal = signal_of(outputs[first], FROM_0_TO_1[first])
            if kind == "choice":
                best = first
                for option in range(first + 1, first + count):
                    best = option if outranks(outputs[option], outputs[best]) else best
                action.append(int(centre) + best - first)
            elif kind == "switch":
                action.append(int(binary_action(signal)))
            else:
                action.append(continuous_action(signal, centre, radius, low, high))
        return action[0] if DISCRETE else action or outputs
'''


def python_source(policy: Policy) -> str:
    wiring = wiring_of(policy, "python")
    codec = codec_of(wiring.inputs, policy.action_space, policy.normalization)
    outputs = [wiring.neurons[point - wiring.inputs] for point in wiring.output_points]
    constants = {
        "MEAN": codec.mean[0].tolist(),
        "SCALE": codec.scale[0].tolist(),
        "LIMIT": float(codec.limit[0]),
        "MEMORY_POINTS": wiring.memory_points,
        "OUTPUT_POINTS": wiring.output_points,
        "FROM_0_TO_1": [neuron.activation in list(BUILT_IN)[:UNIT_RANGE_CODES] for neuron in outputs],
        "HEADS": [(_KINDS[kind], *rest) for kind, *rest in codec.heads.tolist()],
        "DISCRETE": isinstance(policy.action_space, spaces.Discrete),
    }
    neurons = "".join(
        f"    ({BUILT_IN[each.activation].__name__}, {each.aggregation!r}, {each.bias!r}, {each.response!r}, "
        f"{list(zip(each.points, each.weights, strict=True))}),\n"
        for each in wiring.neurons
    )
    functions = inspect.getsource(formulas).split('"""', 2)[2] + inspect.getsource(decoding).partition("import math")[2]
    tables = "".join(f"{name} = {value!r}\n" for name, value in constants.items())
    legend = "# activation, aggregation, bias, response, [(point, weight), ...]; points count inputs, neurons, memory"
    return f"{_HEAD}{functions}\n\ninf = math.inf\n{tables}{legend}\nNEURONS = [\n{neurons}]\n{_NETWORK}"
