"""Proving identities of inverses and determinants.

Matrices that differ by invertible factors, or as I + U·V does from I + V·U, share one atom for their inverses and one
for their determinants. What is left of the difference is shortened by M·M⁻¹ = I until it is zero.
"""
