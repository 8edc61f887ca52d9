"""Training scorers, and rebuilding the models that ship."""
