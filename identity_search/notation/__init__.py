"""What operations are spelled in: written mathematics, and source text."""
