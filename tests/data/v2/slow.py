import itertools

import numpy as np


def triples(x):
    return sum(a * b * c for a, b, c in itertools.combinations(x, 3))


def gaps(x, w):
    total, pulls = 0, np.zeros(len(x))
    for i in range(len(x)):
        for j in range(len(x)):
            total += w[j] * abs(x[i] - x[j])
            pulls[i] += w[j] * (x[j] - x[i])
    return total, pulls


def unreadable(x):
    pending, total = list(x), 0
    while pending:
        first = pending.pop()
        total += sum(first * other for other in pending)
    return total
