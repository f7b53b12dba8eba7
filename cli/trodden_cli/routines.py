"""`trodden routines`"""

import typer

app = typer.Typer(help="Learn your routines, and follow a day by them.", no_args_is_help=True)
