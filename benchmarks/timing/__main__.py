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
    returned = getattr(importlib.import_module(f"timing.{module}"), function)(*system.arguments)
    measurements = returned if isinstance(returned, tuple) else (returned,)
    own = measurements[0]
    if own.ready_at is not None:
        own.start_seconds = own.ready_at - float(started)
    own.host_mib = (
        max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) / 1024
    )
    Path(file).write_text(json.dumps(list(map(dataclasses.asdict, measurements))))
