"""What a program costs on the stored entries of its sparse inputs, and what `find` says of it."""

import pytest
from sparse_answers import COSTS, declared, listed_answer

import identity_search
from identity_search.errors import BadInput
from identity_search.plan.stored_entries import cost_of


def found(text, **size):
    return identity_search.find(text, declared(text), size=size, method="derive", jobs=1)


@pytest.mark.parametrize("text", COSTS)
def test_the_cost_is_counted_in_stored_entries(text):
    answer = listed_answer(text)
    assert cost_of(answer.signature, answer.program).big_o(answer.signature) == COSTS[text]


def test_the_number_of_stored_entries_decides_the_form():
    text = "sum(abs(P @ W @ X))"
    assert "sparse_product(P, W)" in found(text, n=10**5, m=10**5, P=10**5, X=10**7).to_numpy()
    assert "sparse_product(W, X)" in found(text, n=10**5, m=10**5, P=10**7, X=10**5).to_numpy()


def test_only_a_sparse_input_has_a_size():
    with pytest.raises(BadInput, match="the dimensions are: n, m, and the sparse inputs: X"):
        found("X @ y", y=5)


def test_a_large_intermediate_array_is_noted():
    def said(text):
        return " ".join(str(found(text, n=100_000)).split())

    assert "dense array [n,n], which has about 1e10 entries (80 GB" in said("sum(exp(A - outer(x, c)))")
    assert "fills in: it stores about 1e8 entries (800 MB" in said("trace(matrix_power(A, 6))")
    assert "Note" not in said("trace(matrix_power(A, 4))")
