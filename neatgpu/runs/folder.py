"""The run folder. docs/formats.md describes its files."""

import contextlib
import dataclasses
import importlib.metadata
import itertools
import json
import math
import platform
import re
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import filelock
import networkx as nx

from neatgpu.config.files import StrPath, loading, read_text, write_text, writing
from neatgpu.errors import UsageError
from neatgpu.genome.document import CHAMPION_FILE
from neatgpu.policy.policy import Policy
from neatgpu.runs.checkpoint import Checkpoint, history_of, write_checkpoint
from neatgpu.runs.records import Metrics, Result, Tradeoff, metrics_from, metrics_section

FORMAT_VERSION = 1
CONFIG_FILE, METRICS_FILE, SUMMARY_FILE, CHECKPOINT_FILE = (
    "config.toml",
    "metrics.jsonl",
    "summary.json",
    "checkpoint.npz",
)
FRONT_FILE, _FRONT_FOLDER = "front.json", "front"
_ANCESTRY_FILE, _LOCK_FILE = "ancestry.json", ".lock"
_RUN_FILES = (CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE, SUMMARY_FILE, CHAMPION_FILE, _ANCESTRY_FILE, FRONT_FILE)
_MAX_METRICS_BYTES = 2**31
_MOST_TIME_FOR_CHECKPOINTS = 0.05
_NOT_IN_SUMMARY = ("champion", "folder", "config", "population", "history", "ancestry", "front", "archives")
_SECONDS_BETWEEN_CHAMPIONS = 1.0


def versions() -> dict[str, str]:
    found = {name: importlib.metadata.version(name) for name in ("neatgpu", "numpy", "numba", "gymnasium", "networkx")}
    cupy = {"cupy": sys.modules["cupy"].__version__} if sys.modules.get("cupy") else {}
    return {**found, **cupy, "python": platform.python_version()}


def fresh_path(task_name: str) -> Path:
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', task_name)[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def json_text(values: Mapping[str, Any], indent: int | None = None) -> str:
    """JSON has no NaN or infinity, so those become null."""
    finite = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in values.items()}
    return json.dumps(finite, indent=indent) + "\n"


def refuse_run_file(path: StrPath) -> None:
    if Path(path).name in _RUN_FILES and Path(path).with_name(CHECKPOINT_FILE).exists():
        raise UsageError(f"{path} is one of a run's own files, which are never overwritten")


def read_history(folder: StrPath) -> list[Metrics]:
    """Also of a run that is still going, whose last line may be half written."""
    file = Path(folder, METRICS_FILE)
    lines = read_text(file, _MAX_METRICS_BYTES).split("\n")
    with loading(file):
        rows = [json.loads(line) for line in lines if line.strip() and line.count("{") == line.count("}")]
        return list(map(metrics_from, rows))


@contextlib.contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the folder's only writer. The system lets go of the lock however the process ends."""
    lock = filelock.FileLock(Path(path, _LOCK_FILE), blocking=False)
    with writing(path):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"{path} is being written by a run that is still going") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(path: StrPath) -> Iterator[None]:
    """Lock a folder for a new run. A run that fails before its first generation ends leaves it free for another."""
    with writing(path):
        Path(path).mkdir(parents=True, exist_ok=True)
    with locked(path):
        if any(Path(path, name).exists() for name in _RUN_FILES):
            raise UsageError(f"{path} already holds a run's files, which are never overwritten; resume goes on with it")
        try:
            yield
        except Exception:
            if not Path(path, CHAMPION_FILE).exists():
                for name in _RUN_FILES:
                    Path(path, name).unlink(missing_ok=True)
            raise


class RunFolder:
    """The checkpoint is the run's true state. The other files are written from it, so they can always be mended."""

    def __init__(self, path: StrPath, start: Checkpoint) -> None:
        self.path, self.latest = Path(path), start
        self._metrics = self.path / METRICS_FILE
        self._log: TextIO | None = None  # open from a generation's record until the next `save`
        self._stored: Checkpoint | None = None
        self._champion: Policy | None = None
        self._champion_due = self._checkpoint_due = -math.inf
        self.save()
        start.search.config.save(self.path / CONFIG_FILE)
        with writing(self.path):
            for file in self.path.glob(f"{_FRONT_FOLDER}/member-*.json") if (self.path / FRONT_FILE).exists() else ():
                file.unlink()
            for name in (SUMMARY_FILE, _ANCESTRY_FILE, FRONT_FILE):
                (self.path / name).unlink(missing_ok=True)

    def record(self, checkpoint: Checkpoint) -> None:
        """Take note of one more generation."""
        self.latest = checkpoint
        with writing(self._metrics):
            self._log = self._log or self._metrics.open("a", encoding="utf-8", buffering=1)
            self._log.write(json_text(metrics_section(checkpoint.history[-1])))
        if time.monotonic() >= self._checkpoint_due:
            self._save_checkpoint()
        if time.monotonic() >= self._champion_due:
            self._save_champion()

    def save(self) -> None:
        """Bring every file in line with the last whole generation."""
        log, self._log = self._log, None
        if log is not None:
            with contextlib.suppress(OSError):  # the file is written anew below
                log.close()
        self._save_checkpoint()
        self._save_champion()
        lines = (json_text(metrics_section(metrics)) for metrics in history_of(self.latest))
        write_text(self._metrics, "".join(lines))

    def summarise(self, result: Result) -> None:
        if result.champion is not self._champion:
            result.champion.save(self.path / CHAMPION_FILE)
        if result.ancestry is not None:
            write_text(self.path / _ANCESTRY_FILE, json_text(nx.node_link_data(result.ancestry, edges="edges")))
        if result.front:
            self._save_front(result.front)
        names = [field.name for field in dataclasses.fields(result) if field.name not in _NOT_IN_SUMMARY]
        summary = {"format_version": FORMAT_VERSION, "task": self.latest.task_name, "seed": result.config.seed}
        summary |= {name: getattr(result, name) for name in names} | {"versions": versions()}
        write_text(self.path / SUMMARY_FILE, json_text(summary, indent=1))

    def _save_front(self, front: tuple[Tradeoff, ...]) -> None:
        with writing(self.path / _FRONT_FOLDER):
            (self.path / _FRONT_FOLDER).mkdir(exist_ok=True)
        members = {f"{_FRONT_FOLDER}/member-{i}.json": member for i, member in enumerate(front)}
        for name, member in members.items():
            member.policy.save(self.path / name)
        listed = [{"file": name, "objectives": member.objectives} for name, member in members.items()]
        write_text(self.path / FRONT_FILE, json.dumps(listed, indent=1) + "\n")

    def _save_checkpoint(self) -> None:
        if self.latest is not self._stored:
            began = time.monotonic()
            write_checkpoint(self.path / CHECKPOINT_FILE, self.latest)
            self._stored, ended = self.latest, time.monotonic()
            wish = self.latest.search.config.record.checkpoint_seconds
            self._checkpoint_due = ended + (wish and max(wish, (ended - began) / _MOST_TIME_FOR_CHECKPOINTS))

    def _save_champion(self) -> None:
        champion = self.latest.verdicts.champion
        if champion is not None and champion.policy is not self._champion:
            champion.policy.save(self.path / CHAMPION_FILE)
            self._champion, self._champion_due = champion.policy, time.monotonic() + _SECONDS_BETWEEN_CHAMPIONS
