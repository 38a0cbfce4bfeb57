"""The contract for genomes that are not their own networks."""

import abc

from neatgpu.genome.population import Population


class Encoding(abc.ABC):
    """Says which network a genome stands for. A subclass defines `express`."""

    def genome_sizes(self, inputs: int, outputs: int) -> tuple[int, int]:
        """The genomes' inputs and outputs, for networks with the given ones."""
        return inputs, outputs

    @abc.abstractmethod
    def express(self, genomes: Population, inputs: int, outputs: int, device: str = "cpu") -> Population:
        """One network for each genome, with these inputs and outputs."""
