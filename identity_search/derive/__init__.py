"""Derivation: from a formula to its best program, by comparing it as typed with its expansions."""
