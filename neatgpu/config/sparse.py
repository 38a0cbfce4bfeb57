"""The settings of the search for small models of a dataset. docs/datasets.md says what each one means."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded


@dataclass(frozen=True, kw_only=True)
class SparseSettings(Section):
    connection: float = bounded(0.7, 0, 1e9)
    node: float = bounded(5.5, 0, 1e9)
    decay: float = bounded(1.0, 0, 1e9)
    mutations: int = bounded(3, 0, 1000)
