"""A command whose arguments are formulas."""

import re

import click


class FormulaCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A formula that starts with a minus sign is not an option. A space in front tells click so."""
        return super().parse_args(ctx, [f" {arg}" if re.match(r"-(?![-i]).*[(*@+/]", arg) else arg for arg in args])
