"""The live display of a run, on standard error. Piped, it becomes plain lines."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator

from numba.core import event
from rich.console import Console
from rich.text import Text

from neatgpu.config.settings import Config
from neatgpu.errors import quantity
from neatgpu.kernels.devices import Device
from neatgpu.runs.champion import criteria_of
from neatgpu.runs.records import Metrics
from neatgpu.tasks.task import Task

_SECONDS_BETWEEN_LINES = 1.0
_SECONDS_BETWEEN_REDRAWS = 0.05


class Progress:
    """The display of a run, which is silent unless `live` is in effect."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True, quiet=True)
        self._status = self._console.status("starting")
        self._redraws = self._console.is_terminal or self._console.is_jupyter
        self._said: set[str] = set()
        self._unshown: str | None = None
        self._shown_at = -math.inf

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        logger, notes = logging.getLogger("neatgpu"), _Notes(self)
        level, propagates, self._console.quiet = logger.level, logger.propagate, False
        logger.propagate &= logger.isEnabledFor(logging.INFO)  # other handlers get only what they would have got
        logger.addHandler(notes)
        logger.setLevel(logging.INFO)
        try:
            with event.install_listener("numba:compile", _Compiling(self)), self._status:
                yield
        finally:
            logger.removeHandler(notes)
            logger.setLevel(level)
            logger.propagate = propagates
            self._print_last()

    def introduce(self, task: Task, search: str, config: Config, device: Device) -> None:
        target = criteria_of(task, config).target
        aim = "" if target is None else f", target {target:g}"
        self.say(f"{task.name}: {search}, seed {config.seed}{aim}")
        if task.description:
            self.say(task.description)
        self.say(f"device {device.name}: {device.reason}")

    def say(self, message: str) -> None:
        """Print a note, once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message)

    def update(self, metrics: Metrics) -> None:
        self.show(_line(metrics))

    def show(self, line: str) -> None:
        """Say how things stand, in place of the last such line."""
        self._unshown = line
        if time.monotonic() - self._shown_at < (_SECONDS_BETWEEN_REDRAWS if self._redraws else _SECONDS_BETWEEN_LINES):
            return
        self._shown_at = time.monotonic()
        if self._redraws:
            self._status.update(Text(line))
        else:
            self._print_last()

    def _print_last(self) -> None:
        if self._unshown is not None:
            self._console.print(self._unshown)
        self._unshown = None


@contextlib.contextmanager
def shown(visible: bool) -> Iterator[Progress]:
    progress = Progress()
    with progress.live() if visible else contextlib.nullcontext():
        yield progress


def _line(metrics: Metrics) -> str:
    kl = "" if metrics.kl is None else f"KL {metrics.kl:.2g}, "
    variety = f"{metrics.species} species"
    if metrics.coverage is not None:
        variety = f"coverage {metrics.coverage:.1%}, QD score {metrics.qd_score:.5g}"
    return (
        f"generation {metrics.generation}: best {metrics.best_fitness:.5g}, mean {metrics.mean_fitness:.5g}, "
        f"champion {metrics.champion_score:.5g}, {variety}, {kl}"
        f"{quantity(metrics.env_steps, 'step')}, {metrics.seconds:.1f} s"
    )


class _Notes(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        self._progress.say(record.getMessage())


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_start(self, _: object) -> None:
        self._progress.say("compiling for the CPU; later runs find the code in the cache")

    def on_end(self, _: object) -> None:
        pass
