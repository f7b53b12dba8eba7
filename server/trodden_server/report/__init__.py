"""`report.html`: what a run learned, in one offline file that adds nothing to the run."""

from pathlib import Path

from trodden.errors import InputError
from trodden.run import REPORT, Run
from trodden_server.report.page import report_page

__all__ = ["report_page", "save_with_report"]


def save_with_report(run: Run, folder: str | Path) -> None:
    """The run is safe on disk before its report is begun."""
    run.save(folder)
    try:
        (Path(folder) / REPORT).write_text(report_page(run), "utf-8")
    except OSError as error:
        raise InputError(
            f"The run is saved in {folder}, but its report is not: {error.strerror}. "
            "`trodden report` writes it again."
        ) from error
