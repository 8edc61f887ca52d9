"""The Python interface. The package's own `__init__` names what is public."""
