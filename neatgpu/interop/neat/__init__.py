"""neat-python's interface over our engine: `import neatgpu.interop.neat as neat`."""

import functools

from neatgpu.interop.neat import nn, reporting
from neatgpu.interop.neat.checkpoint import Checkpointer
from neatgpu.interop.neat.config import Config, DefaultReproduction, DefaultSpeciesSet, DefaultStagnation
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.interop.neat.parallel import ParallelEvaluator
from neatgpu.interop.neat.population import CompleteExtinctionException, Population
from neatgpu.interop.neat.reporting import StdOutReporter
from neatgpu.interop.neat.statistics import StatisticsReporter
from neatgpu.interop.neat.uncovered import refuse_member

__all__ = [
    "Checkpointer",
    "CompleteExtinctionException",
    "Config",
    "DefaultGenome",
    "DefaultReproduction",
    "DefaultSpeciesSet",
    "DefaultStagnation",
    "ParallelEvaluator",
    "Population",
    "StatisticsReporter",
    "StdOutReporter",
    "nn",
    "reporting",
]
__getattr__ = functools.partial(refuse_member, "neat")
