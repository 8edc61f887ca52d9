"""Comparing two sides by their values, on fresh samples."""
