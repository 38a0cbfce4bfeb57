"""The settings of fine-tuning by policy gradients. docs/finetuning.md says what each one means."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Section):
    every: int | None = bounded(None, 1)
