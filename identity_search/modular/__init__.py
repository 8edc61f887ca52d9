"""Arithmetic modulo a prime, on Numba kernels and BLAS."""
