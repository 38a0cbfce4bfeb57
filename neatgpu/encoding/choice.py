"""The built-in encodings, by their setting."""

from neatgpu.config.settings import Config, checked_config
from neatgpu.encoding.ctrnn import CTRNN
from neatgpu.encoding.encoding import Encoding
from neatgpu.encoding.hyperneat import HyperNEAT


def encoding_of(config: Config) -> Encoding | None:
    """Return the built-in `Encoding` that `config` names, or None if genomes are their own networks.

    In a loop of your own, call its `express` on what `Evolution.ask` returns.
    """
    if checked_config(config).encoding == "hyperneat":
        return HyperNEAT(config.hyperneat)
    return CTRNN(config.ctrnn) if config.encoding == "ctrnn" else None
