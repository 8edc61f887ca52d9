"""The `gallery` command."""

from pathlib import Path

import click


@click.command()
@click.argument("examples", type=click.Path(path_type=Path), default="results/gallery.toml")
def gallery(examples: Path) -> None:
    """Solve each example in the TOML file EXAMPLES (default: results/gallery.toml).

    A result file for each, and a README.md that shows them all, are written beside it.
    """
    from identity_search.budget import Budget
    from identity_search.emit.facts import describe_cost
    from identity_search.files import write_atomically
    from identity_search.jobs.gallery import load_examples, page, page_path, solve

    listed, path = load_examples(examples), page_path(examples.parent)
    solved = []
    for example in listed:
        click.echo(f"{example.name}: ", err=True, nl=False)
        answer = solve(example, examples.parent, Budget())
        click.echo(describe_cost(answer), err=True)
        solved.append((example, answer))
    write_atomically(path, page(solved).encode())
    click.echo(path)
