"""From diagrams to the cheapest trees, and from trees to one straight-line program."""
