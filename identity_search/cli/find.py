"""The `find` command."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from identity_search.cli import arguments
from identity_search.cli.backstop import deadline
from identity_search.cli.mute import mute_output
from identity_search.cli.progress import progress
from identity_search.cli.show import require_options, show
from identity_search.emit.formats import CODE, FORMATS, render
from identity_search.errors import BadInput
from identity_search.files import make_folder, require_apart, require_writable, write_atomically
from identity_search.ir.signature import K


@click.command(cls=arguments.FormulaCommand)
@click.argument("formula", required=False)
@click.option("--target", metavar="NAME|FILE", help="A built-in family (see `list`) or a TOML file.")
@click.option("--python", metavar="FILE:FUNCTION", help="A slow Python function.")
@click.option("-i", "--input", "inputs", multiple=True, metavar="DECLARATION", help='As in "A[n,n] symmetric".')
@click.option(
    "--k",
    callback=arguments.degrees_or_all,
    metavar="N|A..B|all",
    help="The parameter k, a range of values, or every k at once.",
)
@click.option("--taylor", type=int, metavar="K", help="Expand exp, log1p, sin, cos, cosh and tanh to order K.")
@click.option(
    "--size",
    multiple=True,
    callback=arguments.sizes,
    metavar="NAME=N",
    help="Typically: a dimension's length (default 1000), an integer input's value, a sparse input's stored entries.",
)
@click.option("--method", type=click.Choice(["auto", "search", "derive"]), default="auto", show_default=True)
@click.option("--scorer", metavar="NAME", help="The search prior: naive, ngram (default), rnn, or a plug-in.")
@click.option("--model", metavar="PATH", help="A model made by `train`, instead of the one that ships.")
@click.option("--grammar", metavar="NAME|FILE", help="The allowed operations (see `list`).")
@click.option("--seed", type=int, default=0, help="The same seed gives the same answer.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long.")
@click.option("--memory", callback=arguments.memory, metavar="AMOUNT", help="As in 8GB (default 3.5GB).")
@click.option("--jobs", type=int, metavar="N", help="Cores to use (default: all).")
@click.option("--checkpoint", metavar="PATH", help="Save progress in this file, and resume from it.")
@click.option("--cluster", metavar="ADDRESS", help="Take samples on the workers of this Dask scheduler.")
@click.option("--format", "form", type=click.Choice(FORMATS), default="text", show_default=True)
@click.option("--width", metavar="page|column|POINTS", help="Of a line of LaTeX (default: page).")
@click.option("--explain", is_flag=True, help="Also show the derivation, step by step, in text or LaTeX.")
@click.option("--measure", is_flag=True, help="Time both forms on growing random inputs, and show the float error.")
@click.option("--out", metavar="PATH", help="Save the result as JSON; with a range of k, into this folder.")
def find(form: str, out: str | None, k: Sequence[K], **given: Any) -> None:
    """Find a cheaper formula that equals a slow one.

    Give a FORMULA with an -i for each input, or --target, or --python with its inputs.
    """
    from identity_search.budget import Budget

    budget = Budget(given["timeout"], given["memory"], given["jobs"])

    from identity_search.jobs.find.options import Options
    from identity_search.jobs.find.request import Request
    from identity_search.jobs.long.job import start_job
    from identity_search.jobs.train.training import teach_scorer

    degrees, python = k, given["python"]
    is_range = len(degrees) > 1
    require_options(form, given["width"], given["explain"])
    if is_range and form in CODE:
        raise BadInput(f"one {form} module holds one k. Save the range with --out FOLDER, then use `export`")
    request = Request(given["formula"], given["target"], python, given["inputs"], given["taylor"])
    options = Options.choose(*(given[name] for name in ("method", "scorer", "model", "grammar", "size", "seed")))
    options = replace(options, is_explained=bool(given["explain"] or out or given["checkpoint"] or form == "json"))
    files_in_use = [given[name] for name in ("target", "grammar", "model", "checkpoint")]
    if python:
        files_in_use.append(python.rpartition(":")[0])

    answer = None
    listed: list[str] = []
    with ExitStack() as stack:
        stack.callback(_show_array, listed)  # also when a later k fails
        with mute_output(python):
            job = stack.enter_context(start_job(request, options, degrees, given["checkpoint"], given["cluster"]))
        for degree in degrees:
            label = f"k = {degree}: " if is_range else ""
            with deadline(budget), mute_output(python), progress(label) as budget.progress:
                slow = job.open(degree, options.seed, budget)
                path = None if out is None else _destination(out, is_range, slow.source.name, degree)
                if path:
                    require_apart(path, *files_in_use)
                if answer:
                    options = teach_scorer(options, answer)
                answer = job.answer(slow, options, budget)
            if answer.stats.resumed_samples:
                click.echo(f"Reused {answer.stats.resumed_samples:,} samples from the checkpoint.", err=True)
            try:  # saving comes first, since a long answer takes a while to print
                if path:
                    write_atomically(path, render(answer, "json").encode())
            finally:
                if is_range and form == "json":
                    listed.append(render(answer, form))
                else:
                    if degree != degrees[0]:
                        click.echo()
                    show(answer, form, given["width"], given["explain"])
            if given["measure"]:
                from identity_search.jobs.measure import format_rows, measure, slow_side

                with mute_output(python), progress() as budget.progress:
                    rows = measure(answer, slow_side(request, slow), budget, options.stored_entries(answer.signature))
                click.echo(f"\n{format_rows(answer, rows, slow.target.is_modular)}", err=form != "text")


def _show_array(documents: list[str]) -> None:
    if documents:
        click.echo(f"[\n{','.join(documents)}]")


def _destination(out: str, is_range: bool, name: str | None, k: K) -> Path:
    """Where the result will be saved, once it is known that it can be."""
    path = Path(out)
    if is_range and path.suffix == ".json" and not os.path.isdir(out):
        raise BadInput("a range of k makes a file for each k. Give --out a folder, as in --out found/")
    if is_range or out.endswith(("/", os.sep)) or os.path.isdir(out):
        make_folder(path)
        stem = name if name and not set(name) & set("<>") else "result"
        path /= f"{stem}.json" if k is None else f"{stem}-{k}.json"
    require_writable(path)
    return path
