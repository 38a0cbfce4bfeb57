"""The built-in activations, in the plain Python that both devices compile, and the aggregations.

Stored genomes depend on these formulas for good. Each passes NaN on, hence comparisons in place of min and max.
The Python export copies the activations, so they use only `math`.
"""

import math
import statistics
from collections.abc import Callable


def _clip(z: float, limit: float) -> float:
    return -limit if z < -limit else limit if z > limit else z


def sigmoid(z: float) -> float:
    return 1.0 / (1.0 + math.exp(-_clip(z, 60.0)))


def sigmoid_steep(z: float) -> float:
    return sigmoid(4.9 * z)


def gauss(z: float) -> float:
    return math.exp(-z * z)


def hat(z: float) -> float:
    return relu(1.0 - abs(z))


def tanh(z: float) -> float:
    return math.tanh(z)


def sin(z: float) -> float:
    return math.sin(_clip(z, 60.0))


def softplus(z: float) -> float:
    return math.log1p(exp(z))


def softplus_steep(z: float) -> float:
    return 0.2 * softplus(5.0 * z)


def relu(z: float) -> float:
    return 0.0 if z < 0.0 else z


def elu(z: float) -> float:
    return z if z > 0.0 else math.expm1(z)


def lelu(z: float) -> float:
    return z if z > 0.0 else 0.005 * z


def selu(z: float) -> float:
    return 1.0507009873554805 * (z if z > 0.0 else 1.6732632423543772 * math.expm1(z))


def identity(z: float) -> float:
    return z


def clamped(z: float) -> float:
    return _clip(z, 1.0)


def inv(z: float) -> float:
    return 0.0 if z == 0.0 else 1.0 / z


def log(z: float) -> float:
    return math.log(1e-7 if z < 1e-7 else z)


def exp(z: float) -> float:
    return math.exp(_clip(z, 60.0))


def absolute(z: float) -> float:
    return abs(z)


def square(z: float) -> float:
    return z * z


def cube(z: float) -> float:
    return z * z * z


_AGGREGATE: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "product": math.prod,
    "max": max,
    "min": min,
    "mean": lambda terms: sum(terms) / len(terms),
    "median": statistics.median,
    "maxabs": lambda terms: max(terms, key=abs),
}


def aggregate(name: str, terms: list[float]) -> float:
    if not terms:
        return 1.0 if name == "product" else 0.0
    return math.nan if any(map(math.isnan, terms)) else _AGGREGATE[name](terms)
