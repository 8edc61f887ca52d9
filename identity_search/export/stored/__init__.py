"""The parts of the result file: typed values, the table of nodes, and the migration of older versions."""
