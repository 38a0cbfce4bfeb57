"""Rigid bodies with MuJoCo's equations, in the Python that compiles.

A model's numbers are constants to the compiler, so its zeros vanish and a planar robot comes out as planar code.
The same functions run uncompiled, with NumPy, in float64.
"""
