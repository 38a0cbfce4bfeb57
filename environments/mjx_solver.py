"""Lets XLA compile a whole step of MJX into one CUDA graph. Else the host has to drive the solver's loops."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np

with contextlib.redirect_stdout(None):  # MJX reports that a back end which we do not use is missing
    from mujoco.mjx._src import solver

# XLA's own list, and loops.
_IN_GRAPHS = "FUSION,DYNAMIC_SLICE_FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,WHILE"
COMPILER_OPTIONS = {"xla_gpu_enable_command_buffer": _IN_GRAPHS, "xla_gpu_graph_min_graph_size": 1}


@contextlib.contextmanager
def fit_for_a_graph() -> Iterator[None]:
    """Patch MJX's solver, inside the block, so that a traced step fits a CUDA graph.

    Results differ only by rounding.
    """
    with (
        mock.patch.object(solver, "_while_loop_scan", _until_converged, create=True),
        mock.patch.multiple(jax.scipy.linalg, cho_factor=_inverted, cho_solve=_multiplied),
    ):
        yield


def _until_converged(goes_on: Callable[[Any], Any], improved: Callable[[Any], Any], start: Any, most: int) -> Any:
    """A loop that stops once it has converged.

    MJX's line search runs all 50 rounds, to stay differentiable, and discards those after it has converged.
    """
    return jax.lax.while_loop(goes_on, improved, start)


def _inverted(matrix: Any) -> tuple[Any, bool]:
    """Invert a matrix by Gauss-Jordan, as cuSOLVER cannot be part of a graph.

    A positive definite one needs no pivoting.
    """
    size = len(matrix)
    table = jnp.concatenate([matrix, jnp.eye(size)], axis=1)
    for i in range(size):
        row = table[i] / table[i, i]
        table = jnp.where(np.arange(size)[:, None] == i, row, table - table[:, i, None] * row)
    return table[:, size:], False


def _multiplied(inverted: tuple[Any, bool], vectors: Any) -> Any:
    """Multiply term by term, not by a matrix product, which a GPU would round to 10 bits."""
    return (inverted[0] * vectors.T[..., None, :]).sum(axis=-1).T
