"""A Python function as a source of values. `opaque` joins the parts."""
