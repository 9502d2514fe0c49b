"""Feature extraction per image on one core, beside scikit-image/SciPy, Kymatio and a plain JPEG decode.

    python experiments/benchmarks/features.py DATA [--photos FOLDER]

DATA is a folder of images, which are resized to each size; `--photos` holds full-size JPEG photos.
"""

import argparse
import io
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from pavesearch.data.images import decode_image
from pavesearch.features import create_features
from pavesearch.features.wavelets import scatter

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.features import oracles

SIZES = (64, 128, 256)


def race(peer: Callable[[Any], Any], ours: Callable[[Any], Any], inputs: Sequence[Any]) -> str:
    """Each side's best of five alternating passes, after one call that compiles and warms up."""
    best = [np.inf, np.inf]
    for side, work in [(0, peer), (1, ours)] * 5:
        work(inputs[0])
        start = time.process_time()
        for item in inputs:
            work(item)
        best[side] = min(best[side], 1000 * (time.process_time() - start) / len(inputs))
    return f"peer {best[0]:8.3f} ms  ours {best[1]:7.3f} ms  {best[0] / best[1]:5.1f}x"


def descriptors(images: list[np.ndarray]) -> None:
    for name, oracle in ("patterns", oracles.patterns), ("sealed", oracles.sealed):
        ours = partial(create_features(name).describe, stages={})
        for image in images:
            np.testing.assert_allclose(ours(image), oracle(image), rtol=2e-3, atol=2e-3)
        print(f"{name:<28}{len(images[0]):4} px  {race(oracle, ours, images)}")


def scattering_step(images: list[np.ndarray], scales: int) -> None:
    greys = [oracles.grey(image).astype(np.float32) for image in images]
    peer, ours = oracles.kymatio_scatter(greys[0].shape, scales, 8), partial(scatter, scales=scales, angles=8)
    inside = np.s_[..., 3:-3, 3:-3]  # Kymatio's borders wrap around
    for grey in greys:
        expected = peer(grey)[inside]
        np.testing.assert_allclose(ours(grey)[inside], expected, atol=0.01 * expected.max())
    print(f"{f'scattering step, J = {scales}':<28}{len(images[0]):4} px  {race(peer, ours, greys)}")


def whole_photos(photos: list[bytes]) -> None:
    features = create_features("scattering")
    decoders = {
        "OpenCV": lambda photo: cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR),
        "Pillow": lambda photo: Image.open(io.BytesIO(photo)).load(),
    }
    for name, decode in decoders.items():
        print(f"{f'scattering, {name} decode':<37}{race(decode, lambda p: features.extract([p]), photos)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--images", type=int, default=12, help="how many to time")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    paths = sorted(
        path for path in arguments.data.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png")
    )
    if not paths:
        parser.error(f"{arguments.data} holds no JPEG or PNG images")
    originals = [
        decode_image(path.read_bytes()) for path in np.random.default_rng(0).choice(paths, arguments.images)
    ]
    for size in SIZES:
        images = [cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA) for image in originals]
        descriptors(images)
        for scales in 1, 2, 3:
            scattering_step(images, scales)
    if arguments.photos:
        whole_photos([path.read_bytes() for path in sorted(arguments.photos.glob("*.[jJ][pP]*[gG]"))])


if __name__ == "__main__":
    main()
