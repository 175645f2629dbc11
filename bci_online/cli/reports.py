"""The commands that turn sessions into a report or a data set."""

from pathlib import Path

import click

from bci_online.atomic import write_atomically
from bci_online.cli import options
from bci_online.errors import UserError, require_extra
from bci_online.runtime.terminal import say
from bci_online.threads import one_thread


@click.command()
@click.argument("folder", type=options.PATH)
@click.option("--out", type=options.PATH, help="An .html file or a folder.  [default: FOLDER]")
def report(folder: Path, out: Path | None) -> None:
    """Write the HTML report of a session, or of a study with its CSV tables."""
    from bci_online.report.session_report import session_report
    from bci_online.report.sessions import is_session, read_session
    from bci_online.report.study import read_study
    from bci_online.report.study_report import study_report

    path = out or folder
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        if out and out.is_file():
            raise UserError(f"{out} is not an HTML file. Give --out NAME.html, or a folder.")
        path /= "report.html"
    tables: dict[str, bytes] = {}
    with one_thread():
        if is_session(folder):
            page, missing = session_report(read_session(folder))
            if missing:
                say(f"The report is made from the results alone. {missing}", "yellow")
        else:
            study = read_study(folder)
            page, tables = study_report(study, path.stem, say)
            for left_out, reason in study.unreadable.items():
                say(f"{left_out} is left out. {reason}", "yellow")
    for name, content in ({path.name: page} | tables).items():
        write_atomically(path.with_name(name), content)
        say(f"Saved {path.with_name(name)}")


@click.command()
@click.argument("folder", type=options.PATH)
@click.option(
    "--bids",
    required=True,
    type=options.PATH,
    metavar="DIR",
    help="The data set to make or add to.",
)
def export(folder: Path, bids: Path) -> None:
    """Write a session or a study as a BIDS data set."""
    require_extra("pybv", "bids", "Exporting to BIDS")
    from bci_online.report.bids import export_study
    from bci_online.report.study import read_study

    with one_thread():
        export_study(read_study(folder, hashed=True), bids, say)
