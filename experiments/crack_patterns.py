"""Hoang and Nguyen (2023): LightGBM against a deep network, an SVM and a CNN.

    python crack_patterns.py DATA [any flag of `pavesearch run`]
    ray submit CLUSTER.yaml crack_patterns.py -- DATA --address auto

DATA is the authors' table, or a folder of class folders. With `ray submit`, it is a path on the head.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    main(["run", "--recipe", "crack-patterns", *sys.argv[1:]])
