"""The `bench` command."""

from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from identity_search.cli.progress import progress
from identity_search.files import make_folder, require_writable, write_atomically

PARTS = ("kernels", "families", "methods", "cores", "peers", "typed", "learning", "transfer", "accuracy")
_NEEDS = {
    "peers": ("u_stats", "peers"),
    **dict.fromkeys(("typed", "learning", "transfer", "accuracy"), ("torch", "torch")),
}
"""For the parts that need an extra: a module of it, and its name."""


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--quick", is_flag=True, help="Small sizes: to see that it runs, not to measure.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FOLDER", help="Also save each part there.")
@click.option("--cluster", metavar="ADDRESS", help="Run learning, transfer and accuracy on this Dask scheduler.")
def bench(parts: tuple[str, ...], quick: bool, out: Path | None, cluster: str | None) -> None:
    """Measure speed, reach and memory, as Markdown. With no part named, all are run: about an hour."""
    from identity_search.bench.parts import machine, run_part
    from identity_search.bench.spread import Map, on_every_core
    from identity_search.budget import Budget
    from identity_search.jobs.long.cluster import Cluster

    budget = Budget()
    if out:
        make_folder(out)
        require_writable(out / f"{PARTS[0]}.md")
    with ExitStack() as stack:
        spread: Map = on_every_core
        if cluster:
            spread = partial(stack.enter_context(closing(Cluster(cluster))).map, budget=budget)
        click.echo(f"Machine: {machine()}\n")
        for part in parts or PARTS:
            if not parts and part in _NEEDS and not find_spec(_NEEDS[part][0]):
                click.echo(f'Skipping {part}. It needs: pip install ".[{_NEEDS[part][1]}]"', err=True)
                continue
            with progress() as budget.progress:
                files = list(run_part(part, quick, spread, budget))
            click.echo(files[0][1].decode())
            for name, content in files if out else ():
                signed = f"\nMachine: {machine()}\n".encode() if name.endswith(".md") else b""
                write_atomically(Path(out or "", name), content + signed)
