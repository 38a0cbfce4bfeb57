"""What selection goes by, if not fitness alone. The built-in rankings have the form of a user's."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe
from neatgpu.evolution.novelty import blended_with_novelty
from neatgpu.evolution.pareto import by_fronts
from neatgpu.genome.population import Population
from neatgpu.genome.scores import comparable, per_genome
from neatgpu.kernels.layout import Array

Archives = dict[str, Population]
RankingHook = Callable[[Population, Archives, np.random.Generator], ArrayLike]


def ranking_for(config: Config, own: RankingHook | None) -> RankingHook | None:
    if own is not None and (config.selection.objectives or config.novelty.weight):
        raise UsageError("a ranking function takes the place of selection.objectives and novelty.weight; unset those")
    if config.selection.objectives:
        return functools.partial(by_fronts, config)
    return functools.partial(blended_with_novelty, config) if config.novelty.weight else own


def wants_behaviours(config: Config, hooks: dict[str, str]) -> bool:
    return bool(config.novelty.weight) or "novelty" in config.selection.objectives or "ranking" in hooks


def ranked_by(
    hook: RankingHook, population: Population, archives: Archives, rng: np.random.Generator
) -> tuple[Array, Archives]:
    """Call a ranking function. Returns comparable scores, and the archives as it left a copy of them."""
    kept = dict(archives)
    scores = per_genome("what the ranking function returns", hook(population, kept, rng), len(population))
    for name, archive in kept.items():
        fits = isinstance(archive, Population) and (archive.inputs, archive.outputs) == (
            population.inputs,
            population.outputs,
        )
        if not isinstance(name, str) or not fits:
            raise UsageError(f"archives must map names to populations of this run, got {describe({name: archive})}")
    scores = comparable(np.where(np.isfinite(population.fitness), scores, np.nan))
    if not np.isfinite(scores).any():
        raise UsageError("no genome has a finite fitness, behaviour, objectives and rank, so nothing can be selected")
    return scores, {name: archive for name, archive in kept.items() if len(archive)}
