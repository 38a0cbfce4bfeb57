"""Gradient descent for populations and for dense layers. The names in `__all__` are public."""

from neatgpu.kernels.costs import LogLikelihood, PPOClip
from neatgpu.learning.layers import Dense, Dropout, MinMax
from neatgpu.learning.optimizers import SGD, Adam, Nesterov
from neatgpu.learning.stack import Stack
from neatgpu.learning.trainer import Trainer

__all__ = ["SGD", "Adam", "Dense", "Dropout", "LogLikelihood", "MinMax", "Nesterov", "PPOClip", "Stack", "Trainer"]
