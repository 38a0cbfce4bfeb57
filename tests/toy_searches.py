"""Small searches for the tests, written as a user would. Worker processes import this module too."""

import numpy as np

import neatgpu as ng


def dense(task):
    pairs = np.ndindex(task.inputs, task.outputs)
    return ng.Genome(task.inputs, task.outputs, connections=[ng.Connection(-1 - i, j) for i, j in pairs])


class EvolutionStrategy(ng.Search):
    """Moves a mean toward its better samples, and offers that mean for champion."""

    def start(self, context):
        self.context, self.genome = context, dense(context.task)
        self.mean = 0.1 * context.rng.normal(size=len(ng.Population([self.genome]).flatten().parameters))

    def ask(self):
        self.steps = 0.5 * self.context.rng.normal(size=(self.context.config.population, len(self.mean)))
        return ng.Batch(self.genome, self.mean + self.steps)

    def tell(self, evaluation):
        self.mean += self.steps[np.argsort(-evaluation.fitness, kind="stable")[: len(self.steps) // 5]].mean(axis=0)

    def candidates(self):
        return ng.Batch(self.genome, [self.mean])

    def state(self):
        return {"mean": self.mean}

    def restore(self, state):
        self.mean = state["mean"]


class HillClimber(ng.Search):
    """Two topologies in one batch, each with the best vector that it has had, and with its own normalization."""

    def start(self, context):
        self.context, genome, inputs = context, dense(context.task), context.task.inputs
        self.genomes = [genome, genome.add_node(genome.connections[0])]
        self.best = [ng.Population([each]).flatten().parameters for each in self.genomes]
        self.normalizations = [ng.Normalization(np.zeros(inputs), np.full(inputs, variance)) for variance in (0.5, 2)]

    def ask(self):
        half = self.context.config.population // 2
        self.samples = [best + self.context.rng.normal(size=(half, len(best))) for best in self.best]
        return ng.Batch(self.genomes, self.samples, normalizations=np.repeat(self.normalizations, half))

    def tell(self, evaluation):
        halves = evaluation.fitness.reshape(2, -1)
        self.best = [samples[fitness.argmax()] for samples, fitness in zip(self.samples, halves, strict=True)]

    def state(self):
        return {"best": self.best}

    def restore(self, state):
        self.best = state["best"]


class Truncation(ng.Search):
    """Mutation and truncation, on whole genomes."""

    def start(self, context):
        self.context, self.parents = context, ng.Population([dense(context.task)] * context.config.population)

    def ask(self):
        self.children = self.parents.mutate(self.context.config, seed=self.context.rng)
        return ng.Batch(self.children)

    def tell(self, evaluation):
        self.parents = self.children[
            np.argsort(-evaluation.fitness, kind="stable")[: len(self.children) // 2].repeat(2)
        ]

    def state(self):
        return {"parents": self.parents}

    def restore(self, state):
        self.parents = state["parents"]
