"""The ridgelet paper's comparison of optimizers: CEC2019 and CEC2021, 50 agents, 5,000 evaluations, 20 runs.

    python optimizers.py DIR [any flag of `pavesearch bench` but --out]
    ray submit CLUSTER.yaml optimizers.py -- DIR --address auto

Each suite gets a folder in DIR. With `ray submit`, DIR is a path on the head, and every node needs the
`bench` extra.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    for suite in ("cec2019", "cec2021"):
        try:
            main(["bench", suite, *sys.argv[2:], "--out", f"{sys.argv[1]}/{suite}"])
        except SystemExit as ending:
            if ending.code:
                raise
