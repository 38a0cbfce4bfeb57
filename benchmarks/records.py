"""Keeping each finished run of a long benchmark, so that it can be stopped and started again."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


def kept(folder: Path, name: str, run: Callable[[], Any]) -> Any:
    file = folder / f"{name}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(run()))
    return json.loads(file.read_text())
