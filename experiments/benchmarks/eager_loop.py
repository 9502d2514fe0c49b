"""The peer of the network benchmarks: the usual eager PyTorch loop over a DataLoader.

It trains the same network as `cnn`, with the same parameters, augmentation, class weights and schedule.
"""

import itertools
import math
import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

BLOCKS = ((8, 4), (8, 2), (6, 2), (4, 2), (3, 2))


@dataclass(frozen=True)
class Settings:
    """The usual knobs for speed. `fastest_settings` finds the best ones for a machine."""

    workers: int = 0
    channels_last: bool = True
    autocast: bool = False
    cudnn_benchmark: bool = True


class Pictures(Dataset):
    def __init__(self, x, y, rows, augmentation="none"):
        if augmentation not in ("none", "gentle", "flips"):
            raise ValueError(f"The peer has no augmentation {augmentation!r}.")
        self.x, self.y, self.rows, self.augmentation = x, y, rows, augmentation

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        # NumPy costs less per picture than torchvision's transforms.
        picture = self.x[self.rows[index]].astype(np.float32)
        if self.augmentation != "none":
            down, across, brightness, contrast = torch.rand(4).tolist()
            across = down if self.augmentation == "gentle" else across
            mean = picture.mean()
            picture = ((picture - mean) * (0.8 + 0.4 * contrast) + mean) * (0.8 + 0.4 * brightness)
            picture = picture.clip(0, 255)[:: -1 if down < 0.5 else 1, :: -1 if across < 0.5 else 1]
        return torch.from_numpy(picture * (4 / 255) - 2), int(self.y[self.rows[index]])


def usual_network(side, width, depth, classes):
    layers, channels = [], 3
    for index in range(depth):
        kernel, pool = BLOCKS[min(index, len(BLOCKS) - 1)]
        pool = min(pool, side)
        convolution = nn.Conv2d(channels, width, kernel, padding="same", bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True), nn.MaxPool2d(pool)]
        channels, side = width, side // pool
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(width * side * side, classes))


def train_eagerly(x, y, train, valid, params, device="cpu", seed=0, settings=Settings()):
    """One trial, with `params` as `Cnn().complete(...)` gives them.

    Returns the predictions for the `valid` rows, and their accuracy after each epoch.
    """
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = settings.cudnn_benchmark
    gpu = device != "cpu"
    layout = torch.channels_last if settings.channels_last else torch.contiguous_format
    counts = np.bincount(y[train])
    network = usual_network(x.shape[1], params["width"], params["depth"], len(counts))
    network.to(device, memory_format=layout)
    loading = {"num_workers": settings.workers, "persistent_workers": settings.workers > 0, "pin_memory": gpu}
    training = DataLoader(
        Pictures(x, y, train, params["augmentation"]), params["batch_size"], True, **loading
    )
    checking = DataLoader(Pictures(x, y, valid), 256 if gpu else 16, **loading)
    weights = torch.tensor(counts.mean() / counts, dtype=torch.float32, device=device)
    criterion = nn.CrossEntropyLoss(weights if params["balanced"] else None)
    optimizer = torch.optim.AdamW(
        network.parameters(), params["rate"], weight_decay=params["weight_decay"], fused=True
    )
    steps = params["epochs"] * len(training)

    def cosine(step):
        return min(10 * (step + 1) / steps, 1) * (1 + math.cos(math.pi * step / steps)) / 2

    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, cosine if params["schedule"] == "cosine" else lambda _: 1
    )

    def logits(pictures):
        pictures = pictures.to(device, non_blocking=True).permute(0, 3, 1, 2).contiguous(memory_format=layout)
        with torch.autocast("cuda" if gpu else "cpu", torch.bfloat16, enabled=settings.autocast):
            return network(pictures).float()

    accuracies = []
    for _ in range(params["epochs"]):
        network.train()
        for pictures, labels in training:
            optimizer.zero_grad()
            criterion(logits(pictures), labels.to(device, non_blocking=True)).backward()
            optimizer.step()
            scheduler.step()
        network.eval()
        with torch.no_grad():
            predicted = torch.cat([logits(pictures).argmax(dim=1) for pictures, _ in checking]).cpu().numpy()
        accuracies.append(float(np.mean(predicted == y[valid])))
    torch.backends.cudnn.benchmark = False
    return predicted, accuracies


def fastest_settings(x, y, train, valid, params, device, workers=(0,)):
    """Try each knob in turn on this trial (keep it short), and keep the value that is fastest once warm."""

    def seconds(settings):
        train_eagerly(
            x, y, train[: 2 * params["batch_size"]], valid, {**params, "epochs": 1}, device, 0, settings
        )
        start = time.perf_counter()
        train_eagerly(x, y, train, valid, params, device, 0, settings)
        return time.perf_counter() - start

    knobs = {"workers": workers[1:], "channels_last": [False], "autocast": [True] if device != "cpu" else []}
    best = Settings(workers[0])
    record = seconds(best)
    for name, value in itertools.chain(
        *(itertools.product([name], values) for name, values in knobs.items())
    ):
        if (taken := seconds(tried := replace(best, **{name: value}))) < record:
            best, record = tried, taken
    return best


def crack_pictures(count, side=64, seed=0):
    """Grainy pictures with no crack, or a longitudinal, transverse or diagonal one; and labels."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 4
    angles = np.array([0, 0, np.pi / 2, np.pi / 4])[labels] + random.normal(0, 0.15, count)
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    pictures = np.empty((count, side, side, 3), np.uint8)
    for picture, label, angle in zip(pictures, labels, angles, strict=True):
        distance = across * np.cos(angle) + down * np.sin(angle) - random.uniform(-0.5, 0.5)
        crack = (label > 0) * random.uniform(30, 90) * np.exp(-((distance / 0.04) ** 2))
        picture[:] = (random.normal(random.uniform(100, 150), 18, (side, side)) - crack).clip(0, 255)[
            ..., None
        ]
    return pictures, labels
