"""Whole jobs: `find`, `check`, `train` and the gallery, with their checkpoints and clusters."""
