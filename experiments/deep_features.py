"""Alshawabkeh et al. (2023): ResNet-18 alone, with a forest, and with WOA selection and a forest.

    python deep_features.py DATA [any flag of `pavesearch run`]
    ray submit CLUSTER.yaml deep_features.py -- DATA --address auto

DATA is a folder with one sub-folder of images per class. With `ray submit`, it is a path on the head.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    main(["run", "--recipe", "deep-features", *sys.argv[1:]])
