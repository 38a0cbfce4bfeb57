"""neatgpu's speed beside that of every peer that is installed.

python benchmarks/speed.py --out speed

Each piece of work leaves a record in --out, and the table and the plot there cover all the records that it holds.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neatgpu.kernels.devices import gpu_status

from machine import hardware
from timing.measurement import Measurement
from timing.report import Outcome, plot, section, verdicts
from timing.works import WORKS

HEADING = "# Speed results\n\nWritten by `benchmarks/speed.py`. [Speed](../explanation/speed.md) gives the method.\n"


def measured(name: str, index: int, scratch: str) -> list[dict]:
    """In a new process, so that its start and its memory are its own."""
    work, file = WORKS[name], Path(scratch, "measurement.json")
    limits = dict.fromkeys(["NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(work.threads)) if work.threads else {}
    command = [sys.executable, "-m", "timing", name, str(index), str(time.time()), file]
    environment = os.environ | limits | {"TMPDIR": scratch}
    run = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{work.systems[index].label} failed on {name}:\n{run.stderr}")
    return json.loads(file.read_text())


def record_of(name: str, peers: bool) -> dict | None:
    work, measurements = WORKS[name], {}
    with tempfile.TemporaryDirectory() as scratch:
        for index, system in [*enumerate(work.systems)] * work.rounds:
            missing = [module for module in system.needs if importlib.util.find_spec(module) is None]
            if missing:
                print(f"{name}: {system.label} is left out, since {missing[0]} is not installed")
            elif system.function and (peers or not index or work.sizes):
                labels = (each.label for each in work.systems[index:])
                for label, new in zip(labels, measured(name, index, scratch), strict=False):
                    measurements[label] = min(new, measurements.get(label, new), key=lambda own: own["milliseconds"])
    return {"hardware": hardware(work.device, work.threads), "measurements": measurements} if measurements else None


def outcome_of(file: Path) -> Outcome:
    record = json.loads(file.read_text())
    measurements = {label: Measurement(**fields) for label, fields in record["measurements"].items()}
    return Outcome(WORKS[file.stem], record["hardware"], measurements)


def main(works: list[str], out: Path, peers: bool) -> bool:
    out.mkdir(parents=True, exist_ok=True)
    files, met = {name: out / f"{name}.json" for name in WORKS}, True
    for name in works:
        if WORKS[name].device == "cuda" and not gpu_status().usable:
            print(f"{name} is left out, since {gpu_status().description}")
        elif record := record_of(name, peers):
            files[name].write_text(json.dumps(record))
            print(section(outcome_of(files[name])), flush=True)
            met &= all(verdicts(outcome_of(files[name])).values())
    outcomes = [outcome_of(file) for file in files.values() if file.exists()]
    if not outcomes:
        sys.exit("nothing was timed")
    (out / "speed-results.md").write_text("\n".join([HEADING, *map(section, outcomes)]))
    plot(outcomes, out / "speed.png")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--works", nargs="*", choices=WORKS, default=list(WORKS), metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    sys.exit(not main(**vars(parser.parse_args())))
