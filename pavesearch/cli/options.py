"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction"


def add_command(commands: Commands, function: Callable[..., None]) -> argparse.ArgumentParser:
    """A command named after its function, which receives the flags as keywords."""
    summary = (function.__doc__ or "").partition("\n")[0]
    parser = commands.add_parser(
        function.__name__, help=summary, description=function.__doc__, allow_abbrev=False
    )
    parser.set_defaults(command=function)
    return parser


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder with one sub-folder per class, or a table")
    parser.add_argument("--label", metavar="COLUMN", help="the table's label column (default: found by name)")
    parser.add_argument(
        "--groups", metavar="SPEC", help="what no split may divide (default: the source photo)"
    )


def add_address(group: argparse._ActionsContainer) -> None:
    group.add_argument("--address", help="a Ray cluster, as `auto` or HOST:PORT (default: RAY_ADDRESS)")


def add_venue(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("where it runs; none of this changes a result")
    group.add_argument("--cpus", type=int, metavar="N", help="use at most this many (default: all)")
    group.add_argument("--gpus", type=float, metavar="SHARE", help="of one GPU for each trial; 0 for none")
    add_address(group)
    group.add_argument(
        "--user", metavar="NAME", help="whose share to use (default: PAVESEARCH_USER, the login)"
    )
    group.add_argument("--cache", metavar="DIR", help="for extracted features (default: PAVESEARCH_CACHE)")
    return group
