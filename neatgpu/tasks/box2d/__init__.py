"""Twins of Gymnasium's Box2D environments, in our own planar physics."""
