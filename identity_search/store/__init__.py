"""The result file: its typed values, its table of nodes, and the migration of older versions."""
