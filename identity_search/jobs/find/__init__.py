"""One `find`: the request, its options, and the route from the slow side to a checked answer."""
