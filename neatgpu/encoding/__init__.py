"""From genomes to the networks that they stand for."""
