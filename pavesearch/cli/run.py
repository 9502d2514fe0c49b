"""`run` and `demo`."""

from pathlib import Path
from typing import Any

from pavesearch.cli.options import Commands, add_command, add_data, add_venue


def run(**options: Any) -> None:
    """Compare models and searchers on labelled data.

    The same command again resumes; more repeats or arms add only what is missing.
    """
    from pavesearch.api import Study

    Study(**options).run()


def demo(out: str, **venue: Any) -> None:
    """Compare four searchers on generated images. Nothing is downloaded."""
    from pavesearch.api import Study
    from pavesearch.data.sample import write_sample

    images = write_sample(Path(out) / ".generated-images")
    print("These images are generated, not photographs: the scores say nothing about real roads.")
    Study(images, features="patterns", models="svm", budget=40, repeats=5, out=out, **venue).run()
    print(f"Next: pavesearch dashboard {Path(out).parent}")


def add_to(commands: Commands) -> None:
    parser = add_command(commands, demo)
    parser.add_argument("--out", metavar="DIR", default="studies/demo", help="default: %(default)s")
    add_venue(parser)

    parser = add_command(commands, run)
    add_data(parser)
    parser.add_argument(
        "--out", metavar="DIR", help="the study folder (default: studies/ and the data's name)"
    )

    parser.add_argument(
        "--keep", metavar="ARM", help="the arm to save (default: the best in cross-validation)"
    )

    arms = parser.add_argument_group("what to compare; a name may carry settings, as in ssa:population=30")
    arms.add_argument("--recipe", metavar="NAME", help="a ready-made study; other flags override it")
    arms.add_argument("--features", metavar="A,B", help="feature sets; a+b joins two (default: dinov2)")
    arms.add_argument("--models", metavar="A,B", help="default: svm")
    arms.add_argument("--searchers", metavar="A,B", help="default: ssa,woa,aheo,optuna")
    arms.add_argument(
        "--select", metavar="SPEC", help="search a column mask: threshold or sigmoid, as in threshold:cap=20"
    )
    arms.add_argument(
        "--search-features", action="store_true", help="search feature settings with the model's"
    )
    arms.add_argument(
        "--threshold", metavar="GOAL", help="tune decision thresholds: f1, or recall=0.9,class=NAME"
    )

    protocol = parser.add_argument_group("protocol")
    protocol.add_argument("--budget", type=int, metavar="N", help="evaluations per run (default: 50)")
    protocol.add_argument("--repeats", type=int, metavar="N", help="train/test splits (default: 5)")
    protocol.add_argument("--seed", type=int, metavar="N", help="default: 0")
    protocol.add_argument("--metric", metavar="NAME", help="what the search maximises (default: macro_f1)")
    protocol.add_argument("--split", metavar="NAME", help="random (default), or leave-one-group-out")
    protocol.add_argument("--test-size", type=float, metavar="SHARE", help="default: 0.3")
    protocol.add_argument("--folds", type=int, metavar="N", help="of the inner cross-validation (default: 5)")
    protocol.add_argument("--threads", type=int, metavar="N", help="CPUs for each fit (default: 1)")
    protocol.add_argument(
        "--time-budget", type=float, metavar="SECONDS", help="stop searching, and keep the best"
    )

    venue = add_venue(parser)
    venue.add_argument("--engine", choices=("auto", "batch", "tune"), help="default: auto, by model")
    venue.add_argument(
        "--trial-limit", type=float, metavar="SECONDS", help="fail a longer trial (default: 4 hours)"
    )
