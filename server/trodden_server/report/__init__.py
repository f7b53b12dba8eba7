"""`report.html`: what a run learned, in one offline file that adds nothing to the run."""

from pathlib import Path

from trodden.errors import DiskError
from trodden.io.outputs import REPORT, Kind, Output
from trodden.run import Run, is_worth_keeping
from trodden_server.report.page import report_page

__all__ = ["report_page", "save_with_report", "write_report"]


def write_report(run: Run, folder: Path, out: Path, *, force: bool = False) -> None:
    """For a run that is saved in `folder`."""
    is_secret = not run.privacy.private
    Output(out, Kind.REPORT, force, private=is_secret, own_run=folder).write(report_page(run))


def save_with_report(run: Run, folder: str | Path) -> None:
    """The run is safe on disk before its report is begun, and then made ready to route by."""
    run.save(folder)
    try:
        write_report(run, Path(folder), Path(folder) / REPORT)
    except DiskError as error:
        raise DiskError(
            f"{error} The run itself is saved, and `trodden report` writes its report again."
        ) from error
    if is_worth_keeping(run.map):
        Run.open(folder).prepare()
