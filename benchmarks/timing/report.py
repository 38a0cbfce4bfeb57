"""The targets' verdicts, the table and the plot."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from timing.measurement import Measurement
from timing.works import Work

_FULL_LENGTH = 0.9
_COLUMNS = "System", "ms", "Ratio", "Species", "Connections", "Steps", "Start (s)", "Host, GPU (MiB)", "Phases (ms)"


class Outcome(NamedTuple):
    work: Work
    hardware: str
    measurements: dict[str, Measurement]  # by label, ours first

    @property
    def first(self) -> Measurement:
        return next(iter(self.measurements.values()))


def verdicts(outcome: Outcome) -> dict[str, bool]:
    work, first, found = outcome.work, outcome.first, {}
    if work.seconds is not None:
        found[f"at most {1e3 * work.seconds:,g} ms"] = first.milliseconds <= 1e3 * work.seconds
    if first.full_length is not None:
        found[f"{_FULL_LENGTH:.0%} at full length ({first.full_length:.1%})"] = first.full_length >= _FULL_LENGTH
    for system in work.systems[1:]:
        if (other := outcome.measurements.get(system.label)) is None:
            continue
        if system.target is not None:
            met = other.milliseconds >= system.target * first.milliseconds
            found[f"{system.target:g} times the speed of {system.label}"] = met
        for what, field in (("time", "milliseconds"), ("memory", "host_mib"), ("GPU memory", "gpu_mib")):
            if work.sizes is not None:
                growth = getattr(other, field) / getattr(first, field) / work.sizes[system.label]
                found[f"{what} in proportion at {system.label} ({growth:.2f})"] = growth <= work.growth
    return found


def _number(value: float | None) -> str:
    return (
        "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
    )


def section(outcome: Outcome) -> str:
    rows = []
    for label, own in outcome.measurements.items():
        ratio = None if own is outcome.first else own.milliseconds / outcome.first.milliseconds
        numbers = own.milliseconds, ratio, own.species, own.connections, own.steps, own.start_seconds
        memory = ", ".join(f"{mib:.0f}" for mib in (own.host_mib, own.gpu_mib) if mib is not None)
        phases = ", ".join(f"{name} {_number(milliseconds)}" for name, milliseconds in own.phases.items())
        rows.append([label, *map(_number, numbers), memory, phases])
    columns = [(name, "---", *cells) for name, *cells in zip(_COLUMNS, *rows, strict=True) if any(cells)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in zip(*columns, strict=True))
    targets = "".join(f"- {'Met' if met else 'MISSED'}: {target}\n" for target, met in verdicts(outcome).items())
    return "\n".join(filter(None, [f"## {outcome.work.title}\n", f"{outcome.hardware}\n", table, targets]))


class _Bar(NamedTuple):
    label: str
    ratio: float
    target: float | None
    device: str


def plot(outcomes: list[Outcome], file: Path) -> None:
    """How many times as long as ours each peer takes."""
    bars = [
        _Bar(f"{work.title}: {system.label}", own.milliseconds / outcome.first.milliseconds, system.target, work.device)
        for outcome in outcomes
        if (work := outcome.work).sizes is None
        for system in work.systems[1:]
        if (own := outcome.measurements.get(system.label))
    ]
    figure = Figure(figsize=(10, 1 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for device, name in (("cuda", "GPU"), ("cpu", "CPU")):
        own = {place: bar.ratio for place, bar in enumerate(bars) if bar.device == device}
        drawn = axes.barh(list(own), [ratio - 1 for ratio in own.values()], left=1, label=name)
        axes.bar_label(drawn, [_number(ratio) for ratio in own.values()], padding=3)
    targets = {place: bar.target for place, bar in enumerate(bars) if bar.target}
    axes.scatter(
        list(targets.values()), [place - 0.45 for place in targets], 16, "black", "v", label="target", zorder=3
    )
    axes.set_yticks(range(len(bars)), [bar.label for bar in bars])
    axes.set(xscale="log", xlim=(0.3, 3000), xlabel="the peer's time, as a multiple of neatgpu's")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(file, dpi=100)
