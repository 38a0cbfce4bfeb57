"""A picture of a planar world, for videos."""

import numpy as np
from PIL import Image, ImageDraw

from neatgpu.physics.model import Array
from neatgpu.physics.planar.geometry import START, frame_of
from neatgpu.physics.planar.terrain import faces_of
from neatgpu.tasks.planar.scene import World

_SIZE, _LEAST_METRES, _BODIES_ACROSS = (640, 400), 2.0, 8
_SKY, _GROUND, _OUTLINE, _COLOURS = "#f4f6fa", "#8a9a7b", "#333333", ("#4c78a8", "#f58518", "#72b7b2", "#e45756")


def picture_of(world: World) -> Array:
    """The view follows the first body, and is several times as wide as the largest."""
    bodies, terrain = world.scene.mechanism.bodies, world.scene.terrain
    metres = max(_LEAST_METRES, _BODIES_ACROSS * max(np.ptp(body.shape[:, START], axis=0).max() for body in bodies))
    image, scale = Image.new("RGB", _SIZE, _SKY), np.array([1, -1]) * _SIZE[0] / metres
    pen = ImageDraw.Draw(image)

    def draw(faces: Array, colour: str) -> None:
        pixels = (faces[:, START] - world.poses[0, :2]) * scale + np.array(_SIZE) / 2
        pen.polygon(pixels.ravel().tolist(), colour, _OUTLINE)

    for piece in range(len(terrain) - 1):
        draw(faces_of(terrain, piece), _GROUND)
    for i, (body, pose) in enumerate(zip(bodies, world.poses, strict=True)):
        draw(frame_of(pose).placed(body.shape), _COLOURS[i % len(_COLOURS)])
    return np.asarray(image)
