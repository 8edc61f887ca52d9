"""Whether two formulas, a formula and a function, or the sides of a saved result are equal."""
