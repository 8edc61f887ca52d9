"""The `list` command."""

import click


@click.command("list")
def listing() -> None:
    """List the built-in targets and grammars."""
    from identity_search.files import shipped_files
    from identity_search.ops.grammar import DEFAULT_GRAMMAR, load_grammar
    from identity_search.read.target_file import load_family

    click.echo("Targets (--target NAME --k K)")
    for family in map(load_family, shipped_files("targets")):
        click.echo(f"\n  {family.name}: {family.about}")
        click.echo(f"    inputs   {', '.join(family.inputs)}\n    formula  {' '.join(family.formula.split())}")
    click.echo("\nIn a chain, k counts factors: chain([A, A.T], 3) is A Aᵀ A, and sum((A Aᵀ)³) is k = 6.")
    click.echo("\nGrammars (--grammar NAME)\n")
    for grammar in map(load_grammar, shipped_files("grammars")):
        default = " (default)" if grammar.name == DEFAULT_GRAMMAR else ""
        click.echo(f"  {grammar.name}{default}: {grammar.about}")
