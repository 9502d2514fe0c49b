"""`bench`."""

from typing import Any

from pavesearch.cli.options import Commands, add_command, add_venue


def bench(**options: Any) -> None:
    """Compare optimizers on a suite of test functions, at equal numbers of evaluations.

    The same command again resumes; more repeats or searchers add only what is missing.
    """
    from pavesearch.bench import Bench

    Bench(**{name: value for name, value in options.items() if value is not None}).run()


def add_to(commands: Commands) -> None:
    parser = add_command(commands, bench)
    parser.add_argument("suite", metavar="SUITE", help="cec2019, cec2021, bbob or classic")
    parser.add_argument(
        "--searchers",
        metavar="A,B",
        help="each has 50 agents unless it says otherwise, as in cmaes:population=10 "
        "(default: aheo,lfd,gsk,hho,chio,heoa,cmaes,random)",
    )
    parser.add_argument("--budget", type=int, metavar="N", help="evaluations per run (default: 5000)")
    parser.add_argument("--repeats", type=int, metavar="N", help="runs per function (default: 20)")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--dimensions", type=int, metavar="N", help="default: 10; cec2019 has its own")
    parser.add_argument("--out", metavar="DIR", help="default: studies/ and the suite's name")
    add_venue(parser).add_argument(
        "--trial-limit", type=float, metavar="SECONDS", help="fail a longer run (default: 4 hours)"
    )
