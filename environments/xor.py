"""XOR, scored as Stanley and Miikkulainen (2002) scored it."""

import numpy as np
from numpy.typing import NDArray

import neatgpu as ng

CASES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
ANSWERS = np.array([0, 1, 1, 0], np.float64)


def _inputs(trial: ng.Trial) -> NDArray[np.float32]:
    return CASES if trial.normalization is None else trial.normalization.apply(CASES)


class Xor(ng.Task):
    name, inputs, outputs = "xor", 2, 1

    def evaluate(self, population: ng.Population, trial: ng.Trial) -> ng.Evaluation:
        y = population.flatten().to(trial.device).forward(_inputs(trial))[:, :, 0]
        y, answers = y.T.copy(), ANSWERS[:, None]  # NumPy is slow to reduce short rows
        fitness = np.maximum(4.0 - np.abs(y - answers).sum(axis=0), 0.0) ** 2
        right_side = (y - 0.5) * (answers - 0.5) > 0
        return ng.Evaluation(fitness, solved=(right_side & np.isfinite(y)).all(axis=0))

    def examples(self, trial: ng.Trial) -> ng.Examples:
        return ng.Examples(_inputs(trial), ANSWERS)


xor = Xor()
