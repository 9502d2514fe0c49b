"""The papers' three perceptrons, for equally many epochs: `mlp` against scikit-learn, on one core.

python experiments/benchmarks/mlp_fit.py [--epochs 200] [--table FILE]
"""

import argparse
import warnings
from time import process_time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pavesearch.models import Fold, create_model

NETWORKS = {  # rows, columns, layers, units, activation, loss, batch
    "Hoang et al. 2022": (1400, 28, 1, 22, "logistic", "cross_entropy", 8),
    "Hoang and Nguyen 2023": (8400, 28, 4, 40, "relu", "cross_entropy", 200),
    "12-14-N on squared error": (1400, 12, 1, 14, "tanh", "mse", 32),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=200)
parser.add_argument("--table", help="Hoang and Nguyen's table; without it the rows are generated")
args = parser.parse_args()
warnings.simplefilter("ignore", ConvergenceWarning)

if args.table:
    table = np.random.default_rng(0).permutation(np.loadtxt(args.table, delimiter=",", skiprows=1))
    features, y = table[:, 1:-1], table[:, -1].astype(int)
else:
    features, y = make_classification(12_000, 28, n_informative=10, n_classes=6, class_sep=2, random_state=0)
valid = np.arange(8400, len(y))
model = create_model(f"mlp:balanced=false,patience=null,epochs={args.epochs}")
model.preload()

for name, (rows, columns, layers, units, activation, loss, batch) in NETWORKS.items():
    x, train = features[:, :columns], np.arange(rows)
    z = StandardScaler().fit(x[train]).transform(x).astype(np.float32)  # its faster precision
    peer = (MLPRegressor if loss == "mse" else MLPClassifier)(
        hidden_layer_sizes=[units] * layers,
        activation=activation,
        batch_size=batch,
        max_iter=args.epochs,
        n_iter_no_change=args.epochs,
        random_state=0,
    )
    params = {"layers": layers, "units": units, "activation": activation, "loss": loss, "batch_size": batch}
    with threadpool_limits(1):
        start = process_time()
        if loss == "mse":
            expected = (
                peer.fit(z[train], np.eye(6, dtype=np.float32)[y[train]]).predict(z[valid]).argmax(axis=1)
            )
        else:
            expected = peer.fit(z[train], y[train]).predict(z[valid])
        middle = process_time()
        predicted = model.validate(
            Fold(x, y, train, valid, classes=6, seed=0), model.complete(params)
        ).predicted
        theirs, ours = middle - start, process_time() - middle
    their_accuracy, accuracy = np.mean(expected == y[valid]), np.mean(predicted == y[valid])
    print(
        f"{name}: scikit-learn {theirs:.2f} s, accuracy {their_accuracy:.3f}; "
        f"pavesearch {ours:.2f} s, accuracy {accuracy:.3f}; ratio {theirs / ours:.1f}x"
    )
    assert accuracy > their_accuracy - 0.02
