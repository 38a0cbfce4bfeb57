"""What the commands that run an evolution share: settings from their flags, and their last lines."""

from typing import Any

from neatgpu.cli.assignments import parsed_assignments, parsed_value
from neatgpu.errors import describe, quantity
from neatgpu.genome.genome import Genome, hidden_count
from neatgpu.policy.policy import schema_of
from neatgpu.reporting.findings import baseline_name, recalls
from neatgpu.reporting.findings_file import kept_findings
from neatgpu.runs.records import Result
from neatgpu.storage.run_folder import FRONT_FILE


def limit_flags(
    generations: int | None, steps: int | None, seconds: float | None, stop_at: str | None
) -> dict[str, Any]:
    target = None if stop_at is None else parsed_value(stop_at.lower())
    return {
        "limits.generations": generations,
        "limits.steps": steps,
        "limits.seconds": seconds,
        "limits.stop_at": target,
    }


def setting_changes(assignments: list[str] | None, flags: dict[str, Any]) -> dict[str, Any]:
    return parsed_assignments("--set", assignments) | {key: value for key, value in flags.items() if value is not None}


def _size(genome: Genome) -> str:
    pruned = genome.pruned()
    return f"{quantity(hidden_count(pruned), 'hidden node')} and {quantity(len(pruned.connections), 'connection')}"


def _beside_the_score(result: Result) -> str:
    """A line with a dataset's trivial baseline, and with the class that is missed most."""
    schema, findings = schema_of(result.champion), result.folder and kept_findings(result.folder)
    if schema is None or not findings:
        return ""
    line = f"baseline {findings['baseline']:.5g} ({baseline_name(bool(schema.classes))})"
    if schema.classes:
        worst, recall = min(recalls(findings).items(), key=lambda pair: pair[1])
        line += f"; the lowest recall is {recall:.2f}, of {describe(schema.classes[worst])}"
    return f"{line}\n"


def outcome(result: Result) -> str:
    network, genotype = result.champion.genome, result.champion.genotype
    size = _size(network) + f" (from a genome of {_size(genotype)})" * (genotype is not network)
    ending, score = "solved" if result.solved else f"not solved (stopped by {result.stopped_by})", "test score"
    if (schema := schema_of(result.champion)) is not None:
        ending, score = "fitted", schema.score_name
    front = f"\nPareto front of {quantity(len(result.front), 'network')} listed in {result.folder}/{FRONT_FILE}"
    return (
        f"{ending} after {quantity(result.generations, 'generation')} and {result.seconds:.1f} s: "
        f"{score} {result.test_score:.5g}\n{_beside_the_score(result)}"
        f"champion with {size} saved in {result.folder}"
    ) + front * bool(result.front)
