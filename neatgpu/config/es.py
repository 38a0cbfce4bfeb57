"""The settings of the search whose species are evolution strategies. docs/es.md says what each one means."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded, probability


@dataclass(frozen=True, kw_only=True)
class ESSettings(Section):
    species: int | None = bounded(None, 1, 10_000)
    every: int | None = bounded(None, 1)
    step: float = bounded(0.25, 1e-9, 1e9)
    first_inputs: float = bounded(1.0, 0.001, 1.0)
    grow: float = probability(0.5)
    prune: float = probability(0.5)
    cross: float = probability(0.1)
    parsimony: float | None = bounded(None, 0.0, 1.0)
