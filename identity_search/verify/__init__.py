"""Compare an answer with the values of its target, on fresh samples."""
