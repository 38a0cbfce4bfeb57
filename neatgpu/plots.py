"""The plots of a report and of a study, as matplotlib figures. A run is a `Result`, its history, or its folder."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neatgpu.genome.drawing import network_figure
from neatgpu.genome.genome import Genome
from neatgpu.policy.policy import Policy, as_policy
from neatgpu.reporting.elites_figure import elites
from neatgpu.reporting.family_figures import behaviours, front, substrate
from neatgpu.reporting.figures import coverage, fitness, phases, ppo, qd_score, size, species
from neatgpu.storage.files import StrPath
from neatgpu.studies.figure import curves, study
from neatgpu.tasks.names import captions_of

__all__ = [
    "behaviours",
    "coverage",
    "curves",
    "elites",
    "fitness",
    "front",
    "network",
    "phases",
    "ppo",
    "qd_score",
    "size",
    "species",
    "study",
    "substrate",
]


def network(source: Policy | Genome | StrPath, *, ax: Axes | None = None) -> Figure:
    """Draw the expressed network of a genome, a policy, or a saved one."""
    policy = as_policy(source)
    return network_figure(policy.genome.nodes, policy.genome.connections, captions_of(policy), ax)
