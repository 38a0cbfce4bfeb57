"""The real-valued attributes of a node gene. Its column, its first values and the genetic operators follow this table.

Each is also a field of `Node`, and a section of `Config` that says how it starts and mutates.
"""

from typing import NamedTuple


class Attribute(NamedTuple):
    name: str
    default: float  # of a node that is built by hand, and of every node where the attribute does not evolve
    positive: bool = False
    encoding: str | None = None  # the only one under which it evolves

    def evolves_under(self, encoding: str) -> bool:
        return self.encoding in (None, encoding)


# Random numbers are drawn in this order, so a new row goes last.
NODE_ATTRIBUTES = (
    Attribute("bias", 0.0),
    Attribute("response", 1.0),
    Attribute("time_constant", 1.0, positive=True, encoding="ctrnn"),
)
ATTRIBUTE_NAMES = tuple(attribute.name for attribute in NODE_ATTRIBUTES)
ATTRIBUTE_COUNT = len(NODE_ATTRIBUTES)
