"""The command line. Each command is a module with `add_to(commands)`; heavy imports wait until it runs."""

import argparse
import io
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pavesearch.cli import bench, cut, data, predict, results, run, status
from pavesearch.errors import InputError, StudyError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_RESUMABLE = "Finished work is kept, and the same command resumes."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def read_command(arguments: Sequence[str] | None) -> tuple[Callable[..., None], dict[str, Any]]:
    """The function that a command line names, and its keywords."""
    parser = _Parser(prog="pavesearch", description="Search and compare classifiers for pavement cracks.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (run, bench, cut, data, predict, results, status):
        module.add_to(commands)
    known, strays = parser.parse_known_args(arguments)
    options = vars(known)
    command = options.pop("command")
    if strays:
        commands.choices[command.__name__].error(f"unrecognized arguments: {' '.join(strays)}")
    return command, options


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may hold bytes that are not text
    logging.basicConfig(format="%(message)s")
    try:
        command, options = read_command(arguments)
        command(**options)
    except (InputError, StudyError, OSError) as error:
        print("Error:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except KeyboardInterrupt as interrupt:
        print("Interrupted.", str(interrupt) or _RESUMABLE, file=sys.stderr)
        sys.exit(INTERRUPTED)
    sys.exit(0)
