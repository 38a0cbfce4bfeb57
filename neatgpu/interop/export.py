"""`export`: a network in a form that does not need neatgpu."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from neatgpu.errors import UsageError, describe
from neatgpu.genome.document import activations_in, opened_document
from neatgpu.genome.genome import Genome
from neatgpu.interop.c_file import c_source
from neatgpu.interop.descriptions import dot_source, latex_source
from neatgpu.interop.onnx_model import onnx_bytes
from neatgpu.interop.python_file import python_source
from neatgpu.interop.torch_module import torch_module, torch_program, torch_script, torch_source
from neatgpu.kernels.activations import standing_in_for
from neatgpu.policy.policy import Policy, as_policy
from neatgpu.storage.files import StrPath, replacing
from neatgpu.storage.run_folder import refuse_run_file

FORMATS: dict[str, Callable[[Policy], str | bytes]] = {
    "onnx": onnx_bytes,
    "python": python_source,
    "torch": torch_source,
    "dot": dot_source,
    "latex": latex_source,
    "c": c_source,
}
_BINARY = {".pt2": torch_program, ".pt": torch_script, ".pth": torch_script}
_BY_SUFFIX = {
    ".onnx": "onnx",
    ".py": "python",
    **dict.fromkeys(_BINARY, "torch"),
    ".dot": "dot",
    ".gv": "dot",
    ".tex": "latex",
    ".c": "c",
}


def format_implied_by(file: StrPath) -> str | None:
    return _BY_SUFFIX.get(Path(file).suffix.lower())


def export(source: Policy | Genome | StrPath, out: StrPath, *, format: str | None = None) -> None:
    """Write a network, with its normalization, in a form that does not need neatgpu.

    Args:
        source: A policy, a genome, a saved one or a run folder.
        out: The file to write.
        format: By default the suffix of `out` decides it: `"onnx"` for `.onnx`, `"c"` for `.c`, `"python"` for `.py`,
            `"torch"` for `.pt2`, `.pt` and `.pth`, `"dot"` for `.dot` and `.gv`, and `"latex"` for `.tex`. With
            `"torch"`, a `.py` file gets the source of a module.
    """
    implied = format_implied_by(out)
    if (format or implied) not in FORMATS:
        raise UsageError(f"the format must be one of {', '.join(FORMATS)}, got {describe(format or Path(out).suffix)}")
    if implied not in (None, format or implied) and (format, implied) != ("torch", "python"):
        raise UsageError(f"{out} has the suffix of the {implied} format, not of {format}")
    refuse_run_file(out)
    write = _BINARY.get(Path(out).suffix.lower()) or FORMATS[format or implied or ""]
    with standing_in_for([] if write is c_source else _stored_activations(source)):
        contents = write(as_policy(source))
    with replacing(out) as file:
        file.write(contents if isinstance(contents, bytes) else contents.encode())


def _stored_activations(source: object) -> list[str]:
    """The activations that a saved policy names.

    Only the C export holds a user's activation, so for the others a file's need not be registered.
    """
    if not isinstance(source, str | PathLike):
        return []
    with opened_document(source) as document:
        return activations_in(document)


def to_torch(source: Policy | Genome | StrPath) -> Any:
    """Return `source`, as `export` takes it, as a `torch.nn.Module` whose weights and biases can be trained."""
    return torch_module(as_policy(source))
