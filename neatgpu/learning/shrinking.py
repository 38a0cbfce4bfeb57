"""Gradient descent under a penalty that drives a network's needless weights to zero."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.kernels.costs import Cost
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.flat import FlatPopulation, device_of, layout_of
from neatgpu.kernels.layout import Array, weight_mask
from neatgpu.learning.optimizers import Optimizer
from neatgpu.learning.trainer import Trainer

_KNEE = 0.2  # larger weights feel ever less of the lasso, which would otherwise bias those that stay


class Penalty(NamedTuple):
    """What the weights add to a row's negative log-likelihood. Biases are free."""

    lasso: Array  # for each network, the slope at a weight of zero
    ridge: Array  # for each connection
    loss_per_nat: float  # of a mean squared error, as a share of that error. 0 for a loss that is in nats already


class ShrinkingTrainer(Trainer):
    def __init__(self, networks: FlatPopulation, optimizer: Optimizer, penalty: Penalty) -> None:
        super().__init__(networks, optimizer)
        owners = np.repeat(np.arange(len(networks)), np.diff(networks.parameter_offsets))
        is_weight, device = weight_mask(layout_of(networks)), device_of(networks)
        self._owners, self._loss_per_nat = to_device(owners, device), penalty.loss_per_nat
        self._lasso = to_device((_KNEE * penalty.lasso[owners] * is_weight).astype(np.float32), device)
        ridge = np.zeros(len(owners), np.float32)
        ridge[is_weight] = penalty.ridge
        self._ridge = to_device(ridge, device)

    def step(
        self,
        x: ArrayLike,
        target: ArrayLike,
        cost: str | Cost = "mse",
        *,
        time_axis: int | None = None,
        rate: float | None = None,
    ) -> Array:
        loss, gradient = self._live.loss_and_gradient(x, target, cost, time_axis=time_axis)
        values = self._descent.parameters
        with np.errstate(invalid="ignore", over="ignore"):
            lasso, ridge = self._lasso * np.sign(values) / (_KNEE + np.abs(values)), self._ridge * values
            if self._loss_per_nat:  # the weight that is just worth its price grows with the noise's deviation
                nat = (self._loss_per_nat * loss).take(self._owners)
                lasso, ridge = np.sqrt(nat) * lasso, nat * ridge
            self.apply(gradient + lasso + ridge, rate=rate)
        return loss
