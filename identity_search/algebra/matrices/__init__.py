"""Identities of inverses and determinants."""
