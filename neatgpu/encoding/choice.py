"""The built-in encodings, by their setting."""

from neatgpu.config.settings import Config, checked_config
from neatgpu.encoding.ctrnn import CTRNN
from neatgpu.encoding.encoding import Encoding
from neatgpu.encoding.hyperneat import HyperNEAT


def encoding_of(config: Config) -> Encoding | None:
    """The encoding that `config.encoding` names, for a loop of your own. None if genomes are their own networks."""
    if checked_config(config).encoding == "hyperneat":
        return HyperNEAT(config.hyperneat)
    return CTRNN(config.ctrnn) if config.encoding == "ctrnn" else None
