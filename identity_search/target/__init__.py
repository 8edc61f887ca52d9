"""The slow things: formulas, families and Python functions, as sources of values."""
