"""Reading a Python function from its source. `function.read_function` is the way in."""
