"""Proving two formulas equal, or a formula and a program, by algebra."""
