"""Taking a loop to its end, with its callbacks, display and folder."""

import contextlib
import shlex
from collections.abc import Iterable
from pathlib import Path

from neatgpu.errors import UsageError, describe
from neatgpu.runs.folder import RunFolder
from neatgpu.runs.interruption import Interruptions
from neatgpu.runs.loop import Loop
from neatgpu.runs.progress import Progress
from neatgpu.runs.records import Callback, Result
from neatgpu.storage.files import StrPath


def checked_callbacks(callbacks: Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise UsageError(f"callbacks must be a list of functions, got {describe(callbacks)}")
    return listed


def drive(loop: Loop, out: StrPath | None, callbacks: list[Callback], display: Progress) -> Result:
    """`out` must be locked. However the run ends, that folder then holds its last whole generation."""
    interruptions = Interruptions()
    if out is None:
        return loop.result(_generations(loop, None, callbacks, display, interruptions), None)
    with interruptions.watched():
        with interruptions.held_back():
            folder = RunFolder(out, loop.checkpoint())
        try:
            stopped_by = _generations(loop, folder, callbacks, display, interruptions)
            folder.save()
            result = loop.result(stopped_by, Path(out))
            folder.summarise(result)
        except BaseException as error:
            with interruptions.held_back(), contextlib.suppress(UsageError):  # a full disk must not hide the cause
                folder.save()
                if folder.latest.search.generation or not isinstance(error, Exception):
                    command = f"neatgpu resume {shlex.quote(str(out))}"
                    display.say(f"saved generation {folder.latest.search.generation}; to go on: {command}")
            raise
    return result


def _generations(
    loop: Loop, folder: RunFolder | None, callbacks: list[Callback], display: Progress, interruptions: Interruptions
) -> str:
    stopped_by = loop.reason_to_stop()
    while stopped_by is None:
        interruptions.check()
        display.update(loop.advance())
        try:
            stopped_by = loop.reason_to_stop(callbacks)
        finally:  # after the callbacks, for what they inject; even if one fails, since the generation is whole
            if folder is not None:
                folder.record(loop.checkpoint())
    return stopped_by
