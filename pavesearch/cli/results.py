"""`report` and `dashboard`."""

import os
from pathlib import Path

from pavesearch.cli.options import Commands, add_address, add_command


def report(folder: str) -> None:
    """Print a study's comparison, and write report.html with figures and tables."""
    from pavesearch.report import print_comparison, write_report
    from pavesearch.study.display import make_console

    console = make_console()
    print_comparison(Path(folder), console)
    console.print(f"Report: {write_report(Path(folder), figures=True)}", soft_wrap=True)


def dashboard(root: str, port: int, address: str | None) -> None:
    """Browse and compare the studies under a folder."""
    from pavesearch_dashboard.launch import serve

    if address:
        os.environ["RAY_ADDRESS"] = address
    serve(Path(root), port)


def add_to(commands: Commands) -> None:
    add_command(commands, report).add_argument("folder", metavar="DIR", help="a study folder")

    parser = add_command(commands, dashboard)
    parser.add_argument("root", metavar="ROOT", nargs="?", default="studies", help="default: %(default)s")
    parser.add_argument("--port", type=int, metavar="N", default=8501, help="default: %(default)s")
    add_address(parser)
