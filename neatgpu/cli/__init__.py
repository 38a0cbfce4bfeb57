"""The `neatgpu` command."""

from neatgpu.cli.app import main

__all__ = ["main"]
