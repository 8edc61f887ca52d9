"""From a formula's text or a function's source to an expression graph, and back to text.

The graph is in `expression`, with `scalars` to build it, `positions` to reason about its indices, `substitution` to
copy it and `analysis` to measure it. `lower` is the way in: `syntax` checks the text, and `reading` evaluates it on
the symbolic arrays and lists of `values`, with the functions of `library`. `source` adds statements. `printing` leads
from a graph to text, and `meaning` from a program to a graph.
"""
