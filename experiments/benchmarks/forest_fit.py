"""100-tree forests on a new half of 512 columns each time: `forest` against scikit-learn, on one core.

python experiments/benchmarks/forest_fit.py [--rows 1800] [--subsets 10]
"""

import argparse
from time import process_time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from pavesearch.models import Fold, create_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=1800, help="training rows; a third as many are scored")
parser.add_argument("--subsets", type=int, default=10)
args = parser.parse_args()

x, y = make_classification(args.rows * 4 // 3, 512, n_informative=20, n_redundant=400, random_state=0)
x = np.maximum(x, 0).astype(np.float32)  # like a network's pooled features
train, valid = np.split(np.arange(len(x)), [args.rows])
model = create_model("forest:balanced=false")
model.preload()


def peer(columns, seed):
    forest = RandomForestClassifier(100, random_state=seed)
    return forest.fit(columns[train], y[train]).predict(columns[valid])


def ours(columns, seed):
    prepared = model.prepare(Fold(columns, y, train, valid, classes=2, seed=seed))
    return model.validate(prepared, model.complete({})).predicted


subsets = [x[:, mask] for mask in np.random.default_rng(0).random((args.subsets, 512)) < 0.5]
seconds, accuracy = {}, {}
for name, run in {"scikit-learn": peer, "pavesearch": ours}.items():
    start = process_time()
    accuracy[name] = np.mean([run(columns, seed) == y[valid] for seed, columns in enumerate(subsets)])
    seconds[name] = (process_time() - start) / len(subsets)
    print(f"{name}: {1e3 * seconds[name]:.0f} ms a forest, accuracy {accuracy[name]:.4f}")
assert accuracy["pavesearch"] > accuracy["scikit-learn"] - 0.01
print(f"ratio {seconds['scikit-learn'] / seconds['pavesearch']:.1f}x")
