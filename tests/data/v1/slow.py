import itertools


def triples(x):
    return sum(a * b * c for a, b, c in itertools.combinations(x, 3))
