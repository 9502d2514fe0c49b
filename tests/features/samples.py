"""Small generated images for the feature tests."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage


def road(height=64, width=64, seed=0, crack="vertical"):
    """Tinted, grainy pavement with one dark line, or none."""
    rng = np.random.default_rng(seed)
    grain = ndimage.gaussian_filter(rng.normal(0, 30, (height, width)), 0.8)
    y, x = np.indices((height, width))
    y, x = y - height * rng.uniform(0.4, 0.6), x - width * rng.uniform(0.4, 0.6)
    distance = {"vertical": x, "horizontal": y, "rising": x + y, "falling": x - y, None: np.inf}[crack]
    picture = 140 + grain - 90 * np.exp(-((distance / 3) ** 2))
    return (
        (picture[..., None] + [8, 0, -12] + rng.normal(0, 3, (height, width, 3)))
        .clip(0, 255)
        .astype(np.uint8)
    )


def encode(image, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(image).save(file, kind)
    return file.getvalue()


def row(features, image):
    """One image's row, by column name."""
    values = features.extract([encode(image)])[0]
    return dict(zip(features.column_names(len(values)), values, strict=True))
