"""Taking a run to its end, so that its folder is left whole."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from neatgpu.config.settings import CUSTOM_SEARCH
from neatgpu.errors import UsageError, describe
from neatgpu.reporting.progress import Progress
from neatgpu.runs.folder import RunFolder
from neatgpu.runs.interruption import Interruptions
from neatgpu.runs.loop import Run
from neatgpu.runs.records import Callback, Result
from neatgpu.runs.result import result_of
from neatgpu.storage.files import StrPath


def checked_callbacks(callbacks: Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise UsageError(f"callbacks must be a list of functions, got {describe(callbacks)}")
    return listed


def launch(run: Run, out: StrPath | None, callbacks: list[Callback], display: Progress) -> Result:
    """Take a run to its end. `out` must be locked, and holds the last whole generation however the run ends."""
    interruptions = Interruptions()
    if out is None:
        return result_of(run, run.until_stopped(callbacks, display, None, interruptions), None)
    with interruptions.watched():
        with interruptions.held_back():
            folder = RunFolder(out, run.checkpoint())
        try:
            stopped_by = run.until_stopped(callbacks, display, folder, interruptions)
            folder.save()
            result = result_of(run, stopped_by, Path(out))
            folder.summarise(result)
        except BaseException as error:
            with interruptions.held_back():
                saved = folder.save_what_fits()
                if folder.latest.generation or not isinstance(error, Exception):
                    display.say(f"{saved}; to go on: {_way_to_resume(run, out)}")
            raise
    return result


def _way_to_resume(run: Run, out: StrPath) -> str:
    if run.config.search.startswith(CUSTOM_SEARCH):
        return f"ng.resume({str(out)!r}, search=...)"
    return f"neatgpu resume {shlex.quote(str(out))}"
