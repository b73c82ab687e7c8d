"""The `ginitree` command. Each command imports what it needs, so that `--help` is quick."""

import typer

from ginitree_service.cli import server

app = typer.Typer(
    help="Train, explain and serve exact CART trees and forests. "
    "Every setting can also be given as GINITREE_<NAME>.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(server.app)
