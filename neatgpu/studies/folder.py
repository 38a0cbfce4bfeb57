"""The study folder."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from neatgpu.config.schema import differences
from neatgpu.config.settings import Config, config_from_section
from neatgpu.errors import UsageError, describe
from neatgpu.policy.policy import Policy
from neatgpu.runs.records import metrics_from, metrics_section
from neatgpu.storage.files import StrPath, json_text, loading, read_text, write_text, writing
from neatgpu.storage.formats import CONFIG, STUDY
from neatgpu.storage.run_folder import locked
from neatgpu.storage.versions import versions
from neatgpu.studies.records import History, StudyRun, run_from
from neatgpu.studies.variants import Variant

PLAN_FILE, RUNS_FILE, CHAMPIONS, HISTORIES = "study.json", "runs.jsonl", "champions", "histories"
RUNS_CSV, SUMMARY_CSV, COMPARISONS_CSV, PLOT_FILE = "runs.csv", "summary.csv", "comparisons.csv", "study.png"
_MAX_BYTES = 2**30


class _Planned(NamedTuple):
    """A variant as study.json holds it."""

    config: Config
    code_names: dict[str, str]


def champion_file(folder: StrPath, variant: str, seed: int) -> Path:
    return Path(folder, CHAMPIONS, f"{_stem(variant, seed)}.json")


@contextlib.contextmanager
def opened(folder: StrPath, terms: Mapping[str, Any], variants: Mapping[str, Variant]) -> Iterator[list[StudyRun]]:
    """Lock a new or an earlier study's folder, and give its finished runs. All runs must share the `terms`."""
    with writing(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    with locked(folder):
        stored_terms, stored_variants = _read_plan(folder)
        runs = _read_runs(folder, stored_variants)
        # Only finished runs bind, so that a mistake which stopped the first one can be put right.
        bound = {run.variant: stored_variants[run.variant] for run in runs}
        given = {name: _Planned(variant.config, variant.code_names) for name, variant in variants.items()}
        if runs:
            _require_same_terms(folder, stored_terms, terms)
            _require_same_variants(folder, bound, given)
        plan = STUDY.header() | {"terms": terms, "config_version": CONFIG.version}
        plan["variants"] = {name: dataclasses.asdict(each.config) for name, each in (bound | given).items()}
        plan["code"] = {name: each.code_names for name, each in (bound | given).items()}
        write_text(Path(folder, PLAN_FILE), json_text(plan | {"versions": versions()}, indent=1))
        write_text(Path(folder, RUNS_FILE), "".join(json_text(vars(run)) for run in runs))
        with writing(folder):
            Path(folder, CHAMPIONS).mkdir(exist_ok=True)
            Path(folder, HISTORIES).mkdir(exist_ok=True)
        yield runs


def keep_run(folder: StrPath, run: StudyRun, champion: Policy, history: History) -> None:
    """Write a finished run. Its line comes last, since that is what makes it count."""
    champion.save(champion_file(folder, run.variant, run.seed))
    write_text(_history_file(folder, run), "".join(json_text(metrics_section(metrics)) for metrics in history))
    file = Path(folder, RUNS_FILE)
    with writing(file), file.open("a", encoding="utf-8") as lines:
        lines.write(json_text(vars(run)))


def stored_history(folder: StrPath, run: StudyRun) -> History:
    """A run's history, which is empty if it was done by a release that kept none."""
    file = _history_file(folder, run)
    lines = read_text(file, _MAX_BYTES).splitlines() if file.exists() else []
    with loading(file):
        return tuple(metrics_from(json.loads(line)) for line in lines if line.strip())


def _history_file(folder: StrPath, run: StudyRun) -> Path:
    return Path(folder, HISTORIES, f"{_stem(run.variant, run.seed)}.jsonl")


def _stem(variant: str, seed: int) -> str:
    """The name of a run's files. The hash keeps apart names that differ only in what a file's name cannot hold."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", variant).strip("-")[:40]
    return f"{readable}-{hashlib.sha256(variant.encode()).hexdigest()[:8]}-{seed}"


def _read_plan(folder: StrPath) -> tuple[dict[str, Any], dict[str, _Planned]]:
    file = Path(folder, PLAN_FILE)
    if not file.exists():
        for name in (RUNS_FILE, CHAMPIONS, HISTORIES, RUNS_CSV, SUMMARY_CSV, COMPARISONS_CSV, PLOT_FILE):
            if Path(folder, name).exists():
                raise UsageError(f"{folder} has no {PLAN_FILE}, so it is not a study, and its {name} would be lost")
        return {}, {}
    text = read_text(file, _MAX_BYTES)
    with loading(file):
        plan = json.loads(text)
        STUDY.migrate(plan, STUDY.version_in(plan, "a study"))
        version = {"format_version": plan["config_version"]}
        return dict(plan["terms"]), {
            name: _Planned(config_from_section(values | version), dict(plan["code"][name]))
            for name, values in plan["variants"].items()
        }


def _read_runs(folder: StrPath, variants: Mapping[str, _Planned]) -> list[StudyRun]:
    file = Path(folder, RUNS_FILE)
    *lines, last = (read_text(file, _MAX_BYTES) if file.exists() else "").split("\n")
    if last.endswith("}"):  # else it was cut short, and its run is done again
        lines.append(last)
    with loading(file):
        runs = [run_from(json.loads(line)) for line in lines if line.strip()]
        for unknown in {run.variant for run in runs} - variants.keys():
            raise UsageError(f"its variant {describe(unknown)} is not in {PLAN_FILE}")
    return runs


def _require_same_terms(folder: StrPath, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if stored.get(name) != value:
            problem = f"{folder} holds a study whose {name} is {describe(stored.get(name))}, not {describe(value)}"
            raise UsageError(f"{problem}; use another folder")


def _require_same_variants(folder: StrPath, stored: Mapping[str, _Planned], given: Mapping[str, _Planned]) -> None:
    for name in stored.keys() & given.keys():
        old, new = stored[name].code_names, given[name].code_names
        code = {role: old.get(role) for role in old | new if old.get(role) != new.get(role)}
        if changed := differences(given[name].config, stored[name].config) | code:
            earlier = ", ".join(f"{key} = {value}" for key, value in changed.items())
            raise UsageError(f"in {folder}, variant {describe(name)} ran with {earlier}; use another name or folder")
