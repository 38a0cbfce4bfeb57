"""Genes, their operators, and the `Genome` and `Population` that users see."""
