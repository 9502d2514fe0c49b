"""Heavy-tailed steps by Mantegna's method, with exponent 1.5."""

import math

import numpy as np

from pavesearch.search.space import Array

_BETA = 1.5
_SIGMA = (
    math.gamma(1 + _BETA)
    * math.sin(math.pi * _BETA / 2)
    / (math.gamma((1 + _BETA) / 2) * _BETA * 2 ** ((_BETA - 1) / 2))
) ** (1 / _BETA)


def levy(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    u, v = rng.standard_normal((2, *shape))
    return _SIGMA * u / np.cbrt(v * v)  # |v|^(1/β)
