"""What networks share when they differ only in their parameters, and networks that repeat a few topologies."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from neatgpu.kernels.activations import Activation
from neatgpu.kernels.cpu.intrinsics import copy_items
from neatgpu.kernels.cpu.jit import kernel
from neatgpu.kernels.cpu.propagation import Propagator
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURONS, Array, Layout
from neatgpu.memory import require_memory

if TYPE_CHECKING:
    from neatgpu.kernels.cuda.networks import DeviceNetworks

_BYTES_PER_PARAMETER = 32  # in the layout, its upload and the parameter vector


class Topologies:
    """A layout, and what each device has made of it. Its parameters are those of the first networks that used it."""

    dynamics: Dynamics | None = None  # which the first release's pickles lack

    def __init__(self, layout: Layout, activations: Mapping[int, Activation], dynamics: Dynamics | None = None) -> None:
        self.layout, self.activations, self.dynamics = layout, activations, dynamics

    def __reduce__(self) -> tuple[Any, ...]:
        return Topologies, (self.layout, self.activations, self.dynamics)  # addresses mean nothing to another process

    @functools.cached_property
    def propagator(self) -> Propagator:
        return Propagator(self.layout, self.activations)

    @functools.cached_property
    def on_gpu(self) -> "DeviceNetworks":
        from neatgpu.kernels.cuda.networks import DeviceNetworks

        return DeviceNetworks(self.layout, self.activations, self.dynamics)


class Replicas(Topologies):
    """Networks of which number `i` has the topology `owners[i]` of `distinct`. A pickle holds each topology once."""

    def __init__(
        self, distinct: Layout, activations: Mapping[int, Activation], owners: Array, dynamics: Dynamics | None = None
    ) -> None:
        self.distinct, self.activations, self.owners, self.dynamics = distinct, activations, owners, dynamics

    def __reduce__(self) -> tuple[Any, ...]:
        return Replicas, (self.distinct, self.activations, self.owners, self.dynamics)

    @functools.cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return _layout_of(self.distinct, self.owners)

    def selected(self, chosen: Array, parameters: Array) -> tuple["Replicas", Array, Array]:
        """The chosen networks' topologies and parameters, and the indices of the topologies that they use."""
        used, owners = np.unique(self.owners[chosen], return_inverse=True)
        own = _runs(parameters, _parameter_offsets(self.layout), chosen)
        return Replicas(_layout_of(self.distinct, used), self.activations, owners, self.dynamics), own, used


def _parameter_offsets(layout: Layout) -> Array:
    offsets: Array = layout.offsets[:, CONNECTIONS] + layout.offsets[:, NEURONS]
    return offsets


def _layout_of(layout: Layout, chosen: Array) -> Layout:
    """The chosen networks, in that order. They may repeat."""
    offsets = np.zeros((len(chosen) + 1, 3), np.int64)
    np.diff(layout.offsets, axis=0).take(chosen, axis=0).cumsum(axis=0, out=offsets[1:])
    require_memory(_BYTES_PER_PARAMETER * int(offsets[-1].sum()), f"a batch of {len(chosen):,} networks")
    connections, neurons, memory = (layout.offsets[:, column] for column in (CONNECTIONS, NEURONS, MEMORY))
    return Layout(
        inputs=layout.inputs,
        offsets=offsets,
        connection_points=_runs(layout.connection_points, connections, chosen),
        connection_neuron_i=_runs(layout.connection_neuron_i, connections, chosen),
        parameters=_runs(layout.parameters, _parameter_offsets(layout), chosen),
        neurons=_runs(layout.neurons, neurons, chosen),
        memory_points=_runs(layout.memory_points, memory, chosen),
        output_points=layout.output_points.take(chosen, axis=0),
        extras=layout.extras and layout.extras.of(_indices(connections, chosen), _indices(neurons, chosen)),
    )


def _indices(offsets: Array, chosen: Array) -> Array:
    return _runs(np.arange(offsets[-1]), offsets, chosen)


def _runs(values: Array, offsets: Array, chosen: Array) -> Array:
    """The chosen ones of the runs of `values` between neighbouring offsets, end to end."""
    gathered = np.empty(int(np.diff(offsets).take(chosen).sum()), values.dtype)
    _copy_runs(values.view(np.uint8), offsets * values.itemsize, chosen, gathered.view(np.uint8))
    return gathered


@kernel
def _copy_runs(source: Array, offsets: Array, chosen: Array, target: Array) -> None:
    end = 0
    for run in chosen:
        copy_items(source[offsets[run] : offsets[run + 1]], target[end:])
        end += offsets[run + 1] - offsets[run]
