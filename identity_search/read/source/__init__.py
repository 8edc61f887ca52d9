"""Reading a Python function from its source. `function.read_function` is the way in.

The reader grows in layers: expressions (`read.reading`), `assignments`, `statements`, and calls (`function`). A loop
over a dimension is read once by `symbolic_loop`, and solved by `recurrences`.
"""
