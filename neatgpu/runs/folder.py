"""Keeping a run's folder up to date as the run goes on."""

import contextlib
import dataclasses
import json
import math
import os
import time
from pathlib import Path
from typing import TextIO

import networkx as nx

from neatgpu.config.map_elites import MAP_ELITES
from neatgpu.errors import UsageError
from neatgpu.policy.policy import Policy
from neatgpu.runs.checkpoint import Checkpoint, write_checkpoint
from neatgpu.runs.records import Metrics, Result, Tradeoff, metrics_from, metrics_section
from neatgpu.search.map_elites import ELITES
from neatgpu.storage.files import StrPath, json_text, loading, write_text, writing
from neatgpu.storage.formats import RUN_FOLDER
from neatgpu.storage.run_folder import (
    ANCESTRY_FILE,
    CHAMPION_FILE,
    CHECKPOINT_FILE,
    CONFIG_FILE,
    ELITES_FILE,
    FRONT_FILE,
    FRONT_FOLDER,
    METRICS_FILE,
    SPARE_FILE,
    SUMMARY_FILE,
    read_metrics,
)
from neatgpu.storage.versions import versions

_MOST_TIME_FOR_CHECKPOINTS = 0.05
_NOT_IN_SUMMARY = (
    "champion",
    "folder",
    "config",
    "population",
    "history",
    "ancestry",
    "front",
    "archives",
    "map_bounds",
)
_SECONDS_BETWEEN_CHAMPIONS = 1.0
_LEAST_SPARE_BYTES = 2**16


def read_history(folder: StrPath) -> list[Metrics]:
    """The metrics of each generation in a run folder."""
    rows = read_metrics(folder)
    with loading(Path(folder, METRICS_FILE)):
        return list(map(metrics_from, rows))


class RunFolder:
    """Writes a run's folder.

    The checkpoint is the run's true state. The other files are written from it, so they can always be mended.
    """

    def __init__(self, path: StrPath, start: Checkpoint) -> None:
        self.path, self.latest = Path(path), start
        self._resumable = start
        self._metrics = self.path / METRICS_FILE
        self._log: TextIO | None = None  # open from a generation's record until the file is written anew
        self._stored: Checkpoint | None = None
        self._champion: Policy | None = None
        self._champion_due = self._checkpoint_due = -math.inf
        self._spare_bytes = 0
        self.save()
        start.config.save(self.path / CONFIG_FILE)
        with writing(self.path):
            for file in self.path.glob(f"{FRONT_FOLDER}/member-*.json") if (self.path / FRONT_FILE).exists() else ():
                file.unlink()
            for name in (SUMMARY_FILE, ANCESTRY_FILE, FRONT_FILE, ELITES_FILE):
                (self.path / name).unlink(missing_ok=True)

    def record(self, checkpoint: Checkpoint, is_whole: bool = True) -> None:
        """Take note of one more generation. One that a limit has cut short is played again by a run that resumes."""
        self.latest, self._resumable = checkpoint, checkpoint if is_whole else self._resumable
        with writing(self._metrics):
            self._log = self._log or self._metrics.open("a", encoding="utf-8", buffering=1)
            self._log.write(json_text(metrics_section(checkpoint.history[-1])))
        if time.monotonic() >= self._checkpoint_due:
            self._save_checkpoint()
        if time.monotonic() >= self._champion_due:
            self._save_champion()
            self._keep_spare_room()

    def save(self) -> None:
        """Bring every file in line with the last whole generation."""
        self._save_checkpoint()
        self._save_champion()
        self._save_metrics()

    def save_what_fits(self) -> str:
        """Do the same for a run that is ending, perhaps on a full disk, and say what was saved."""
        self._free_spare_room()
        for save in (self._save_champion, self._save_checkpoint, self._save_metrics):
            with contextlib.suppress(UsageError):  # it must not hide why the run ends
                save()
        assert self._stored is not None
        champion, saved = self.latest.validation.champion, f"saved generation {self._stored.generation}"
        if self._stored is not self.latest and champion is not None and champion.policy is self._champion:
            return f"{saved}, and the champion of generation {self.latest.generation}"
        return saved

    def summarise(self, result: Result) -> None:
        self._free_spare_room()
        if result.champion is not self._champion:
            result.champion.save(self.path / CHAMPION_FILE)
        if result.ancestry is not None:
            write_text(self.path / ANCESTRY_FILE, json_text(nx.node_link_data(result.ancestry, edges="edges")))
        if result.front:
            self._save_front(result.front)
        if result.config.search == MAP_ELITES:
            result.archives[ELITES].save(self.path / ELITES_FILE)
        names = [field.name for field in dataclasses.fields(result) if field.name not in _NOT_IN_SUMMARY]
        summary = {"format_version": RUN_FOLDER.version, "task": self.latest.task_name}
        summary |= {"search": result.config.search, "seed": result.config.seed}
        summary |= {name: getattr(result, name) for name in names} | {"versions": versions()}
        write_text(self.path / SUMMARY_FILE, json_text(summary, indent=1))

    def _save_front(self, front: tuple[Tradeoff, ...]) -> None:
        with writing(self.path / FRONT_FOLDER):
            (self.path / FRONT_FOLDER).mkdir(exist_ok=True)
        members = {f"{FRONT_FOLDER}/member-{i}.json": member for i, member in enumerate(front)}
        for name, member in members.items():
            member.policy.save(self.path / name)
        listed = [{"file": name, "objectives": member.objectives} for name, member in members.items()]
        write_text(self.path / FRONT_FILE, json.dumps(listed, indent=1) + "\n")

    def _save_checkpoint(self) -> None:
        if self._resumable is not self._stored:
            began = time.monotonic()
            write_checkpoint(self.path / CHECKPOINT_FILE, self._resumable)
            self._stored, ended = self._resumable, time.monotonic()
            wish = self.latest.config.record.checkpoint_seconds
            self._checkpoint_due = ended + (wish and max(wish, (ended - began) / _MOST_TIME_FOR_CHECKPOINTS))

    def _save_champion(self) -> None:
        champion = self.latest.validation.champion
        if champion is not None and champion.policy is not self._champion:
            champion.policy.save(self.path / CHAMPION_FILE)
            self._champion, self._champion_due = champion.policy, time.monotonic() + _SECONDS_BETWEEN_CHAMPIONS

    def _save_metrics(self) -> None:
        log, self._log = self._log, None
        if log is not None:
            with contextlib.suppress(OSError):  # the file is written anew below
                log.close()
        lines = (json_text(metrics_section(metrics)) for metrics in self.latest.history[: self.latest.generation])
        write_text(self._metrics, "".join(lines))

    def _keep_spare_room(self) -> None:
        """Hold room on the disk for the next champion. Zeros would take none on a disk that compresses."""
        with contextlib.suppress(OSError):
            needed = (self.path / CHAMPION_FILE).stat().st_size * 2
            if needed > self._spare_bytes:
                self._spare_bytes = max(_LEAST_SPARE_BYTES, 2 * needed)
                (self.path / SPARE_FILE).write_bytes(os.urandom(self._spare_bytes))

    def _free_spare_room(self) -> None:
        with contextlib.suppress(OSError):
            (self.path / SPARE_FILE).unlink()
