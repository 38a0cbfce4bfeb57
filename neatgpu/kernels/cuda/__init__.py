"""The CUDA back end. Only `subset` and `lowering` can be imported without CuPy."""
