"""The contract for genomes that are not their own networks."""

import abc

from neatgpu.genome.population import Population


class Encoding(abc.ABC):
    """Says which network a genome stands for. A subclass defines `express`.

    With `encoding = "ctrnn"` in the settings it takes the CTRNN's place, and time constants still evolve for it.
    """

    def genome_sizes(self, inputs: int, outputs: int) -> tuple[int, int]:
        """The genomes' numbers of inputs and outputs, for networks with so many `inputs` and `outputs`.

        By default they are the same.
        """
        return inputs, outputs

    @abc.abstractmethod
    def express(self, genomes: Population, inputs: int, outputs: int, device: str = "cpu") -> Population:
        """Return a population with the network that each genome stands for, in the same order.

        Args:
            genomes: The population that evolves.
            inputs, outputs: The sizes that the networks must have.
            device: `"cpu"` or `"cuda"`, for any work that this takes.
        """
