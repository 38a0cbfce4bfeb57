"""A finished study."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neatgpu.errors import UsageError, describe
from neatgpu.policy.policy import Policy, load
from neatgpu.studies.folder import champion_file, stored_history
from neatgpu.studies.records import Comparison, History, StudyRun, Summary, has_target
from neatgpu.studies.tables import comparison_table, summary_table


@dataclass(frozen=True, kw_only=True)
class Study:
    """The runs and figures of a finished study. Printing it gives its tables.

    Attributes:
        task: The task's name.
        summaries: A `Summary` for each variant, by its name.
        runs: A `StudyRun` for each run, ordered by variant and then by seed.
        folder: The folder of its files, or None.
        comparisons: A `Comparison` of each other variant with the first, by each measure.
    """

    task: str
    summaries: dict[str, Summary]
    runs: tuple[StudyRun, ...] = field(repr=False)
    folder: Path | None
    comparisons: tuple[Comparison, ...] = ()
    _histories: Mapping[StudyRun, History] = field(default_factory=dict, repr=False, compare=False)  # if no folder

    def champion(self, run: StudyRun) -> Policy:
        """Load the champion of `run`, which is one of `runs`. Only a study with a folder keeps its champions."""
        self._require_own(run, "champion")
        if self.folder is None:
            raise UsageError("only a study with a folder keeps its champions; give it one with out=")
        return load(champion_file(self.folder, run.variant, run.seed))

    def history(self, run: StudyRun) -> History:
        """The `Metrics` of each generation of `run`, which is one of `runs`. It is empty if the folder has none."""
        self._require_own(run, "history")
        return self._histories.get(run, ()) if self.folder is None else stored_history(self.folder, run)

    def __str__(self) -> str:
        summaries = summary_table(self.summaries, has_target(self.runs))
        return f"{summaries}\n\n{comparison_table(self.comparisons)}" if self.comparisons else summaries

    @functools.cached_property
    def _own_runs(self) -> frozenset[StudyRun]:
        return frozenset(self.runs)

    def _require_own(self, run: StudyRun, method: str) -> None:
        if not isinstance(run, StudyRun) or run not in self._own_runs:
            raise UsageError(f"{method} takes one of the study's runs, got {describe(run)}")


def summed_up(
    task: str, variants: Mapping[str, Sequence[StudyRun]], folder: Path | None, histories: Mapping[StudyRun, History]
) -> Study:
    """The study that these runs make up. Their histories are in the folder, if there is one."""
    from neatgpu.studies.statistics import comparisons_of, summary_of

    return Study(
        task=task,
        summaries={name: summary_of(runs) for name, runs in variants.items()},
        runs=tuple(run for runs in variants.values() for run in runs),
        folder=folder,
        comparisons=comparisons_of(variants),
        _histories=histories,
    )
