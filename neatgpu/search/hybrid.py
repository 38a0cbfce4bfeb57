"""NEAT whose best genomes have a round of PPO in every `ppo.every`-th generation."""

from neatgpu.genome.population import Metadata, with_metadata
from neatgpu.genome.scores import best_of_each_species, comparable
from neatgpu.learning.improver import Allowance, Improvement
from neatgpu.learning.ppo_improver import PPOImprover
from neatgpu.search.contract import SearchContext
from neatgpu.search.neat import NEAT
from neatgpu.tasks.task import Trial


class Hybrid(NEAT):
    """Trains the best genome of each of the best species, and injects the results into the next generation.

    The originals stay in the population, so a round that fails loses nothing.
    """

    name = "neat"

    def start(self, context: SearchContext) -> None:
        super().start(context)
        self.description += " with PPO"
        self._improver = PPOImprover(context.task, context.config, context.device)

    def improve(self, trial: Trial, allowance: Allowance) -> Improvement | None:
        settings, generation = self._context.config.ppo, self._evolution.generation
        if generation % (settings.every or 1):
            return None
        population = self.last_generation().population
        if allowance.steps <= 0 or allowance.is_overdue():
            return Improvement(population, cut_short=True)
        leaders = best_of_each_species(population.species, comparable(population.fitness))
        chosen = population[leaders[: min(settings.champions, len(population) // 2)]]
        improvement = self._improver.improve(chosen, trial, generation, allowance)
        self.inject(improvement.population)
        return improvement._replace(
            population=with_metadata(improvement.population, Metadata(chosen.ids, chosen.parents))
        )
