"""The findings in a run's folder. A dataset's run keeps them, since its data may be gone when the report is written."""

import hashlib
import json
import warnings
from pathlib import Path

from neatgpu.errors import UsageError
from neatgpu.reporting.findings import Findings, findings_of
from neatgpu.runs.records import Result
from neatgpu.storage.files import StrPath, loading, read_text, write_text
from neatgpu.storage.run_folder import CHAMPION_FILE, FINDINGS_FILE
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.revisiting import Visit
from neatgpu.tasks.task import Task

_MAX_BYTES = 2**26


def keep_findings(result: Result, task: Task) -> Result:
    """Write the findings of a dataset's run into its folder. The run is whole without them."""
    if result.folder is not None and isinstance(task, Dataset):
        try:
            found = findings_of(Visit(result.champion, task)) | {"champion": _digest(result.folder)}
            write_text(Path(result.folder, FINDINGS_FILE), json.dumps(found) + "\n")
        except UsageError as error:
            warnings.warn(f"the report will lack what the data shows of the champion: {error}", stacklevel=1)
    return result


def kept_findings(run: StrPath) -> Findings | None:
    """What the run kept, unless it has had another champion since."""
    if not (file := Path(run, FINDINGS_FILE)).exists():
        return None
    with loading(file):
        found = dict(json.loads(read_text(file, _MAX_BYTES)))
        return found if found["champion"] == _digest(run) else None


def _digest(run: StrPath) -> str:
    return hashlib.sha256(Path(run, CHAMPION_FILE).read_bytes()).hexdigest()[:16]
