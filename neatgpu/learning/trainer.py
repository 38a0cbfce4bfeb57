"""Gradient descent on all networks of a population at once."""

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number
from neatgpu.kernels.costs import Cost
from neatgpu.kernels.cpu.descent import descend as descend_on_cpu
from neatgpu.kernels.devices import as_float32, is_gpu_array, to_device
from neatgpu.kernels.flat import FlatPopulation, device_of, viewing
from neatgpu.kernels.layout import Array
from neatgpu.kernels.updates import Descent, Rule, fresh_descent
from neatgpu.learning.optimizers import Optimizer, checked_optimizer, rule_of


class Trainer:
    """Trains all networks of a population by gradient descent.

    Each network has its own optimiser state and clipping, and skips a step whose gradient is not finite. It works on
    the GPU once it has been given a CuPy array, or if the networks were moved there.

    Args:
        networks: The `FlatPopulation` to start from, which is not changed.
        optimizer: An `SGD`, `Nesterov` or `Adam`.
    """

    def __init__(self, networks: FlatPopulation, optimizer: Optimizer) -> None:
        if not isinstance(networks, FlatPopulation):
            raise UsageError(f"networks must come from population.flatten(), got {describe(networks)}")
        self._start, self._rule = networks, rule_of(checked_optimizer(optimizer))
        self._adopt(fresh_descent(networks.parameters, networks.parameter_offsets, device_of(networks)))

    @property
    def networks(self) -> FlatPopulation:
        """The networks as they are now. Later steps do not change what this returned."""
        return self._start.with_parameters(self._descent.parameters)

    def step(
        self,
        x: ArrayLike,
        target: ArrayLike,
        cost: str | Cost = "mse",
        *,
        time_axis: int | None = None,
        rate: float | None = None,
    ) -> Array:
        """Take one step down the gradient, and return each network's loss from before it.

        Args:
            x, target, cost, time_axis: As for `FlatPopulation.loss`.
            rate: A learning rate in place of the optimiser's, for this step.
        """
        self._follow(x)
        loss, gradient = self._live.loss_and_gradient(x, target, cost, time_axis=time_axis)
        self.apply(gradient, rate=rate)
        return loss

    def apply(self, gradient: ArrayLike, *, rate: float | None = None) -> None:
        """Take one step with a `gradient` of your own, such as one from `vjp`. `rate` is as for `step`."""
        values, shape = as_float32("gradient", gradient), self._descent.parameters.shape
        if values.shape != shape:
            raise UsageError(f"gradient must have the parameters' shape, {shape}, got {values.shape}")
        if rate is not None and real_number("rate", rate) < 0:
            raise UsageError(f"rate must not be negative, got {rate}")
        self._follow(values)
        rule = self._rule if rate is None else self._rule._replace(rate=float(rate))
        descend(self._descent, rule, to_device(values, device_of(self._live)), self._everyone)

    def _follow(self, array: object) -> None:
        if is_gpu_array(array) and device_of(self._live) == "cpu":
            self._adopt(Descent._make(to_device(each, "cuda") for each in self._descent))

    def _adopt(self, descent: Descent) -> None:
        self._descent, self._everyone = descent, np.ones_like(descent.counts, bool)
        self._live = viewing(self._start, descent.parameters).to("cuda" if is_gpu_array(descent.counts) else "cpu")


def descend(descent: Descent, rule: Rule, gradient: Array, active: Array) -> None:
    """Update the `active` networks, on the device of the arrays."""
    if not is_gpu_array(gradient):
        return descend_on_cpu(descent, rule, gradient, active)
    from neatgpu.kernels.cuda.descent import descend as descend_on_gpu

    return descend_on_gpu(descent, rule, gradient, active)
