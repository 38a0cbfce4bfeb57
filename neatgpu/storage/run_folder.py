"""The files of a run folder: their names, its lock, and their readers."""

import contextlib
import errno
import itertools
import json
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from neatgpu.errors import UsageError
from neatgpu.storage.files import MAX_CONFIG_BYTES, StrPath, loading, read_text, writing
from neatgpu.storage.formats import RUN_FOLDER
from neatgpu.storage.migrations import Section

ANCESTRY_FILE = "ancestry.json"
CHAMPION_FILE = "champion.json"
CHECKPOINT_FILE = "checkpoint.npz"
CONFIG_FILE = "config.toml"
ELITES_FILE = "elites.npz"
FINDINGS_FILE = "findings.json"
FRONT_FILE, FRONT_FOLDER = "front.json", "front"
METRICS_FILE = "metrics.jsonl"
SUMMARY_FILE = "summary.json"
SPARE_FILE = ".spare"
_LOCK_FILE = ".lock"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)
_RUN_FILES = (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    METRICS_FILE,
    SUMMARY_FILE,
    CHAMPION_FILE,
    ANCESTRY_FILE,
    FRONT_FILE,
    FINDINGS_FILE,
    ELITES_FILE,
)
_MAX_METRICS_BYTES = 2**31


def fresh_path(task_name: str) -> Path:
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', task_name)[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def refuse_run_file(path: StrPath) -> None:
    if Path(path).name in _RUN_FILES and Path(path).with_name(CHECKPOINT_FILE).exists():
        raise UsageError(f"{path} is one of a run's own files, which are never overwritten")


@contextlib.contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Be the folder's only writer. The system lets go of the lock however the process ends."""
    # A soft lock is a file, which would outlast a killed run and then keep it from resuming.
    lock = filelock.FileLock(Path(path, _LOCK_FILE), blocking=False, fallback_to_soft=False)
    with writing(path):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"{path} is being written by a run that is still going") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            problem = f"the file system of {path} has no locks ({error.strerror})"
            warnings.warn(f"{problem}, so nothing keeps a second run from writing there at once", stacklevel=1)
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


def read_summary(folder: StrPath) -> Section:
    """What summary.json holds, or nothing while the run has not ended."""
    file = Path(folder, SUMMARY_FILE)
    if not file.exists():
        return {}
    text = read_text(file, MAX_CONFIG_BYTES)
    with loading(file):
        summary = dict(json.loads(text))
        RUN_FOLDER.migrate(summary, summary.get("format_version", 1))
        return summary


def refuse_newer_folder(folder: StrPath) -> None:
    """Raise if a newer release finished this run. A summary that cannot be read says nothing either way."""
    file = Path(folder, SUMMARY_FILE)
    try:
        version = json.loads(read_text(file, MAX_CONFIG_BYTES))["format_version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    if isinstance(version, int) and version > RUN_FOLDER.version:
        with loading(file):
            RUN_FOLDER.checked_version(version)


def read_metrics(folder: StrPath) -> list[Section]:
    """The lines of metrics.jsonl. The last is left out if a run that is still going has only half written it."""
    refuse_newer_folder(folder)
    file = Path(folder, METRICS_FILE)
    lines = read_text(file, _MAX_METRICS_BYTES).split("\n")
    with loading(file):
        return [json.loads(line) for line in lines if line.strip() and line.count("{") == line.count("}")]


def read_front(folder: StrPath) -> list[dict[str, float]]:
    """The objectives of each member of the Pareto front, if the run has one."""
    refuse_newer_folder(folder)
    file = Path(folder, FRONT_FILE)
    with loading(file):
        return [each["objectives"] for each in json.loads(read_text(file, MAX_CONFIG_BYTES))] if file.exists() else []
