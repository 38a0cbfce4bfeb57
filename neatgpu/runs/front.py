"""The Pareto front of a finished run, judged on episodes that training never saw."""

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.evolution.pareto import fronts_of, named_objectives, objectives_of
from neatgpu.genome.population import Ledger, Population, columns_of, population_from
from neatgpu.genome.scores import per_genome
from neatgpu.runs.champion import Judge
from neatgpu.runs.records import Tradeoff


def validated_front(candidates: Population, judge: Judge, config: Config) -> tuple[tuple[Tradeoff, ...], int]:
    """The best in the first objective first, and the steps that it took. Screening spares most of the candidates."""
    steps = 0
    for episodes in (config.validation.screening_episodes, config.validation.episodes):
        if not len(candidates):
            return (), steps
        evaluation, count = judge.assess(candidates, episodes), len(candidates)
        told = (
            None if evaluation.objectives is None else per_genome("objectives", evaluation.objectives, count, rows=True)
        )
        scored = population_from(
            columns_of(candidates)[0], Ledger(candidates.ids, fitness=evaluation.fitness, objectives=told)
        )
        table = objectives_of(scored, config)
        sound = np.flatnonzero(np.isfinite(table).all(axis=1))
        first = sound[fronts_of(table[sound]) == 0]
        candidates, steps = scored[first[np.argsort(-table[first, 0], kind="stable")]], steps + evaluation.steps
    columns = named_objectives(candidates, config)
    objectives = ({name: float(own[i]) for name, own in columns.items()} for i in range(len(candidates)))
    return tuple(
        Tradeoff(judge.policy_of(genome), own) for genome, own in zip(candidates, objectives, strict=True)
    ), steps
