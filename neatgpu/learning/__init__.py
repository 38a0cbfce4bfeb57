"""Gradient descent for populations and for dense layers. The names in `__all__` are public."""

from neatgpu.kernels.costs import LogLikelihood, PPOClip
from neatgpu.learning.optimizers import SGD, Adam, Nesterov

__all__ = ["SGD", "Adam", "LogLikelihood", "Nesterov", "PPOClip"]
