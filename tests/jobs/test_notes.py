import re

from answers import HSIC, derived
from programs import RBM2

from identity_search.budget import Budget
from identity_search.ir.cost import program_cost
from identity_search.jobs.find.remarks import cost_notes

GRAM = ("trace(X @ X.T @ X @ X.T)", "X[n,d]")


def notes_on(answer, typical=None):
    return cost_notes(answer.terms, answer.signature, typical, Budget())


def test_nothing_is_said_of_the_cost_of_reading_the_inputs():
    assert notes_on(derived(*HSIC)) == notes_on(derived(RBM2, "A[n,m]", k=3)) == ()


def test_the_part_that_sets_the_cost_is_named():
    [note] = notes_on(derived("sum(A @ A) + trace(A)**2 * trace(A @ A @ A)", "A[n,n]"))
    assert re.search(r"O\(n³\) comes from Σ_\{i,j,l\} A\[.,.\]·A\[.,.\]·A\[.,.\],", note)


def test_the_size_that_is_suggested_gives_the_cost_that_is_promised():
    _, note = notes_on(derived(*GRAM))
    promised, dim, size = re.search(r"(O\(.*?\)) with `--size (\w)=(\d+)", note).groups()
    other = derived(*GRAM, **{dim: int(size)})
    assert program_cost(other.program).big_o(other.signature) == promised
    assert promised not in notes_on(derived(*GRAM))[0]


def test_no_size_is_suggested_to_someone_who_gave_one():
    [note] = notes_on(derived(*GRAM, n=100_000, d=50), (100_000, 50))
    assert "O(n·d²)" in note
