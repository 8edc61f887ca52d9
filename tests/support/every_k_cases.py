"""For each rule that takes out a sum with a symbolic k, formulas to which it applies."""

from identity_search.algebra.generating import choices, linearity, moments

INPUTS = ["x[n]", "y[n]", "A[n,n]", "g"]


def over(term, loop):
    return f"sum({term} for p in {loop})"


def links(term, count="k"):
    return f"prod({term} for t in range({count}))"


SUBSETS, ORDERS = "combinations(range(n), k)", "permutations(range(n), k)"

OF_EVERY_K = {
    linearity.sum_by_terms: [
        "mean((v @ x)**k - (v @ y + g)**(k + 1) for v in signs(n))",
        "sum(sum((v @ a)**k for a in A) for v in binary(n))",
    ],
    linearity.factor_outside: [over("g * prod(x[i] for i in p)", SUBSETS)],
    moments.moments_of_linear_form: [
        "mean((v @ x - y[0])**k for v in bernoulli(g, n))",
        "[sum((array(v) @ A[i] + x[i])**(2 * k) for v in product([-1, 0, 2], repeat=n)) for i in range(n)]",
        "[mean((v[0] + v @ (x * y))**j for v in binary(n)) for j in range(k + 1)]",
    ],
    moments.bonds_as_spins: [
        "mean(sum(x[i] * s[i] * s[i + 1] for i in range(n - 1))**k for s in signs(n))",
        "sum((g + sum(y[i] * s[i] * s[i - 1] for i in range(1, n)) - s[:-1] @ s[1:])**k for s in signs(n))",
    ],
    moments.moments_of_quadratic_form: [
        "mean((z @ x + g)**k for z in normal(n))",
        "mean(sum(x * (z + y)**2)**k for z in normal(n))",
        "mean(((z @ x) * (z @ y))**k for z in normal(n))",
        "mean((z @ A @ z + z @ x + g)**k for z in normal(n))",
    ],
    moments.moments_of_shift: ["sum((v @ x + h @ y)**k for v in binary(n) for h in signs(n))"],
    choices.product_of_items: [
        over("prod(p)**2", "combinations_with_replacement(x, k)"),
        over("prod(x[i] * y[i] for i in p)", ORDERS),
        over("prod(p)", "product(x, repeat=k)"),
        f"mean(exp(g * sum(x[i] for i in p)) for p in {SUBSETS})",
    ],
    choices.product_of_neighbours: [
        over(f"x[p[0]] * {links('A[p[t], p[t + 1]]')} * y[p[-1]]", "product(range(n), repeat=k + 1)"),
        over(links("A[p[t], p[(t + 1) % k]] * x[p[t]]"), "product(range(n), repeat=k)"),
        over(
            f"{links('A[p[t - 1], p[t]]')} * {links('x[p[t]] + A[p[t], p[(t + 1) % k]]')}",
            "product(range(n), repeat=k)",
        ),
        over(f"prod(p) * {links('p[t + 1] - p[t]', 'k - 1')}", "combinations(x, k)"),
        over("prod(A[p[t], p[t - 1]] for t in range(1, k))", "combinations_with_replacement(range(n), k)"),
    ],
    choices.phase_of_angle: [over("sin(sum(x[i] for i in p))", SUBSETS)],
    choices.items_by_parity: [over("cos(sum((-1)**t * x[p[t]] for t in range(k)))", ORDERS)],
    choices.mean_over_sample: [f"mean(mean(x[i] for i in p) * sum(y[i]**2 for i in p) for p in {SUBSETS})"],
    choices.sum_over_sample: [over("x[p[0]] * sum(y[i] for i in p)", ORDERS)],
}
