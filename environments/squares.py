"""Visual discrimination on an 11 by 11 field: point at the centre of the larger of two squares.

There is an input and an output for each cell, and the highest output is the answer. An episode is one picture.
"""

import numpy as np
from numpy.typing import NDArray

import neatgpu as ng

SIDE = 11


def picture(seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """A square of 3 by 3 cells and one of a single cell that does not touch it, and the large one's centre."""
    rng, field = np.random.default_rng(seed), np.zeros((SIDE, SIDE), np.float32)
    centre = rng.integers(1, SIDE - 1, 2)
    rings = np.abs(np.indices(field.shape) - centre[:, None, None]).max(axis=0)
    field[rings <= 1] = 1.0
    field.flat[rng.choice(np.flatnonzero(rings > 2))] = 1.0
    return field.ravel(), centre


class Squares(ng.Task):
    """The task of pointing at the larger square.

    The score is minus the distance in cells from the answer to the centre.
    """

    name, inputs, outputs, noisy, threshold = "squares", SIDE * SIDE, SIDE * SIDE, True, -0.1

    def evaluate(self, population: ng.Population, trial: ng.Trial) -> ng.Evaluation:
        fields, centres = map(np.array, zip(*map(picture, trial.seeds), strict=True))
        inputs = fields if trial.normalization is None else trial.normalization.apply(fields)
        answers = population.flatten().to(trial.device).forward(inputs).argmax(axis=2)
        scores = -np.hypot(answers // SIDE - centres[:, 0], answers % SIDE - centres[:, 1])
        return ng.Evaluation(scores.mean(axis=1), scores=scores)


squares = Squares()
