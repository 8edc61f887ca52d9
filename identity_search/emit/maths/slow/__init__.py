"""The formula that the user typed, as mathematics."""
