"""What a SymPy export needs beyond SymPy: a few `classes`, and the `functions` that one of them applies."""
