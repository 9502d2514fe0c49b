"""One `cnn` trial beside the usual eager loop with a DataLoader, at that loop's best settings.

Both sides train the same network from the pictures in host memory, check the validation rows after each
epoch and predict them. Both run in a warm process, as a reused trial worker is; building the network and
copying the pictures are timed.
"""

import argparse
import time
import warnings

import numpy as np
import torch
from eager_loop import crack_pictures, fastest_settings, train_eagerly

from pavesearch.models.base import Fold
from pavesearch.models.networks.cnn import Cnn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[Cnn.defaults["batch_size"]])
    parser.add_argument("--images", type=int, help="default: 640 on a CPU, 4,000 on a GPU")
    parser.add_argument("--epochs", type=int, help="default: 4 on a CPU, 10 on a GPU")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    gpu = args.device != "cpu"
    warnings.filterwarnings("ignore", "Using padding='same'")
    torch.set_num_threads(1)
    x, y = crack_pictures(args.images or (4000 if gpu else 640))
    train, valid = np.split(np.arange(len(x)), [len(x) * 4 // 5])
    print(
        torch.cuda.get_device_name(args.device) if gpu else "One CPU thread", f"| torch {torch.__version__}"
    )

    for batch_size in args.batch_sizes:
        model = Cnn(batch_size=batch_size, epochs=args.epochs or (10 if gpu else 4))
        compare(model, x, y, train, valid, args.device, args.seeds)


def compare(model, x, y, train, valid, device, seeds):
    params = model.complete({})
    # On a GPU the peer may use more cores than our one. On a CPU both get one.
    short, workers = (train[:128], (0,)) if device == "cpu" else (train, (4, 0, 2, 8))
    brief = {**params, "epochs": 1 if device == "cpu" else 2}
    settings = fastest_settings(x, y, short, valid[: len(short) // 4], brief, device, workers)
    sides = {
        "eager loop": lambda seed: train_eagerly(x, y, train, valid, params, device, seed, settings)[0],
        "pavesearch": lambda seed: (
            model.validate(Fold(x, y, train, valid, 4, seed, device=device), params).predicted
        ),
    }
    model.validate(Fold(x, y, short, valid, 4, 0, device=device), brief)
    results = {name: [] for name in sides}
    for seed in range(seeds):
        for name, side in sides.items():
            start = time.perf_counter()
            accuracy = np.mean(side(seed) == y[valid])
            results[name].append((len(train) * params["epochs"] / (time.perf_counter() - start), accuracy))

    print(
        f"Batch {params['batch_size']}, {len(train):,} images x {params['epochs']} epochs; peer: {settings}"
    )
    speeds, accuracies = np.array([np.mean(runs, axis=0) for runs in results.values()]).T
    for name, speed, accuracy in zip(sides, speeds, accuracies, strict=True):
        print(f"  {name}: {speed:,.0f} images/s, accuracy {accuracy:.3f}")
    print(f"  ratio: {speeds[1] / speeds[0]:.2f}x", flush=True)
    if accuracies[1] < accuracies[0] - 0.05:
        raise SystemExit("The accuracies differ, so the ratio does not count.")


if __name__ == "__main__":
    main()
