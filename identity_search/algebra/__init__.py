"""Exact algebra on diagrams. It shares no arithmetic with the modular code, so each checks the other."""
