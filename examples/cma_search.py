"""CMA-ES from pycma as a search of your own, on the weights of one small network. It needs: pip install cma"""

import cma
import numpy as np

import neatgpu as ng


class CMA(ng.Search):
    def start(self, context):
        inputs, outputs = context.task.inputs, context.task.outputs
        self.genome = ng.Genome(inputs, outputs, [], [ng.Connection(-1 - i, j) for i, j in np.ndindex(inputs, outputs)])
        size = len(ng.Population([self.genome]).flatten().parameters)
        options = {"popsize": context.config.population, "seed": np.nan, "verbose": -9}
        rng = np.random.default_rng(context.config.seed)  # one stream for the whole run, which `restore` goes through
        options["randn"] = lambda *shape: rng.standard_normal(shape)
        self.strategy, self.costs = cma.CMAEvolutionStrategy(np.zeros(size), 1.0, options), []

    def ask(self):
        self.samples = self.strategy.ask()
        return ng.Batch(self.genome, self.samples)

    def tell(self, evaluation):
        self.costs.append(np.nan_to_num(-evaluation.fitness, nan=1e30))  # pycma minimises
        self.strategy.tell(self.samples, self.costs[-1].tolist())

    def state(self):
        return {"costs": self.costs}

    def restore(self, state):  # pycma's state is not plain data, but the same costs lead to the same state
        for costs in state["costs"]:
            self.ask()
            self.tell(ng.Evaluation(-costs))


if __name__ == "__main__":
    result = ng.evolve("Acrobot-v1", search=CMA(), config={"population": 20}, seed=0)
    print(f"solved: {result.solved}, with a test score of {result.test_score:.1f}")
