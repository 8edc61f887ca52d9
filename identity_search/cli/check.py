"""The `check` command."""

import os
from pathlib import Path

import click

from identity_search.cli.arguments import FormulaCommand, degree_or_all
from identity_search.cli.backstop import deadline
from identity_search.cli.mute import mute_output
from identity_search.cli.progress import progress
from identity_search.cli.show import show_warnings
from identity_search.errors import BadInput, NotFound
from identity_search.ir.signature import K

DIFFERENT = 1


@click.command(cls=FormulaCommand)
@click.argument("things", nargs=-1, metavar="FORMULA [FORMULA] | RESULT")
@click.option("--python", metavar="FILE:FUNCTION", help="A Python function, to compare with a formula or a result.")
@click.option("-i", "--input", "inputs", multiple=True, metavar="DECLARATION", help='As in "A[n,n] symmetric".')
@click.option("--k", callback=degree_or_all, metavar="N|all", help="The value of k in the formulas.")
@click.option("--seed", type=int, default=0, help="The same seed gives the same samples.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long.")
def check(
    things: tuple[str, ...],
    python: str | None,
    inputs: tuple[str, ...],
    k: K,
    seed: int,
    timeout: float | None,
) -> None:
    """Tell whether two things are equal, or show inputs on which they differ.

    \b
    identity-search check "trace(A @ B)" "sum(A * B.T)" -i "A[n,m]" -i "B[m,n]"
    identity-search check "sum(x)**2" --python slow.py:f -i "x[n]"
    identity-search check result.json

    The exit status is 0 if they are equal, and 1 if they differ or it cannot be told.
    """
    from identity_search.budget import Budget

    budget = Budget(timeout)
    is_result = len(things) == 1 and (things[0].lower().endswith(".json") or (not inputs and os.path.exists(things[0])))
    if is_result and (inputs or k is not None):
        raise BadInput("a saved result has its own inputs and its own k. Leave out -i and --k")
    if not is_result and len(things) + (python is not None) != 2:
        raise BadInput("give two formulas, each in quotes, or a formula and --python FILE:FUNCTION, or a saved result")

    from identity_search.jobs.check import compare_requests, compare_result
    from identity_search.jobs.find.request import Request
    from identity_search.verify.verdict import render

    try:
        with deadline(budget, "Undecided"), mute_output(python), progress() as budget.progress:
            if is_result:
                verdict = compare_result(Path(things[0]), python, seed, budget)
            else:
                first = Request(things[0], inputs=inputs) if python is None else Request(function=python, inputs=inputs)
                verdict = compare_requests(first, Request(things[-1], inputs=inputs), k, seed, budget)
    except NotFound as error:
        click.echo(f"Undecided: {error}", err=True)
        raise click.exceptions.Exit(DIFFERENT) from None
    click.echo(render(verdict), nl=False)
    show_warnings(verdict.warnings)
    if not verdict.equal:
        raise click.exceptions.Exit(DIFFERENT)
