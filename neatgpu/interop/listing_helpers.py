"""What a network's listing calls besides its activations and the action decoder.

The Python export copies these functions and the C export compiles them, so they are plain Python that uses only `math`.
The aggregations pass NaN on, as the kernels' do. Loops run over the lists, since long ranges are not written out.
"""

from neatgpu.kernels.decoding import outranks


def clip(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value


def product_of(terms: list[float]) -> float:
    result = terms[0]
    for term in terms[1:]:
        result *= term
    return result


def max_of(terms: list[float]) -> float:
    held = terms[0]
    for term in terms[1:]:
        held = term if term > held or term != term else held
    return held


def min_of(terms: list[float]) -> float:
    held = terms[0]
    for term in terms[1:]:
        held = term if term < held or term != term else held
    return held


def maxabs_of(terms: list[float]) -> float:
    held = terms[0]
    for term in terms[1:]:
        held = term if abs(term) > abs(held) or term != term else held
    return held


def median_of(terms: list[float]) -> float:
    middle = len(terms) // 2
    for i, _ in enumerate(terms[: middle + 1]):  # a selection sort of the lower half, in which a NaN comes first
        for j, term in enumerate(terms[i + 1 :], i + 1):
            swap = term < terms[i] or term != term
            terms[i], terms[j] = term if swap else terms[i], terms[i] if swap else term
    return terms[0] if terms[0] != terms[0] else 0.5 * terms[len(terms) - 1 - middle] + 0.5 * terms[middle]


def flushed(output: float) -> float:
    """The network evolved without denormal numbers, so outputs that are tiny tie at 0."""
    return 0.0 if abs(output) < 2.0**-126 else output


def choice(options: list[float], first_action: float) -> float:
    action, highest = first_action, options[0]
    for i, option in enumerate(options[1:], 1):
        if outranks(option, highest):
            action, highest = first_action + i, option
    return action
