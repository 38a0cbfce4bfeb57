"""The study folder. docs/formats.md describes its files."""

import contextlib
import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from neatgpu.config.schema import differences
from neatgpu.config.settings import Config, config_from_section
from neatgpu.errors import UsageError, describe
from neatgpu.storage.files import StrPath, json_text, loading, read_text, write_text, writing
from neatgpu.storage.formats import CONFIG, STUDY
from neatgpu.storage.run_folder import locked
from neatgpu.storage.versions import versions
from neatgpu.studies.records import StudyRun

PLAN_FILE, RUNS_FILE, CHAMPIONS = "study.json", "runs.jsonl", "champions"
RUNS_CSV, SUMMARY_CSV, PLOT_FILE = "runs.csv", "summary.csv", "study.png"
_MAX_BYTES = 2**30


def champion_file(folder: StrPath, variant: str, seed: int) -> Path:
    """The path of one run's champion. The hash keeps apart names that differ only in what a file's name cannot hold."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", variant).strip("-")[:40]
    return Path(folder, CHAMPIONS, f"{readable}-{hashlib.sha256(variant.encode()).hexdigest()[:8]}-{seed}.json")


@contextlib.contextmanager
def opened(folder: StrPath, terms: Mapping[str, Any], variants: Mapping[str, Config]) -> Iterator[list[StudyRun]]:
    """Lock a new or an earlier study's folder, and give its finished runs. All runs must share the `terms`."""
    with writing(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    with locked(folder):
        stored_terms, stored_variants = _read_plan(folder)
        runs = _read_runs(folder, stored_variants)
        # Only finished runs bind, so that a mistake which stopped the first one can be put right.
        bound = {run.variant: stored_variants[run.variant] for run in runs}
        if runs:
            _require_same_terms(folder, stored_terms, terms)
            _require_same_settings(folder, bound, variants)
        settings = {name: dataclasses.asdict(config) for name, config in {**bound, **variants}.items()}
        plan = STUDY.header() | {"terms": terms, "config_version": CONFIG.version, "variants": settings}
        write_text(Path(folder, PLAN_FILE), json_text(plan | {"versions": versions()}, indent=1))
        write_text(Path(folder, RUNS_FILE), "".join(json_text(vars(run)) for run in runs))
        with writing(folder):
            Path(folder, CHAMPIONS).mkdir(exist_ok=True)
        yield runs


def append_run(folder: StrPath, run: StudyRun) -> None:
    file = Path(folder, RUNS_FILE)
    with writing(file), file.open("a", encoding="utf-8") as lines:
        lines.write(json_text(vars(run)))


def _read_plan(folder: StrPath) -> tuple[dict[str, Any], dict[str, Config]]:
    file = Path(folder, PLAN_FILE)
    if not file.exists():
        for name in (RUNS_FILE, CHAMPIONS, RUNS_CSV, SUMMARY_CSV, PLOT_FILE):
            if Path(folder, name).exists():
                raise UsageError(f"{folder} has no {PLAN_FILE}, so it is not a study, and its {name} would be lost")
        return {}, {}
    text = read_text(file, _MAX_BYTES)
    with loading(file):
        plan = json.loads(text)
        STUDY.migrate(plan, STUDY.version_in(plan, "a study"))
        version = {"format_version": plan["config_version"]}
        return dict(plan["terms"]), {
            name: config_from_section(values | version) for name, values in plan["variants"].items()
        }


def _read_runs(folder: StrPath, variants: Mapping[str, Config]) -> list[StudyRun]:
    file = Path(folder, RUNS_FILE)
    *lines, last = (read_text(file, _MAX_BYTES) if file.exists() else "").split("\n")
    if last.endswith("}"):  # else it was cut short, and its run is done again
        lines.append(last)
    with loading(file):
        runs = [_run_from(json.loads(line)) for line in lines if line.strip()]
        for unknown in {run.variant for run in runs} - variants.keys():
            raise UsageError(f"its variant {describe(unknown)} is not in {PLAN_FILE}")
    return runs


def _run_from(stored: dict[str, Any]) -> StudyRun:
    """A run from its line of runs.jsonl. JSON's null stands for a score that is not finite."""
    values = stored | {"test_score": math.nan} if stored["test_score"] is None else stored
    kinds: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(StudyRun)}
    return StudyRun(**{name: kind(values[name]) for name, kind in kinds.items()})


def _require_same_terms(folder: StrPath, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if stored.get(name) != value:
            problem = f"{folder} holds a study whose {name} is {describe(stored.get(name))}, not {describe(value)}"
            raise UsageError(f"{problem}; use another folder")


def _require_same_settings(folder: StrPath, stored: Mapping[str, Config], given: Mapping[str, Config]) -> None:
    for name in stored.keys() & given.keys():
        if changed := differences(given[name], stored[name]):
            earlier = ", ".join(f"{key} = {value}" for key, value in changed.items())
            raise UsageError(f"in {folder}, variant {describe(name)} ran with {earlier}; use another name or folder")
