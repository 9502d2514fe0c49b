"""A 32-trial CNN search as a whole command: pavesearch beside Ray Tune with OptunaSearch and the usual loop.

python experiments/benchmarks/cnn_search.py [--images 6000] [--epochs 10] [--fractions 0.25,0.125,0.0625]

Both read the same generated JPEG files, search the same space with TPE, refit the best and test it.
The peer runs once for each GPU fraction, and its fastest run counts.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from whole_command import timed


def peer(folder, trials, epochs, fraction):
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    from pavesearch.cluster.connect import connected
    from pavesearch.models import create_model

    paths = sorted(folder.glob("*/*.jpg"))
    x, y = (
        np.stack([cv2.imread(str(path)) for path in paths]),
        np.array([int(path.parent.name) for path in paths]),
    )
    shares = (np.array([0.3, 0.44]) * len(y)).astype(int)
    test, valid, train = np.split(np.random.default_rng(0).permutation(len(y)), shares)
    fixed, device = create_model("cnn").complete({"epochs": epochs}), "cuda" if fraction else "cpu"
    cpus = max(1, int(os.cpu_count() * fraction))

    def fit(x, y, train, valid, config, workers):
        from eager_loop import Settings, train_eagerly  # here, so that each worker imports its own

        return train_eagerly(x, y, train, valid, fixed | config, device, 0, Settings(workers))[0]

    def trial(config, x, y):
        predicted = fit(x, y, train, valid, config, workers=min(cpus - 1, 3))
        return {"accuracy": float(np.mean(predicted == y[valid]))}

    space = {
        "width": tune.choice([16, 24, 36, 48, 64]),
        "depth": tune.randint(2, 6),
        "rate": tune.loguniform(1e-4, 1e-2),
        "batch_size": tune.choice([8, 16, 32, 64]),
        "augmentation": tune.choice(["none", "gentle", "flips"]),
    }
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    with connected("local"), tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            tune.with_resources(tune.with_parameters(trial, x=x, y=y), {"cpu": cpus, "gpu": fraction}),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="accuracy",
                mode="max",
                search_alg=OptunaSearch(seed=0),
                num_samples=trials,
                max_concurrent_trials=round(1 / fraction) + 1 if fraction else 2,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()
        assert results.num_errors == 0
        best, configs = results.get_best_result().config, [result.config for result in results]
    predicted = fit(x, y, np.concatenate([train, valid]), test, best, workers=3)
    print(json.dumps([float(np.mean(predicted == y[test])), configs]))


def describe(seconds, accuracy, configs):
    # Small batches cost most, so a search that happened to try more of them did more work.
    steps = np.mean([1000 / config["batch_size"] for config in configs])
    return f"{seconds:.1f} s, test accuracy {accuracy:.3f}, {steps:.0f} steps per 1,000 images"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=6000)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--trials", type=int, default=32)
    parser.add_argument("--fractions", default="0.25,0.125,0.0625", help="the peer's; 0 is the CPU")
    parser.add_argument("--flags", default="", help="more flags for pavesearch")
    parser.add_argument("--be-peer", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    if args.be_peer:
        peer(args.be_peer, args.trials, args.epochs, float(args.fractions))
        return

    import pandas as pd
    from eager_loop import crack_pictures

    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "images"), Path(scratch, "study")
        for number, (picture, label) in enumerate(zip(*crack_pictures(args.images), strict=True)):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / str(label) / f"{number}.jpg"), picture)
        flags = [
            f"--models=cnn:epochs={args.epochs}",
            f"--budget={args.trials}",
            "--searchers=optuna:population=16",  # as many at once as the peer has at 1/16 of a GPU
            "--repeats=1",
        ]
        ours, _ = timed(
            sys.executable,
            "-m",
            "pavesearch",
            "run",
            folder,
            *flags,
            "--metric=accuracy",
            f"--out={out}",
            *args.flags.split(),
        )
        trials = pd.read_csv(out / "trials.csv")
        assert (trials["status"] == "ok").all(), trials["error"].dropna().iloc[0]
        accuracy = pd.read_csv(out / "results.csv")["accuracy"][0]
        print("pavesearch:", describe(ours, accuracy, trials["params"].map(json.loads)), flush=True)
        for fraction in filter(None, args.fractions.split(",")):
            sizes = ["--epochs", args.epochs, "--trials", args.trials]
            seconds, output = timed(
                sys.executable, __file__, "--be-peer", folder, "--fractions", fraction, *sizes
            )
            figures = describe(seconds, *json.loads(output.splitlines()[-1]))
            print(f"Ray Tune at {fraction} GPU: {figures}: {seconds / ours:.2f}x", flush=True)


if __name__ == "__main__":
    main()
