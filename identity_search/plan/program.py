"""Turn an answer's trees into one straight-line program. Its data types are in `plan.steps`."""
