"""`trodden report`"""

from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import print_json, say, working


def report(
    run: options.RunFolder,
    out: Annotated[Path | None, typer.Option(help="Default: report.html in the run.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write what a run learned as one page that works offline."""
    with working("Drawing"):
        from trodden.io.outputs import REPORT
        from trodden.run import Run

        opened, out = Run.open(run), out or run / REPORT
        from trodden_server.report import write_report

        write_report(opened, run, out, force=force)
    if as_json:
        print_json({"out": out, "privacy": opened.privacy.headline})
    else:
        say(f"Wrote {out.resolve().as_uri()}\n{opened.privacy.headline}")
