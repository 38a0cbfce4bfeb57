"""A champion's findings as parts of the report. Importing this module loads matplotlib."""

import html
import math
from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from neatgpu.errors import quantity
from neatgpu.policy.schema import Schema
from neatgpu.reporting.figures import titled
from neatgpu.reporting.findings import Findings, recalls
from neatgpu.tasks.names import Names, caption_of

_MOST_INPUTS, _MOST_CLASSES = 40, 20


def unmeasured(reason: str) -> str:
    return f"<h2>Importance</h2>\n<p>It was not measured: {html.escape(reason)}.</p>\n"


def importance_section(findings: Findings, names: Names) -> str:
    if findings["importance"] is None:
        return unmeasured("the network and the data are large; ng.importance measures it")
    losses = [math.inf if loss is None else float(loss) for loss in findings["importance"]]
    ranked = sorted(zip(names.inputs, losses, strict=True), key=lambda pair: -pair[1])
    largest = max((abs(loss) for loss in losses if math.isfinite(loss)), default=0.0) or 1.0
    bar = '<td class="bar"><span style="width: {:.0%}"></span></td>'
    rows = (
        f"{_heading(name)}<td>{loss:.3g}</td>{bar.format(min(max(loss / largest, 0), 1))}"
        for name, loss in ranked[:_MOST_INPUTS]
    )
    where = (
        f"over {quantity(int(findings['episodes']), 'episode')}"
        if "episodes" in findings
        else "on the rows that score it"
    )
    rest = f" These are the first {_MOST_INPUTS} of {len(ranked):,} inputs." * (len(ranked) > _MOST_INPUTS)
    return (
        f"<h2>Importance</h2>\n<p>The score that the champion loses when an input is held at its mean, {where}.{rest}"
        f"</p>\n{_table(['input', 'score lost', ''], rows)}"
    )


def confusion_section(findings: Findings, schema: Schema) -> str:
    """The matrix with each class's recall, or of many classes only the lowest recalls."""
    classes, recall = schema.classes, recalls(findings)
    if len(classes) > _MOST_CLASSES:
        worst = sorted(recall, key=recall.__getitem__)[:_MOST_CLASSES]
        table = _table(["class", "recall"], (f"{_heading(classes[i])}<td>{recall[i]:.2f}</td>" for i in worst))
        return f"<h2>Recall</h2>\n<p>The {len(worst)} lowest of {len(classes):,} classes.</p>\n{table}"
    counts = np.zeros((len(classes), len(classes)), int)
    for truth, predicted, count in findings["confusion"]:
        counts[truth, predicted] = count
    shades = 0.45 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    cell = '<td style="background: rgba(42, 111, 187, {:.2f})">{:,}</td>'
    rows = (
        _heading(label)
        + "".join(map(cell.format, shades[i], counts[i]))
        + f"<td>{f'{recall[i]:.2f}' if i in recall else ''}</td>"
        for i, label in enumerate(classes)
    )
    return (
        "<h2>Confusion matrix</h2>\n<p>The rows that score the champion, by their true class on the left and the "
        f"predicted one above.</p>\n{_table([schema.targets[0], *classes, 'recall'], rows)}"
    )


def residual_figures(findings: Findings, schema: Schema) -> list[Figure]:
    figures = []
    for target, predicted, actual in zip(schema.targets, findings["predicted"], findings["actual"], strict=False):
        figure, axes = titled("Residuals")
        axes.axhline(0, color="grey", linewidth=1)
        axes.scatter(predicted, np.subtract(actual, predicted), s=12, alpha=0.7, linewidths=0, rasterized=True)
        axes.set_xlabel(f"predicted {caption_of(target)}", parse_math=False, usetex=False)
        axes.set_ylabel("actual less predicted")
        figures.append(figure)
    return figures


def _heading(text: object) -> str:
    return f"<th>{html.escape(caption_of(str(text)))}</th>"


def _table(headings: Iterable[object], rows: Iterable[str]) -> str:
    lines = ["".join(map(_heading, headings)), *rows]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>\n"
