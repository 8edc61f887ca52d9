"""Routines for PyTorch. They are differentiable, and no shape or branch in them depends on the entries."""
