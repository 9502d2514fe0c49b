"""A small network on Hu moments of wavelet-scattering masks, with a grid over its hidden size.

    python scattering.py DATA [any flag of `pavesearch run`]
    ray submit CLUSTER.yaml scattering.py -- DATA --address auto

DATA is a folder with one sub-folder of photos per class. With `ray submit`, it is a path on the head.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    main(["run", "--recipe", "scattering", *sys.argv[1:]])
