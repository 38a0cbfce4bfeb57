"""Polygons in a plane, hinged together, on a fixed terrain. It steps as Box2D 2.3 does, in the Python that compiles.

`world.py` puts the stages in order. A pose is (x, y, angle) of a body's centre of mass, and a velocity is their rates.
"""
