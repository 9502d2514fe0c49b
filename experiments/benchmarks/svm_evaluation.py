"""Five-fold RBF SVM evaluations over the whole search space: `svm` against scikit-learn, on one core.

python experiments/benchmarks/svm_evaluation.py [--rows 300] [--classes 4] [--candidates 200] [--table FILE]
"""

import argparse
from time import process_time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from pavesearch.models import Fold, create_model
from pavesearch.search import Space

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=300)
parser.add_argument("--classes", type=int, default=4)
parser.add_argument("--candidates", type=int, default=200)
parser.add_argument("--table", help="Hoang and Nguyen's table; without it the rows are generated")
args = parser.parse_args()

rng = np.random.default_rng(0)
if args.table:
    table = np.loadtxt(args.table, delimiter=",", skiprows=1)
    table = rng.permutation(table[table[:, -1] < args.classes])[: args.rows]
    x, y = table[:, 1:-1], table[:, -1].astype(int)
else:
    x, y = make_classification(args.rows, 28, n_informative=10, n_classes=args.classes, random_state=0)
splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))
model = create_model("svm:balanced=false")
candidates = Space(model.space()).decode(rng.uniform(-1, 1, (args.candidates, 2)))
peers = [
    make_pipeline(StandardScaler(), SVC(C=each["C"], gamma=each["relative_gamma"] / x.shape[1]))
    for each in candidates
]
model.preload()

with threadpool_limits(1):
    start = process_time()
    for peer in peers:
        cross_val_score(peer, x, y, cv=splits)
    theirs = process_time() - start

    start = process_time()
    folds = [model.prepare(Fold(x, y, train, valid, args.classes, seed=0)) for train, valid in splits]
    predicted = [
        [model.validate(fold, model.complete(each)).predicted for fold in folds] for each in candidates
    ]
    ours = process_time() - start

    order = np.concatenate([valid for _, valid in splits])
    expected = [cross_val_predict(peer, x, y, cv=splits)[order] for peer in peers]

# Both solvers stop within 0.001 of the optimum, so a row that close to a boundary can fall either way.
different = np.array([np.concatenate(each) for each in predicted]) != expected
print(f"{len(x)} rows, {len(peers)} candidates; {different.sum()} of {different.size} predictions differ")
assert different.mean() < 1e-3
print(f"scikit-learn {1e3 * theirs / len(peers):.2f} ms, pavesearch {1e3 * ours / len(peers):.2f} ms")
print(f"ratio {theirs / ours:.1f}x, preparing the folds included")
