"""The entry point: names the commands, and turns a user's error into one message and exit 2."""

import atexit
import errno
import gc
import os
import signal
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

import trodden
from trodden.errors import TroddenError, disk_error, missing_library
from trodden_cli.device import ask, client, routines, tracks
from trodden_cli.routing import export, maps, matrix, report, route, serve
from trodden_cli.terminal import notify, say, show_logs
from trodden_cli.training import (
    aggregator,
    budget,
    demo,
    evaluate,
    generate,
    lookahead,
    server,
    simulate,
)

_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    help="Learn what roads really cost people, from tracks that never leave their devices.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback would print local variables, and those can be tracks.
    pretty_exceptions_enable=False,
)
_ON_A_DEVICE = {ask.ask, route.route, tracks.tracks, client.app, routines.app}
# The small distribution has no server, and lists only what works without one.
_HAS_SERVER = find_spec("trodden_server") is not None
for command in (
    demo.demo,
    simulate.simulate,
    route.route,
    matrix.matrix,
    ask.ask,
    report.report,
    serve.serve,
    evaluate.evaluate,
    export.export,
    tracks.tracks,
    generate.generate,
):
    if _HAS_SERVER or command in _ON_A_DEVICE:
        app.command()(command)
for name, group in {
    "map": maps.app,
    "budget": budget.app,
    "server": server.app,
    "aggregator": aggregator.app,
    "client": client.app,
    "routines": routines.app,
    "lookahead": lookahead.app,
}.items():
    if _HAS_SERVER or group in _ON_A_DEVICE:
        app.add_typer(group, name=name)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"trodden {trodden.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Takes the options that belong to no command."""


def main() -> None:
    show_logs()
    # Libraries make many lasting objects as they load, which need not be gone over so often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A last collection among numba's and torch's objects would add a tenth of a second or more.
    atexit.register(gc.freeze)
    # torch loads this GPU compiler if it is there, and it would then print that it had leaked.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    # Being asked to stop runs the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="trodden")
    except TroddenError as error:
        notify(f"Error: {error}")
        sys.exit(2)
    except ModuleNotFoundError as error:
        notify(f"Error: {missing_library(error)}")
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise
        notify(f"Error: {disk_error(error.filename or 'The output', error.errno)}")
        # Not `sys.exit`, which would try again to flush what could not be printed.
        os._exit(2)
