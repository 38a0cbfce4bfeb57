"""Tasks of your own in a plane, whose episodes run inside the kernel."""

from neatgpu.tasks.planar.parts import Body, Hinge, box
from neatgpu.tasks.planar.scene import World
from neatgpu.tasks.planar.task import task

__all__ = ["Body", "Hinge", "World", "box", "task"]
