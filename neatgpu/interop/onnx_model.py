"""The ONNX export."""

import json
from typing import Any

import numpy as np

from neatgpu.interop.tensor_program import Program, Step, tensor_program
from neatgpu.kernels.devices import import_extra
from neatgpu.policy.policy import Policy
from neatgpu.tasks.names import names_of

# Pinned, or the file would claim the newest versions, which runtimes refuse.
_OPSET, _IR_VERSION = 18, 8
_RENAMED = {"GatherLast": "Gather", "AppendZero": "Pad", "Sort": "TopK"}
_AXES = {"Gather": 1, "Concat": 1, "GatherLast": 2, "GatherElements": 2, "ArgMax": 2, "Sort": 2}


def onnx_bytes(policy: Policy) -> bytes:
    onnx, program = import_extra("onnx", "onnx"), tensor_program(policy, "onnx")
    nodes = [_node(onnx.helper, program, step) for step in program.steps]

    def tensors(widths: dict[str, int]) -> list[Any]:
        declare = onnx.helper.make_tensor_value_info
        return [declare(name, onnx.TensorProto.FLOAT, ["batch", width]) for name, width in widths.items() if width]

    graph = onnx.helper.make_graph(
        nodes,
        "network",
        tensors({"inputs": program.inputs, "state": program.memory}),
        tensors({"outputs": program.outputs, "next_state": program.memory}),
        [onnx.numpy_helper.from_array(values, name) for name, values in program.constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", _OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="neatgpu")
    onnx.helper.set_model_props(model, {key: json.dumps(names) for key, names in names_of(policy).labelled().items()})
    return bytes(model.SerializeToString())


def _node(helper: Any, program: Program, step: Step) -> Any:
    result, operation, operands = step
    results, attributes = [result], {"axis": _AXES[operation]} if operation in _AXES else {}
    if operation.startswith("Reduce"):
        operands, attributes = (*operands, program.constant("axes", [2], np.int64)), {"keepdims": 0}
    elif operation == "AppendZero":
        operands = (*operands, program.constant("pads", [0, 0, 0, 1], np.int64))
    elif operation == "Sort":
        operands, results = (operands[0], program.constant("k", [operands[1]], np.int64)), [result, f"{result}_order"]
    names = [operand if isinstance(operand, str) else program.constant("number", operand) for operand in operands]
    return helper.make_node(_RENAMED.get(operation, operation), names, results, **attributes)
