"""The launch that updates a population's parameters."""

from neatgpu.kernels.cuda.program import WARP, compiled, descent_source
from neatgpu.kernels.cuda.transfer import record
from neatgpu.kernels.layout import Array
from neatgpu.kernels.updates import Descent, Rule


def descend(descent: Descent, rule: Rule, gradient: Array, active: Array) -> None:
    arguments = (record(*descent, len(descent.offsets)), record(*rule), gradient, active)
    compiled(descent_source).get_function("descend")((len(active),), (WARP,), arguments)
