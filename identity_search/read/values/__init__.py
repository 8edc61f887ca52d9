"""What Python's expressions stand for while they are read, and Python's and NumPy's operations on that.

Each module uses only earlier ones: `axes`; `arrays`; `indexing` and `contractions`; `items`, which adds lists, tuples
and booleans; `loops`; `conditions`; `operators` and `subscripts`. Only scalar nodes reach the graph.
"""
