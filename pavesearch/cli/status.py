"""`status`."""

import json
from dataclasses import asdict

from pavesearch.cli.options import Commands, add_address, add_command


def status(address: str | None, as_json: bool) -> None:
    """Show who holds what on a cluster, and who waits."""
    from rich.table import Table

    from pavesearch.cluster.status import read_status
    from pavesearch.study.display import make_console

    cluster, console = read_status(address), make_console()
    if as_json:
        print(json.dumps(asdict(cluster)))
        return
    console.print(cluster.summary)
    if cluster.studies:
        table = Table(*cluster.studies[0], box=None)
        for study in cluster.studies:
            table.add_row(*map(str, study.values()))
        console.print(table)


def add_to(commands: Commands) -> None:
    parser = add_command(commands, status)
    add_address(parser)
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one line of JSON")
