"""Sums of exponentially many terms that factorise: over noise, and over the ways to choose k items."""
