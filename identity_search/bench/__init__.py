"""Benchmarks. Each figure is a ratio, or stands beside its rival, within one run."""
