"""For each rule on sums of exponentials over noise, formulas whose derivation applies it."""

from identity_search.algebra.generating import enumeration, exponentials, exponents, rules

INPUTS = ("A[n,m]", "x[n]", "y[n]", "c[m]", "g")

BOLTZMANN = "log(sum(exp(v @ A @ h + x @ v + c @ h) for v in binary(n) for h in binary(m)))"
FREE = "log(mean(exp(v @ x / 2) for v in binary(n)))"
RING = "log(sum(exp(sum(x[i] * s[i - 1] * s[i] for i in range(n)) + y @ s) for s in signs(n)))"
GAUSSIAN = "mean(exp(g * (z @ x)**2 / 20 + y @ z / 4) for z in normal(n))"
MARGINALS = "sum(v * exp(v @ x) for v in binary(n)) / sum(exp(v @ x) for v in binary(n))"
TOP = "max(u @ x for u in binary(n))"

OF_SPINS = {
    exponentials.independent_entries: [
        "sum(2**sum(M * A) for M in binary((n, m)))",
        "[mean(exp(v @ A[:, j] - g) for v in bernoulli(0.3, n)) for j in range(m)]",
        "sum(exp(1j * (v[1:] @ x[:-1]) + v[-1]) for v in product([0, 1, 3], repeat=n))",
        "sum(prod(exp(s[i] * x[n - 1 - i]) for i in range(n)) for s in signs(n))",
    ],
    exponentials.sum_over_count: [FREE],
    exponentials.wave_over_symmetric_entries: [
        "mean(sin(v @ x + g) for v in product([0, 1, 2], repeat=n))",
        "mean(cosh(z @ x / 4) + cos(z @ y / 4 + 1) for z in normal(n))",
    ],
    exponentials.wave_as_exponentials: ["mean(sinh(v @ x) + sin(v @ y) for v in bernoulli(0.3, n))"],
    exponentials.wave_as_real_part: ["sum(sin(v @ x)**2 * exp(v @ y) for v in binary(n))"],
    exponentials.linear_observable: ["mean((s @ y + 1) * exp(s @ x) for s in signs(n))"],
    exponentials.transfer_matrices: [
        RING,
        "sum(exp(g * (s[:-1] @ s[1:]) + s[0] * s[-1] + 1) for s in signs(n))",
        "mean(exp(sum(g * (s[i] == s[(i + 1) % n]) for i in range(n)) + s @ x) for s in product([0, 1, 3], repeat=n))",
        "mean(exp(x @ (v * (roll(v, 1) + 2 * roll(v, -1)))) for v in bernoulli(0.3, n))",
        "sum(prod(exp(x[i]) for i in range(n) if v[i]) for v in binary(n))",
    ],
    exponentials.normal_quadratic: [GAUSSIAN],
    exponents.logarithm_of_partition: ["log2(3 * sum(exp(v @ A[:, j]) for v in binary(n) for j in range(m)))"],
    exponents.ratio_of_partitions: [MARGINALS, "exp(sum(x)) / sum(exp(s @ x) for s in signs(n))"],
    exponents.shift_of_partition: [f"{TOP} + log(sum(exp(v @ x - {TOP}) for v in binary(n)))"],
    exponents.shift_outside: [
        f"sum(exp(v @ x - {TOP}) for v in binary(n)) / sum(exp(v @ y - {TOP}) for v in binary(n))"
    ],
    rules.smaller_side: [BOLTZMANN, "mean(cos(v @ A @ h) for v in signs(n) for h in product([0, 1, 2], repeat=m))"],
    enumeration.every_state: [
        "mean(tanh(v @ x) for v in bernoulli(0.3, n))",
        "log(sum(exp(sum(x[i] * s[i] * s[(i + 2) % n] for i in range(n))) for s in signs(n)))",
    ],
}
