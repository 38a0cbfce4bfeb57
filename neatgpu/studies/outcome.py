"""A finished study."""

from dataclasses import dataclass, field
from pathlib import Path

from neatgpu.errors import UsageError, describe
from neatgpu.policy.policy import Policy, load
from neatgpu.studies.folder import champion_file
from neatgpu.studies.records import StudyRun, Summary
from neatgpu.studies.tables import table


@dataclass(frozen=True, kw_only=True)
class Study:
    """The runs and figures of a finished study. Printing it gives its table."""

    task: str
    summaries: dict[str, Summary]  # by variant
    runs: tuple[StudyRun, ...] = field(repr=False)  # by variant, then by seed
    folder: Path | None

    def champion(self, run: StudyRun) -> Policy:
        """Load the champion of one of `runs`."""
        if run not in self.runs:
            raise UsageError(f"champion takes one of the study's runs, got {describe(run)}")
        if self.folder is None:
            raise UsageError("only a study with a folder keeps its champions; give it one with out=")
        return load(champion_file(self.folder, run.variant, run.seed))

    def __str__(self) -> str:
        return table(self.summaries)
