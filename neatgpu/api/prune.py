"""`prune`: from a policy to a smaller one that scores as well."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from neatgpu.api.setup import device_for
from neatgpu.errors import UsageError, describe, quantity, real_number, whole_number
from neatgpu.genome.population import Population
from neatgpu.kernels.cpu.random import Purpose, derive_key
from neatgpu.learning.pruning import Pruning
from neatgpu.policy.policy import Policy
from neatgpu.reporting.progress import Progress, shown
from neatgpu.reporting.pruning import Pruned, curve_of, summary_of
from neatgpu.storage.files import StrPath, replacing
from neatgpu.tasks.resolve import TaskLike
from neatgpu.tasks.revisiting import Source, Visit, revisited
from neatgpu.tasks.seeds import MAX_EPISODES, episode_seeds
from neatgpu.tasks.task import Evaluation, checked

TOLERANCE = 0.02
_TEST_EPISODES = 100
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class PruneOptions(NamedTuple):
    tolerance: float
    episodes: int | None
    seed: int
    device: str
    workers: int | None
    env_args: Mapping[str, Any] | None


def prune(
    policy: Source,
    task: TaskLike | None = None,
    *,
    tolerance: float = TOLERANCE,
    episodes: int | None = None,
    seed: int = 0,
    plot: StrPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Policy:
    """Remove connections, nodes and inputs while the validation score holds, and return the smaller `Policy`.

    The weights that remain are retuned along the way.

    Args:
        policy: A policy, a genome, a saved one or a run folder. Pruning takes at most 10,000 expressed connections.
        task: By default the task that the policy evolved on. A `Dataset`, a factory or a task of your own must be
            passed again.
        tolerance: The share of the validation score's size that may be lost. At 0.02, a score of 500 may fall to 490,
            and one of -150 to -153.
        episodes: The episodes of the validation. By default they take about 200,000 steps, and number from 10 to 1,000.
        seed: Picks the episodes and the samples of the retuning. The same seed gives the same network.
        plot: A `.png`, `.svg` or `.pdf` file for the curve of size against score, which also marks the networks that
            were refused.
        device, workers, env_args: As for `evolve`.
        progress: Whether to print that curve, and to test both policies and print their scores.
    """
    require_plot_file(plot)
    with shown(progress) as display:
        options = PruneOptions(tolerance, episodes, seed, device, workers, env_args)
        found = pruned(policy, task, options, display, tested=progress)
        display.show(summary_of(found))
    save_plot(found, plot)
    return found.policy


def pruned(source: Source, task: TaskLike | None, options: PruneOptions, display: Progress, tested: bool) -> Pruned:
    tolerance, seed, episodes = real_number("tolerance", options.tolerance), options.seed, options.episodes
    if not 0 <= tolerance <= 1:
        raise UsageError(f"tolerance is a share of the score, from 0 to 1, got {tolerance:g}")
    whole_number("seed", seed)
    if episodes is not None:
        whole_number("episodes", episodes, low=1, high=MAX_EPISODES)
    with revisited(source, task, options.env_args, options.workers) as visit:
        visit = visit._replace(device=device_for(visit.task, options.device).name)
        pruning = Pruning(visit, tolerance, episodes, seed)
        attempts, smallest = [pruning.original], pruning.original
        for attempt in pruning.attempts():
            attempts.append(attempt)
            smallest = attempt if attempt.holds else smallest
            display.show(f"{quantity(len(smallest.genome.connections), 'connection')}, score {smallest.score:.5g}")
        policy = visit.policy.with_genome(smallest.genome)
        test = _test(visit, policy, min(pruning.episodes, _TEST_EPISODES), seed) if tested else None
    return Pruned(policy, attempts, pruning.floor, test)


def _test(visit: Visit, smaller: Policy, episodes: int, seed: int) -> Evaluation:
    """Both policies in the real environment, on episodes that are not those of the run's own test either."""
    trial = visit.trial(episode_seeds(derive_key(seed, Purpose.PRUNING), Purpose.TEST, episodes), "test")
    return checked(visit.task.test(Population([visit.policy.genome, smaller.genome]), trial), 2)


def require_plot_file(plot: StrPath | None) -> None:
    suffix = Path(plot).suffix.lower() if isinstance(plot, str | PathLike) else None
    if plot is not None and suffix not in _PLOT_SUFFIXES:
        raise UsageError(f"the plot must be a {', '.join(_PLOT_SUFFIXES)} file, got {describe(str(plot))}")
    require_folder_of(plot)


def require_folder_of(file: StrPath | None) -> None:
    """Refuse a file that cannot be written before the work is done, rather than after it."""
    if file is not None and (Path(file).is_dir() or not Path(file).parent.is_dir()):
        raise UsageError(f"cannot write {file}: it must be a file in a folder that exists")


def save_plot(found: Pruned, plot: StrPath | None) -> None:
    if plot is not None:
        with replacing(plot) as file:
            curve_of(found).savefig(file, format=Path(plot).suffix[1:].lower(), dpi=150)
