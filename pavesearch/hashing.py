"""Keys and seeds that are the same in every process and on every machine."""

import hashlib
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


def stable_key(*parts: object) -> str:
    """32 hex digits that identify JSON-like values, whatever the order of their dictionaries."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def array_key(array: "np.ndarray") -> str:
    return stable_key(array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest())


def derive_seed(*parts: object) -> int:
    """A seed of 31 bits, which NumPy, LightGBM, Optuna and torch all accept."""
    return int(stable_key(*parts)[:8], 16) >> 1
