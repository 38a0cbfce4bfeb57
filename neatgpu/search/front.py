"""The Pareto front of a finished run, scored on episodes that training never saw."""

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.evolution.pareto import fronts_of, named_objectives, objectives_of
from neatgpu.genome.population import Metadata, Population, with_metadata
from neatgpu.genome.scores import per_genome
from neatgpu.search.extended import Assessor, FrontMember


def validated_front(candidates: Population, assess: Assessor, config: Config) -> list[FrontMember]:
    """The candidates that no other dominates, the best in the first objective first. Screening spares most of them."""
    candidates = candidates[np.unique(candidates.ids, return_index=True)[1]]
    for episodes in (config.validation.screening_episodes, config.validation.episodes):
        if not len(candidates):
            return []
        evaluation, count = assess(candidates, episodes), len(candidates)
        told = evaluation.objectives
        objectives = None if told is None else per_genome("objectives", told, count, rows=True)
        scored = with_metadata(candidates, Metadata(candidates.ids, fitness=evaluation.fitness, objectives=objectives))
        table = objectives_of(scored, config)
        finite = np.flatnonzero(np.isfinite(table).all(axis=1))
        first = finite[fronts_of(table[finite]) == 0]
        candidates = scored[first[np.argsort(-table[first, 0], kind="stable")]]
    columns = named_objectives(candidates, config)
    return [
        FrontMember(genome, {name: float(own[i]) for name, own in columns.items()})
        for i, genome in enumerate(candidates)
    ]
