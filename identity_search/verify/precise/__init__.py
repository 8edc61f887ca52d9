"""Arithmetic that is exact where the value is rational, and otherwise carries hundreds of bits and its own error."""
