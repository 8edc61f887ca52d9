import re
from dataclasses import replace

import pytest
from click.testing import CliRunner
from programs import HSIC, KERNELS, multiplied_out

from identity_search.budget import Budget
from identity_search.cli.main import main
from identity_search.jobs.measure import TimedRow, format_rows, measure


def test_a_function_is_timed_on_growing_valid_sizes(capsys):
    seen = []

    def slow(first, second):
        seen.append(len(first))
        print("noise")
        first[:] = 0
        if len(first) == 5:
            raise RuntimeError("not at this size")

    rows = measure(replace(multiplied_out(HSIC, KERNELS), typical=(7,)), slow, Budget(), {})
    assert sorted(set(seen)) == [4, 5, 6, 7]
    assert [row.sizes for row in rows] == [(4,), (6,), (7,)]
    assert all(row.slow > 0 and row.fast > 0 and 0 < row.error < 1e-11 for row in rows)
    assert capsys.readouterr().out == ""


def test_nothing_is_timed_after_the_time_limit():
    answer = multiplied_out(HSIC, KERNELS)
    assert "Nothing was timed" in format_rows(answer, measure(answer, print, Budget(timeout=1e-9), {}))


def test_the_table():
    lines = format_rows(
        multiplied_out(HSIC, KERNELS), [TimedRow((4,), 3e-5, 2e-5, 2e-16), TimedRow((40,), 2.5, 1e-3, None)]
    ).splitlines()
    assert lines[1].split() == "n = 4 30 µs 20 µs 1.5× 2e-16".split()  # noqa: SIM905
    assert lines[2].split() == "n = 40 2.5 s 1.0 ms 2,500× -".split()  # noqa: SIM905
    assert "brute-force evaluator" in lines[4]


@pytest.mark.parametrize("form", ["text", "numpy"])
def test_the_flag_keeps_the_table_out_of_code(form):
    arguments = ["find", "sum(outer(x, x))", "-i", "x[n]", "--size", "n=6", "--measure", "--format", form]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert ("speed-up" in result.stdout, "speed-up" in result.stderr) == (form == "text", form != "text")


def test_a_sparse_input_is_timed_with_the_stored_entries_of_its_size():
    arguments = ["find", "sum(A @ A)", "-i", "A[n,n] sparse", "--size", "n=10,A=90", "--measure"]
    [stored] = re.findall(r"n = 10, A = (\d+)", CliRunner().invoke(main, arguments).stdout)
    assert 80 < int(stored) < 100
