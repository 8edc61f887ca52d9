"""Brute force on a formula, modulo a prime: a compiler to a small instruction set, and its interpreter."""
