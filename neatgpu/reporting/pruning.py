"""What pruning found, as text and as a plot."""

from typing import TYPE_CHECKING, NamedTuple

from neatgpu.errors import quantity
from neatgpu.genome.genome import Genome, hidden_count
from neatgpu.learning.pruning import Attempt
from neatgpu.policy.policy import Policy, schema_of
from neatgpu.tasks.task import Evaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Pruned(NamedTuple):
    policy: Policy
    attempts: list[Attempt]  # the first is the original
    floor: float
    test: Evaluation | None  # of the original, and of the policy


def _inputs_used(genome: Genome) -> int:
    return len({connection.source for connection in genome.connections if connection.source < 0})


def summary_of(pruned: Pruned) -> str:
    """The curve of size against score as a table, and the test."""
    kept = [attempt for attempt in pruned.attempts if attempt.holds]
    lines = [f"connections  hidden  inputs  validation (at least {pruned.floor:.5g})"]
    lines += [
        f"{len(genome.connections):11,}  {hidden_count(genome):6,}  {_inputs_used(genome):6,}  {score:10.5g}"
        for genome, score, _ in kept
    ]
    before, after = (len(attempt.genome.connections) for attempt in (kept[0], kept[-1]))
    lines.append(f"from {before:,} to {quantity(after, 'connection')}")
    if (test := pruned.test) is not None:
        schema = schema_of(pruned.policy)
        lines[-1] += f": {schema.score_name if schema else 'test score'} {test.fitness[1]:.5g}"
        lines[-1] += f", and {test.fitness[0]:.5g} before"
        if test.scores is not None and (count := test.scores.shape[1]) > 1:
            error = (test.scores[1] - test.scores[0]).std(ddof=1) / count**0.5
            lines[-1] += f" ({count:,} episodes; the difference has a standard error of {error:.2g})"
    return "\n".join(lines)


def curve_of(pruned: Pruned) -> "Figure":
    from neatgpu.reporting.figures import titled

    figure, axes = titled("Size against score")
    looks = {True: {"label": "kept", "marker": "o"}, False: {"label": "refused", "marker": "x", "linestyle": ""}}
    for holds, look in looks.items():
        own = [attempt for attempt in pruned.attempts if attempt.holds == holds]
        axes.plot([len(each.genome.connections) for each in own], [each.score for each in own], **look)  # type: ignore[arg-type]
    axes.axhline(pruned.floor, color="grey", linestyle="--", linewidth=1, label="tolerance")
    axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="connections", ylabel="validation score")
    axes.set_xlim(-0.3, 1.3 * len(pruned.attempts[0].genome.connections) + 1)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
