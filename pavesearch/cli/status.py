"""`status`."""

from pavesearch.cli.options import Commands, add_address, add_command


def status(address: str | None) -> None:
    """Show who holds what on a cluster, and who waits."""
    from rich.table import Table

    from pavesearch.cluster.status import STUDY_COLUMNS, read_status
    from pavesearch.study.display import make_console

    cluster, console = read_status(address), make_console()
    console.print(cluster.summary)
    if cluster.studies:
        table = Table(*STUDY_COLUMNS, box=None)
        for study in cluster.studies:
            table.add_row(*study)
        console.print(table)


def add_to(commands: Commands) -> None:
    add_address(add_command(commands, status))
