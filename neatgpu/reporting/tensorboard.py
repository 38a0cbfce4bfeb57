"""Logging to TensorBoard."""

import dataclasses
import os
import time
import weakref

from neatgpu.kernels.devices import import_extra
from neatgpu.runs.records import Generation, Metrics
from neatgpu.storage.files import StrPath, writing

_FIELDS = [field.name for field in dataclasses.fields(Metrics) if field.name != "generation"]


class TensorBoard:
    """A callback that logs every number of `Metrics`, under its own name, to an event file in `folder`.

    It needs the `tensorboard` extra.
    """

    def __init__(self, folder: StrPath) -> None:
        self._events = import_extra("tensorboard.compat.proto.event_pb2", "tensorboard")
        writers = import_extra("tensorboard.summary.writer.event_file_writer", "tensorboard")
        with writing(folder):
            self._writer = writers.EventFileWriter(os.path.abspath(folder))
        weakref.finalize(self, self._writer.close)

    def __call__(self, generation: Generation) -> None:
        event = self._events.Event(wall_time=time.time(), step=generation.generation)
        for name in _FIELDS:
            if isinstance(value := getattr(generation, name), int | float):
                event.summary.value.add(tag=name, simple_value=value)
        self._writer.add_event(event)
        self._writer.flush()
