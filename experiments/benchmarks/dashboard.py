"""Time the dashboard in Chromium, among 100 studies of which one holds 200,000 trials, and the short report.

Run it from the repository's root, with the dev extra installed: python -m experiments.benchmarks.dashboard
The aims are 2 s for a page and 1 s for a change of filter, until the last chart is drawn.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.dashboard.browsing import chromium, go_to, pick, serving, visit
from tests.report.studies import add_exhibits, write_study

SKILLS = [("ssa", 2.0), ("woa", 2.2), ("aheo", 1.8), ("optuna", 2.4)]
REPORT = "import sys; from pavesearch.report import write_report; write_report(sys.argv[1], figures=False)"
FILTERS = {
    "Compare": [("Test metric", "Kappa"), ("Convergence by", "Compute time"), ("Arms", "woa")],
    "Model": [("Arm", "ssa")],
    "Search": [("Arm", "aheo"), ("Repeat", "3")],
    "Data": [("Columns", "column 1")],
    "Studies": [],
}


def say(what: str, seconds: float) -> None:
    print(f"{seconds:5.2f} s  {what}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--trials", type=int, default=200_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for number in range(options.studies - 2):
            write_study(root / f"small-{number}", budget=10)
        add_exhibits(write_study(root / "usual", SKILLS, repeats=10, budget=100))
        add_exhibits(
            write_study(root / "large", SKILLS, repeats=20, budget=options.trials // 80, rows=12_000)
        )

        start = time.perf_counter()
        subprocess.check_call([sys.executable, "-c", REPORT, root / "usual"])
        say("short report of 4,000 trials, in a new process", time.perf_counter() - start)
        with serving(root) as (address, _), chromium() as browser:
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            say("Studies by address: new server, empty browser cache", visit(page, f"{address}/studies"))
            say("Compare by address: large study not yet read", visit(page, f"{address}/?study=large"))
            say("Compare by address: again", visit(page, f"{address}/?study=large"))
            for name, filters in FILTERS.items():
                if name != "Compare":
                    say(f"{name} page", go_to(page, name))
                for label, option in filters:
                    say(f"  {label}: {option}", pick(page, label, option))


if __name__ == "__main__":
    main()
