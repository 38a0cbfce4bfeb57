"""The CUDA back end. `subset`, and the modules that it imports, work without CuPy."""
