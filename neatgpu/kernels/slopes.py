"""The derivatives of the built-in activations, in the plain Python that both devices compile.

Each takes the argument `z` and the value `y` there. At a kink it gives the slope that PyTorch gives.
"""

import math


def _inside(z: float, limit: float, slope: float) -> float:
    return 0.0 if abs(z) > limit else slope


def sigmoid(z: float, y: float) -> float:
    return _inside(z, 60.0, y * (1.0 - y))


def sigmoid_steep(z: float, y: float) -> float:
    return 4.9 * sigmoid(4.9 * z, y)


def gauss(z: float, y: float) -> float:
    return -2.0 * z * y


def hat(z: float, y: float) -> float:
    return -absolute(z, y) if y > 0.0 else y


def tanh(z: float, y: float) -> float:
    return 1.0 - y * y


def sin(z: float, y: float) -> float:
    return _inside(z, 60.0, math.cos(_inside(z, 60.0, z)))


def softplus(z: float, y: float) -> float:
    return _inside(z, 60.0, -math.expm1(-y))


def softplus_steep(z: float, y: float) -> float:
    return softplus(5.0 * z, 5.0 * y)


def relu(z: float, y: float) -> float:
    return 1.0 if z > 0.0 else y


def elu(z: float, y: float) -> float:
    return 1.0 if z > 0.0 else y + 1.0


def lelu(z: float, y: float) -> float:
    return 1.0 if z > 0.0 else 0.005


def selu(z: float, y: float) -> float:
    return 1.0507009873554805 if z > 0.0 else y + 1.0507009873554805 * 1.6732632423543772


def identity(z: float, y: float) -> float:
    return 1.0


def clamped(z: float, y: float) -> float:
    return _inside(z, 1.0, 1.0)


def inv(z: float, y: float) -> float:
    return -y * y


def log(z: float, y: float) -> float:
    return 0.0 if z < 1e-7 else 1.0 / z


def exp(z: float, y: float) -> float:
    return _inside(z, 60.0, y)


def absolute(z: float, y: float) -> float:
    return 1.0 if z > 0.0 else -1.0 if z < 0.0 else z


def square(z: float, y: float) -> float:
    return 2.0 * z


def cube(z: float, y: float) -> float:
    return 3.0 * z * z
