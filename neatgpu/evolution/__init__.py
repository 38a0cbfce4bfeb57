"""NEAT's parts, which a search holds: speciation, ranking, selection and `Evolution`."""
