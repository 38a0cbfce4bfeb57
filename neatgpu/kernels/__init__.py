"""Everything that runs networks. Arrays only: no genes, spaces or settings."""
