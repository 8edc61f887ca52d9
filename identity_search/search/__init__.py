"""The search. It sees a target through its values only."""
