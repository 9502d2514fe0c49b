"""`inspect` and `features`."""

from pathlib import Path
from typing import Any

from pavesearch.cli.options import Commands, add_command, add_data, add_venue
from pavesearch.errors import InputError


def inspect(data: str, label: str | None, groups: str | None) -> None:
    """Show classes, groups, duplicates, ignored columns and unreadable files."""
    from pavesearch.data.inspection import inspect_data

    inspection = inspect_data(data, label=label, groups=groups)
    print(inspection.text)
    if not inspection.usable:
        raise InputError("A study cannot use these data as they are: see above.")


def features(data: str, features: str, out: str, label: str | None, groups: str | None, **venue: Any) -> None:
    """Extract features into a CSV file, which `run` reads as a table."""
    from pavesearch.study.export import export_features
    from pavesearch.study.settings import Venue, given

    export_features(Path(data), features, Path(out), Venue(**given(**venue)), label=label, groups=groups)


def add_to(commands: Commands) -> None:
    add_data(add_command(commands, inspect))

    parser = add_command(commands, features)
    add_data(parser)
    parser.add_argument("--features", metavar="NAME", required=True, help="a feature set; a+b joins two")
    parser.add_argument("--out", metavar="FILE.csv", required=True)
    add_venue(parser)
