"""NEAT neuroevolution with whole populations evaluated on the GPU or on compiled CPU code.

The names in `__all__` are the public API. Modules inside the package are not.
"""

import importlib.metadata

from neatgpu.api.evaluate import evaluate
from neatgpu.api.evolve import evolve
from neatgpu.api.finetune import finetune
from neatgpu.api.importance import importance
from neatgpu.api.prune import prune
from neatgpu.api.resume import resume
from neatgpu.api.setup import preset
from neatgpu.config.settings import Config
from neatgpu.encoding.choice import encoding_of
from neatgpu.encoding.encoding import Encoding
from neatgpu.errors import UsageError, WorkerError
from neatgpu.evolution.evolution import Evolution
from neatgpu.genome.genome import Genome
from neatgpu.genome.population import Population
from neatgpu.genome.records import Connection, Node
from neatgpu.genome.registry import register_aggregation, register_attribute, register_model
from neatgpu.interop.export import export, to_torch
from neatgpu.kernels.activations import register_activation
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.policy.normalization import Normalization
from neatgpu.policy.policy import Policy, load
from neatgpu.reporting.page import report
from neatgpu.reporting.play import play
from neatgpu.reporting.tensorboard import TensorBoard
from neatgpu.runs.records import Generation, Metrics, Result, Tradeoff
from neatgpu.search.contract import Search, SearchContext
from neatgpu.studies.outcome import Study
from neatgpu.studies.study import study
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.checking import check_environment
from neatgpu.tasks.dataset import Dataset
from neatgpu.tasks.environment import CompiledEnvironment
from neatgpu.tasks.function_task import FitnessFunction
from neatgpu.tasks.registry import register_with_gymnasium as _register_with_gymnasium
from neatgpu.tasks.robots.robot import Robot
from neatgpu.tasks.task import Evaluation, Examples, Task, Trial

_register_with_gymnasium()

__version__ = importlib.metadata.version("neatgpu")
__all__ = [
    "Batch",
    "CompiledEnvironment",
    "Config",
    "Connection",
    "Dataset",
    "Encoding",
    "Evaluation",
    "Evolution",
    "Examples",
    "FitnessFunction",
    "FlatPopulation",
    "Generation",
    "Genome",
    "Metrics",
    "Node",
    "Normalization",
    "Policy",
    "Population",
    "Result",
    "Robot",
    "Search",
    "SearchContext",
    "Study",
    "Task",
    "TensorBoard",
    "Tradeoff",
    "Trial",
    "UsageError",
    "WorkerError",
    "check_environment",
    "encoding_of",
    "evaluate",
    "evolve",
    "export",
    "finetune",
    "importance",
    "load",
    "play",
    "preset",
    "prune",
    "register_activation",
    "register_aggregation",
    "register_attribute",
    "register_model",
    "report",
    "resume",
    "study",
    "to_torch",
]
