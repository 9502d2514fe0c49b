"""A ridgelet network trained four ways, its preprocessing ablation, a CNN and a fine-tuned ResNet-18.

    python ridgelet.py DATA [any flag of `pavesearch run`]
    ray submit CLUSTER.yaml ridgelet.py -- DATA --address auto

DATA is SDNET2018 as downloaded, or a folder of class folders. With `ray submit`, it is a path on the head.
"""

import sys

from pavesearch.cli import main

if __name__ == "__main__":
    main(["run", "--recipe", "ridgelet", *sys.argv[1:]])
