"""A Python function as a source of values. `target` joins the parts."""
