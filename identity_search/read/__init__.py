"""From a formula's text or a function's source to an expression graph, and back to text.

`lower` is the way in: `syntax` checks the text, and `reading` evaluates it on the symbolic arrays and lists of
`values`, with the functions of `library`. `source` adds statements. `printing` leads from a graph back to text.
"""
