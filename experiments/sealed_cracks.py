"""Hoang et al. (2022): an SSA-tuned SVM against a forest, a small network and a CNN.

    python sealed_cracks.py DATA [any flag of `pavesearch run`]
    ray submit CLUSTER.yaml sealed_cracks.py -- DATA --address auto

DATA is a folder with one sub-folder of patches per class. With `ray submit`, it is a path on the head.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    main(["run", "--recipe", "sealed-cracks", *sys.argv[1:]])
