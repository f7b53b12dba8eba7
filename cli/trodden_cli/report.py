"""`trodden report`"""

from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import print_json, say, working, write_file


def report(
    run: options.RunFolder,
    out: Annotated[Path | None, typer.Option(help="Default: report.html in the run.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write what a run learned as one page that works offline."""
    with working("Drawing"):
        from trodden.run import REPORT, Run, stored_files

        opened, out = Run.open(run), out or run / REPORT
        from trodden_server.report import report_page

        page, is_secret = report_page(opened).encode(), not opened.privacy.private
        write_file(out, page, sources=stored_files(run), private=is_secret)
    if as_json:
        print_json({"out": out, "privacy": opened.privacy.headline})
    else:
        say(f"Wrote {out.resolve().as_uri()}\n{opened.privacy.headline}")
