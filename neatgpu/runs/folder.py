"""The run folder. docs/formats.md describes its files."""

import dataclasses
import importlib.metadata
import itertools
import json
import math
import platform
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neatgpu.config.files import StrPath, write_text, writing
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError
from neatgpu.genome.document import CHAMPION_FILE
from neatgpu.policy.policy import Policy
from neatgpu.runs.records import Metrics, Result

FORMAT_VERSION = 1
_CONFIG_FILE, _METRICS_FILE, _SUMMARY_FILE = "config.toml", "metrics.jsonl", "summary.json"
_NOT_IN_SUMMARY = ("champion", "folder", "config", "population", "history")
_SECONDS_BETWEEN_CHAMPIONS = 1.0


def versions() -> dict[str, str]:
    found = {name: importlib.metadata.version(name) for name in ("neatgpu", "numpy", "numba", "gymnasium", "networkx")}
    cupy = {"cupy": sys.modules["cupy"].__version__} if sys.modules.get("cupy") else {}
    return {**found, **cupy, "python": platform.python_version()}


def fresh_path(task_name: str) -> Path:
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', task_name)[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _json(values: Mapping[str, Any], indent: int | None = None) -> str:
    """JSON has no NaN or infinity, so those become null."""
    finite = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in values.items()}
    return json.dumps(finite, indent=indent) + "\n"


class RunFolder:
    def __init__(self, path: StrPath, config: Config) -> None:
        self.path = Path(path)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if any((self.path / name).exists() for name in (_CONFIG_FILE, _METRICS_FILE, _SUMMARY_FILE, CHAMPION_FILE)):
                raise UsageError(f"{self.path} already holds a run's files, which are never overwritten")
            self._metrics = (self.path / _METRICS_FILE).open("x", encoding="utf-8", buffering=1)
        config.save(self.path / _CONFIG_FILE)
        self._latest: Policy | None = None
        self._saved: Policy | None = None
        self._saved_at = -math.inf

    def record(self, metrics: Metrics, champion: Policy) -> None:
        with writing(self.path / _METRICS_FILE):
            self._metrics.write(_json(vars(metrics)))
        self._latest = champion
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHAMPIONS:
            self._save_champion()

    def summarise(self, result: Result, task_name: str) -> None:
        names = [field.name for field in dataclasses.fields(result) if field.name not in _NOT_IN_SUMMARY]
        summary = {"format_version": FORMAT_VERSION, "task": task_name, "seed": result.config.seed}
        summary |= {name: getattr(result, name) for name in names} | {"versions": versions()}
        write_text(self.path / _SUMMARY_FILE, _json(summary, indent=1))

    def close(self) -> None:
        """Keep the champion, however the run ended. A run that never began leaves its folder free for another try."""
        with writing(self.path / _METRICS_FILE):
            self._metrics.close()
        self._save_champion()
        if self._latest is None:
            for name in (_METRICS_FILE, _CONFIG_FILE):
                (self.path / name).unlink()

    def _save_champion(self) -> None:
        if self._latest is not None and self._latest is not self._saved:
            self._latest.save(self.path / CHAMPION_FILE)
            self._saved, self._saved_at = self._latest, time.monotonic()
