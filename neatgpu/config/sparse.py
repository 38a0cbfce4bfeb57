"""The settings of the search for small models of a dataset."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded


@dataclass(frozen=True, kw_only=True)
class SparseSettings(Section):
    """With `search = "sparse"`, the best network is the one that describes a dataset most briefly.

    That length, in nats, is the negative log-likelihood of the rows plus these prices for the network's size.
    """

    connection: float = bounded(0.7, 0, 1e9)
    """The price of a connection. Raise it for a smaller model. `selection.connection_cost` adds to it for each row."""
    node: float = bounded(5.5, 0, 1e9)
    """The price of a hidden node, which is multiplied by ln(1 + inputs). A table of a few dozen rows seldom pays for
    one, so lower it there if the data has no noise.
    """
    decay: float = bounded(1.0, 0, 1e9)
    """A weight from an input straight to an output costs this times half its square, and any other a tenth of that."""
    mutations: int = bounded(3, 0, 1000)
    """How many times a child is mutated, each time with the chances of `mutation`."""
