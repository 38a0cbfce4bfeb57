"""The settings for tasks in which networks play each other. docs/games.md says what each one means."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded, probability


@dataclass(frozen=True, kw_only=True)
class SelfPlaySettings(Section):
    opponents: int = bounded(8, 1, 10_000)
    hall_of_fame: int = bounded(100, 0, 100_000)
    random_moves: float = probability(0.25)
    panel: tuple[str, ...] = ()
