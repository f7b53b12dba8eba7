"""`trodden lookahead`"""

import typer

app = typer.Typer(help="Predict where a traveller will be in a minute.", no_args_is_help=True)
