"""The plots of a report and of a study. Each function returns a matplotlib figure."""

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
    """Draw an expressed network. `source` is a genome, a policy or a saved one, and `ax` is as for `fitness`.

    Up to 40 nodes are labelled, if no column has more than 22: `x` for inputs, `h` for hidden nodes and `y` for
    outputs. A policy's names for its inputs and outputs stand beside columns of up to 100 nodes.
    """
    policy = as_policy(source)
    return network_figure(policy.genome.nodes, policy.genome.connections, captions_of(policy), ax)
