"""The exports for people to read: a Graphviz drawing and LaTeX equations."""

import re

from neatgpu.errors import UsageError
from neatgpu.genome.records import Connection, Node, short_names
from neatgpu.policy.normalization import scale_of
from neatgpu.policy.policy import Policy, schema_of
from neatgpu.tasks.names import captions_of

_TERMS_PER_LINE = 4
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "_#$%&"} | {sign: f"{{}}\\symbol{{{ord(sign)}}}" for sign in "\\{}^~`"}
)
_BEYOND_LATEX = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")  # its usual fonts have no other letters


def dot_source(policy: Policy) -> str:
    genome, normalization = policy.genome.pruned(), policy.normalization
    names, captions, lines = short_names(genome.nodes), captions_of(policy), []
    scaling = list(zip(normalization.mean, scale_of(normalization), strict=True)) if normalization else []
    units = dict(enumerate(_target_units(policy), genome.inputs))
    for i, node in enumerate(genome.nodes):
        facts = [node.activation, node.aggregation, f"bias {node.bias:.4g}", f"response {node.response:.4g}"]
        facts += _own_facts(node)
        if node.kind == "input":
            facts = [f"mean {scaling[i][0]:.4g}", f"scale {scaling[i][1]:.4g}"] if scaling else []
        if i in units:
            facts += [f"target mean {units[i][0]:.4g}", f"target scale {units[i][1]:.4g}"]
        caption = [captions[node.id].translate(_DOT_ESCAPES)] if node.id in captions else []
        label = r"\n".join([names[node.id], *caption, *facts])
        lines.append(f'{names[node.id]} [label="{label}", shape={"ellipse" if node.kind == "hidden" else "box"}];')
    for connection in genome.connections:
        look = (
            f"color={'blue' if connection.weight >= 0 else 'red'}"
            + ", style=dashed, constraint=false" * connection.recurrent
        )
        label = r"\n".join([f"{connection.weight:.4g}", *_own_facts(connection)])
        lines.append(f'{names[connection.source]} -> {names[connection.target]} [label="{label}", {look}];')
    for kind, rank in (("input", "min"), ("output", "max")):
        lines.append(f"{{rank={rank}; {' '.join(names[node.id] for node in genome.nodes if node.kind == kind)}}}")
    lines += [f'label="model {genome.model}";'] * (genome.model is not None)
    return "digraph network {\n" + "".join(f"    {line}\n" for line in ["rankdir=LR;", *lines]) + "}\n"


def _own_facts(gene: Node | Connection) -> list[str]:
    shown = {name: f"{value:.4g}" if type(value) is float else value for name, value in gene.attributes.items()}
    return [f"{name} {value}".translate(_DOT_ESCAPES) for name, value in shown.items()]


def latex_source(policy: Policy) -> str:
    genome = policy.genome.pruned()
    if genome.model is not None:
        raise UsageError(
            f"the latex export has only the usual neuron's equation, so it cannot hold the model {genome.model!r}"
        )
    recurrent = any(connection.recurrent for connection in genome.connections)
    names = {node_id: f"{name[0]}_{{{name[1:]}}}" for node_id, name in short_names(genome.nodes).items()}
    equations = [rf"{names[node_id]} &: {_typewritten(caption)}" for node_id, caption in captions_of(policy).items()]
    now = "(t)" if recurrent else ""
    if (normalization := policy.normalization) is not None:
        for i, (mean, scale) in enumerate(zip(normalization.mean, scale_of(normalization), strict=True)):
            scaled = rf"{_number(scale)}\,(o_{{{i}}}{now} {_signed(-mean)})"
            if normalization.limit is not None:
                scaled = rf"\operatorname{{clip}}({scaled}, \pm {normalization.limit:g})"
            equations.append(f"x_{{{i}}}{now} &= {scaled}")
    feeding: dict[int, list[Connection]] = {}
    for connection in genome.connections:
        feeding.setdefault(connection.target, []).append(connection)
    for node in sorted(genome.nodes[genome.inputs :], key=lambda node: node.kind == "output"):
        terms = [
            (connection.weight, names[connection.source] + ("(t-1)" if connection.recurrent else now))
            for connection in feeding.get(node.id, ())
        ]
        equations.append(f"{names[node.id]}{now} &= {_operator(node.activation)}({_argument(node, terms)})")
    for i, (mean, scale) in enumerate(_target_units(policy)):
        output = names[genome.nodes[genome.inputs + i].id] + now
        equations.append(rf"\hat{{y}}_{{{i}}}{now} &= {_number(scale)}\,{output} {_signed(mean)}")
    body = " \\\\\n".join(equations)
    head = "\\documentclass{article}\n\\usepackage{amsmath}\n\\allowdisplaybreaks\n\\begin{document}\n"
    return f"{head}\\begin{{align*}}\n{body}\n\\end{{align*}}\n\\end{{document}}\n"


def _target_units(policy: Policy) -> list[tuple[float, float]]:
    """The mean and scale of each output, after a regression."""
    schema = schema_of(policy)
    return [] if schema is None else list(zip(schema.target_mean, schema.target_scale, strict=True))


def _argument(node: Node, terms: list[tuple[float, str]]) -> str:
    if not terms:
        return _number(node.bias + node.response * (node.aggregation == "product"))
    summed = node.aggregation == "sum"
    written = [
        rf"{_signed(weight) if summed and i else _number(weight)}\,{name}" for i, (weight, name) in enumerate(terms)
    ]
    for i in range(_TERMS_PER_LINE, len(written), _TERMS_PER_LINE):
        written[i] = "\\\\\n&\\qquad " + written[i]
    total = " ".join(written) if summed else f"{_operator(node.aggregation)}({', '.join(written)})"
    if node.response != 1:
        total = rf"{_number(node.response)}\,({total})"
    return f"{total} {_signed(node.bias)}" if node.bias else total


def _operator(name: str) -> str:
    escaped = name.encode("ascii", "replace").decode().replace("_", r"\_")
    return rf"\operatorname{{{escaped}}}"


def _typewritten(text: str) -> str:
    spelt = _BEYOND_LATEX.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)
    return rf"\texttt{{{spelt.translate(_LATEX_ESCAPES)}}}"


def _number(value: float) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{value:.6g}")


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {_number(abs(value))}"
