"""Sums over many distinct indices, by dynamic programming over subsets (Held–Karp): about 2^n steps in place of n!."""
