"""The built-in tasks, each with its tuned preset beside it. They use only the public API."""
