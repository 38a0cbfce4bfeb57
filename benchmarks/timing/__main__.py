"""Time one system on one piece of work, and write the measurement to a file."""

import dataclasses
import importlib
import json
import resource
import sys
from pathlib import Path

from timing.works import WORKS

if __name__ == "__main__":
    work, index, started, file = sys.argv[1:]
    system = WORKS[work].systems[int(index)]
    module, function = system.function.split(".")
    measurement = getattr(importlib.import_module(f"timing.{module}"), function)(*system.arguments)
    if measurement.ready_at is not None:
        measurement.start_seconds = measurement.ready_at - float(started)
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    measurement.host_mib = max(peaks) / 1024
    Path(file).write_text(json.dumps(dataclasses.asdict(measurement)))
