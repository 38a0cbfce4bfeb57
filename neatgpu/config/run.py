"""The settings that a run obeys whatever its search."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import Section, bounded

USUAL_EPISODES = 3


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Section):
    """How genomes are scored on the task."""

    episodes: int | None = bounded(USUAL_EPISODES, 1, 10**6)
    max_steps: int | None = bounded(None, 1, 2**31 - 1)
    normalize: bool = False
    compiled: bool = True
    batched: bool = False
    batch_size: int = bounded(16_384, 1, 10**7)
    remake: bool = False
    gaits: bool = False
    worker_timeout: float | None = bounded(120.0, 0.1)


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(Section):
    """How the champion is chosen and scored."""

    every: int = bounded(1, 1)
    candidates: int = bounded(3, 1)
    screening_episodes: int = bounded(10, 1, 10**6)
    episodes: int = bounded(100, 1, 10**6)
    margin: float = bounded(3.0, 0)
    runners_up: bool = False
    test_episodes: int = bounded(100, 1, 10**6)


@dataclass(frozen=True, kw_only=True)
class LimitSettings(Section):
    """When a run ends."""

    generations: int | None = bounded(None, 1)
    steps: int | None = bounded(None, 1)
    seconds: float | None = bounded(None, 0)
    stop_at: float | Literal["task"] | None = "task"


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Section):
    """What a run keeps."""

    checkpoint_seconds: float = bounded(30.0, 0)
    ancestry: bool = False
