import threading

import pytest

from identity_search import NotFound
from identity_search.budget import Budget


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 3, 200])
def test_map_keeps_the_order_also_inside_another_map(jobs, count):
    budget = Budget(jobs=jobs)
    sums = budget.map(lambda n: sum(budget.map(abs, range(n))), range(count))
    assert sums == [n * (n - 1) // 2 for n in range(count)]


def test_map_runs_as_many_items_at_once_as_there_are_jobs():
    together = threading.Barrier(3, timeout=60)
    assert sorted(Budget(jobs=3).map(lambda _: together.wait(), range(6))) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_on_any_thread_is_raised_and_leaves_the_budget_usable(in_caller):
    budget, together, caller = Budget(jobs=2), threading.Barrier(2, timeout=60), threading.current_thread()

    def work(_):
        together.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError

    with pytest.raises(KeyError):
        budget.map(work, range(2))
    assert budget.map(abs, [-1, -2]) == [1, 2]


def test_map_starts_nothing_after_the_time_limit():
    started = []
    with pytest.raises(NotFound):
        Budget(1e-9, jobs=2).map(started.append, range(9))
    assert started == []


@pytest.mark.parametrize(("jobs", "wanted"), [(1, []), (2, ["first", "second"])])
def test_the_caller_of_a_long_map_does_the_chores_if_it_has_helpers(monkeypatch, jobs, wanted):
    monkeypatch.setattr("identity_search.budget._LONG_MAP", -1)
    budget, done, caller = Budget(jobs=jobs), [], threading.current_thread()
    finished = threading.Event()

    def first():
        done.append("first")
        raise NotFound("memory", "this must not end the map")

    def second():
        done.append("second" if threading.current_thread() is caller else "on a helper")
        finished.set()

    def square(number):
        if threading.current_thread() is not caller:
            finished.wait(60)
        return number**2

    with budget.meanwhile(first, second):
        assert budget.map(square, range(5)) == [0, 1, 4, 9, 16]
    budget.map(square, range(5))
    assert done == wanted
