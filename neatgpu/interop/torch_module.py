"""The PyTorch export: the source of a module, which is also what `to_torch` runs."""

import io
import json
import textwrap
import warnings
from typing import Any

from neatgpu.interop.tensor_program import Program, Step, tensor_program
from neatgpu.kernels.devices import import_extra
from neatgpu.policy.policy import Policy
from neatgpu.tasks.names import names_of

_SPELLINGS = {
    "Add": "{0} + {1}",
    "Mul": "{0} * {1}",
    "Equal": "{0} == {1}",
    "Greater": "{0} > {1}",
    "Less": "{0} < {1}",
    "Gather": "{0}[:, {1}]",
    "GatherLast": "{0}[:, :, {1}]",
    "GatherElements": "{0}.gather(2, {1})",
    "ArgMax": "{0}.argmax(2, keepdim=True)",
    "Sort": "{0}.sort(2).values",
    "Concat": "torch.cat([{all}], 1)",
    "AppendZero": "torch.nn.functional.pad({0}, (0, 1))",
    "ReduceSum": "{0}.sum(2)",
    "ReduceProd": "{0}.prod(2)",
    "ReduceMax": "{0}.amax(2)",
    "ReduceMin": "{0}.amin(2)",
    "ReduceMean": "{0}.mean(2)",
    **{name: f"torch.nn.functional.{name.lower()}({{0}})" for name in ("Softplus", "Elu", "Selu")},
}
_TEMPLATE = '''"""An evolved network as a PyTorch module. Written by neatgpu, which it does not need."""

import torch


class Network(torch.nn.Module):
    """{signature}"""

{names}

    def __init__(self):
        super().__init__()
{members}

    def forward(self, {parameters}):
{body}
'''


def torch_source(policy: Policy) -> str:
    program = tensor_program(policy, "torch")
    members = [
        f"self.{name} = torch.nn.Parameter(torch.tensor({values.tolist()}))"
        if name.startswith(("weights", "biases"))
        else f'self.register_buffer("{name}", torch.tensor({values.tolist()}))'
        for name, values in program.constants.items()
    ]
    body = [_statement(program, step) for step in program.steps]
    widths = {"inputs": program.inputs, "state": program.memory}
    # A reshape fails on a wrong width, in a traced module too, where a gather would read the wrong columns.
    body[:0] = [f"{name} = {name}.reshape({name}.shape[0], {width})" for name, width in widths.items() if width]
    signature = f"From inputs of (batch, {program.inputs}) to outputs of (batch, {program.outputs})."
    if program.memory:
        body = ["if state is None:", f"    state = inputs.new_zeros(len(inputs), {program.memory})", *body]
        signature += " It also returns the state for the next step."
    return _TEMPLATE.format(
        signature=signature,
        names="\n".join(f"    {key} = {names!r}" for key, names in names_of(policy).labelled().items()),
        members=textwrap.indent("\n".join(members), " " * 8),
        parameters="inputs, state=None" if program.memory else "inputs",
        body=textwrap.indent("\n".join([*body, "return outputs" + ", next_state" * bool(program.memory)]), " " * 8),
    )


def _statement(program: Program, step: Step) -> str:
    operands = [f"self.{operand}" if operand in program.constants else str(operand) for operand in step.operands]
    spelling = _SPELLINGS.get(step.operation, f"torch.{step.operation.lower()}({{all}})")
    return f"{step.result} = {spelling.format(*operands, all=', '.join(operands))}"


def torch_module(policy: Policy) -> Any:
    import_extra("torch", "torch")
    scope: dict[str, Any] = {"__name__": __name__}
    exec(torch_source(policy), scope)  # made of numbers, our own words and quoted names
    return scope["Network"]()


def torch_program(policy: Policy) -> bytes:
    """The network for `torch.export.load`, for batches of any size. A recurrent network's state is required."""
    torch, module, file = import_extra("torch", "torch"), torch_module(policy), io.BytesIO()
    example, batch = _example(torch, module, policy), torch.export.Dim("batch")
    program = torch.export.export(module, example, dynamic_shapes=[{0: batch} for _ in example])
    torch.export.save(program, file, extra_files=_names_file(policy))
    return file.getvalue()


def torch_script(policy: Policy) -> bytes:
    """The network as TorchScript, for `torch.jit.load`. A recurrent network's state is required."""
    torch, module, file = import_extra("torch", "torch"), torch_module(policy), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
        torch.jit.save(torch.jit.trace(module, _example(torch, module, policy)), file, _names_file(policy))
    return file.getvalue()


def _example(torch: Any, module: Any, policy: Policy) -> tuple[Any, ...]:
    """Arguments to trace the module with. A batch of one would be taken for a constant."""
    inputs = torch.zeros(2, policy.genome.inputs)
    returned = module(inputs)
    return (inputs, returned[1].detach()) if isinstance(returned, tuple) else (inputs,)


def _names_file(policy: Policy) -> dict[str, str]:
    return {"names.json": json.dumps(names_of(policy).labelled())}
