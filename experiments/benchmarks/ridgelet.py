"""Training a ridgelet network by AHEO: the whole population in one product, beside agent by agent.

Both sides use the same optimizer, seed and device, and are timed from the raw table to the best weights.
The peer keeps the data on the device, uploads a generation once and reads its errors back once.
"""

import argparse
import time

import numpy as np
import torch

from pavesearch.models.base import Fold
from pavesearch.models.ridgelet import Ridgelet
from pavesearch.models.ridgelet.network import Layout
from pavesearch.models.ridgelet.trainers import evolve
from pavesearch.models.scaling import Scaler


def agent_by_agent(fold, params):
    """The best error after each generation, for two classes."""
    units, columns = params["units"], fold.x.shape[1]
    z = torch.tensor(Scaler.fit(fold.x)(fold.x), dtype=torch.float32, device=fold.device)
    targets = torch.tensor(fold.y, dtype=torch.float32, device=fold.device)

    def error(agent):
        bias, w, log_scale, offset, directions = agent.split([1, units, units, units, units * columns])
        directions = torch.nn.functional.normalize(directions.view(units, columns), dim=1)
        squares = ((z @ directions.T - offset) / log_scale.exp()).square()
        output = torch.addmv(bias, (1 - squares) * torch.exp(-0.5 * squares), w)
        return torch.nn.functional.mse_loss(output.sigmoid(), targets)

    def errors(positions):
        agents = torch.tensor(positions, dtype=torch.float32, device=fold.device)
        return torch.stack([error(agent) for agent in agents]).cpu().numpy()

    return evolve(errors, Layout(columns, units, 2).bounds(), params, fold.seed).trace


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--units", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--rows", type=int, help="default: 2,000 on a CPU, 20,000 on a GPU")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    gpu = args.device != "cpu"
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    x = random.normal(size=(args.rows or (20_000 if gpu else 2000), 28))
    x += random.normal(size=(len(x), 1))  # columns of real features are correlated
    y, rows = (np.sin(x[:, :6].mean(axis=1)) + 0.2 * x[:, 6] > 0).astype(int), np.arange(len(x))
    print(
        torch.cuda.get_device_name(args.device) if gpu else "One CPU thread", f"| torch {torch.__version__}"
    )

    for units in args.units:
        model = Ridgelet(trainer="aheo", units=units, balanced=False)
        sides = {
            "agent by agent": agent_by_agent,
            "pavesearch": lambda fold, params, model=model: model.fit(fold, params).curves()["fitness"],
        }
        results = {name: [] for name in sides}
        for seed in range(args.seeds):
            fold = Fold(x, y, rows, rows[:0], 2, seed, device=args.device)
            for name, side in sides.items():
                side(fold, model.complete({"generations": 3}))
                start = time.perf_counter()
                error = side(fold, model.complete({}))[-1]
                results[name].append((time.perf_counter() - start, error))

        print(f"{units} units, {len(x):,} rows x 28, 50 agents x 100 generations")
        seconds, errors = np.array([np.mean(runs, axis=0) for runs in results.values()]).T
        for name, taken, error in zip(sides, seconds, errors, strict=True):
            print(f"  {name}: {taken:.3f} s, mean squared error {error:.4f}")
        print(f"  ratio: {seconds[0] / seconds[1]:.1f}x", flush=True)
        if errors[1] > 1.1 * errors[0]:
            raise SystemExit("The errors differ, so the ratio does not count.")


if __name__ == "__main__":
    main()
