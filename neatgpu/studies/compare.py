"""Finished run folders as a study, in which runs with the same settings form a variant."""

import dataclasses
import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from neatgpu.config.schema import dotted
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe
from neatgpu.genome.document import activations_in, opened_document
from neatgpu.genome.genome import genome_from_section
from neatgpu.kernels.activations import standing_in_for
from neatgpu.runs.folder import read_history
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import loading
from neatgpu.storage.run_folder import CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE, SUMMARY_FILE, read_summary
from neatgpu.studies.outcome import Study, summed_up
from neatgpu.studies.records import StudyRun, run_from, size_of
from neatgpu.studies.variants import ONLY_VARIANT


class _Finished(NamedTuple):
    folder: Path
    task: str
    terms: dict[str, str]  # all but the seed that may change the result
    run: StudyRun


def compare(folders: Iterable[Path]) -> Study:
    """Sum up finished runs of one task. The first one's variant is the baseline."""
    first, *_ = finished = [_read(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    for other in (each for each in finished if each.task != first.task):
        tasks = f"{first.folder} is a run of {describe(first.task)}, and {other.folder} of {describe(other.task)}"
        raise UsageError(f"{tasks}; only runs of one task can be compared")
    keys = _telling_keys([each.terms for each in finished])
    variants: dict[str, list[StudyRun]] = {}
    histories = {}
    for each in finished:
        name = " ".join(f"{key}={each.terms.get(key)}" for key in keys) or ONLY_VARIANT
        run, earlier = dataclasses.replace(each.run, variant=name), variants.setdefault(name, [])
        if any(run.seed == other.seed for other in earlier):
            problem = f"{each.folder} repeats the settings and the seed of another run"
            warnings.warn(f"{problem}, so the intervals and tests are too confident", stacklevel=2)
        earlier.append(run)
        histories[run] = tuple(read_history(each.folder))
    return summed_up(first.task, variants, None, histories)


def _read(folder: Path) -> _Finished:
    if not (folder / METRICS_FILE).is_file():
        raise UsageError(f"{folder} is not a run folder: there is no {folder / METRICS_FILE}")
    summary = read_summary(folder)
    if not summary:
        raise UsageError(f"{folder} has no {SUMMARY_FILE}, so its run has not ended; neatgpu resume goes on with it")
    config = Config.load(folder / CONFIG_FILE)
    with opened_document(folder) as document, standing_in_for(activations_in(document)):
        size = size_of(genome_from_section(document["genome"]))
        env_args = dict(dotted(document.get("recipe", {}).get("env_args", {}), "env_args."))
    settings = dict(dotted(dataclasses.asdict(dataclasses.replace(config, seed=None, record=Config.record))))
    with loading(folder / SUMMARY_FILE):
        run = run_from(summary | size | {"variant": "", "cpu_seconds": math.nan})
        task, device = str(summary["task"]), summary["device"]
    terms = {"search": config.search} | _own_code(folder) | env_args | settings | {"device": device}
    return _Finished(folder, task, {key: _shown(value) for key, value in terms.items()}, run)


def _own_code(folder: Path) -> dict[str, Any]:
    """The names of a run's hooks and of its own encoding, which only its checkpoint holds."""
    if not (folder / CHECKPOINT_FILE).exists():
        return {}
    with opened_archive(folder / CHECKPOINT_FILE, "run") as sections:
        return {**sections["search"].get("hooks", {}), "own_encoding": sections["run"].get("encoding")}


def _shown(value: object) -> str:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list | tuple) else str(value)


def _telling_keys(terms: Sequence[Mapping[str, str]]) -> list[str]:
    """Enough keys to tell the variants apart. Two presets differ in too many to name them all."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(str(each.get(key)) for key in keys) for each in terms})

    chosen: list[str] = []
    # A hook that only a later run has still names its variant better than a setting does.
    for key in sorted(dict.fromkeys(key for each in terms for key in each), key=lambda key: "." in key):
        if kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    return chosen
