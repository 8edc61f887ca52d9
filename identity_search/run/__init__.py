"""Whole runs: from a target to a checked answer."""
