"""Arithmetic for compiled loops, in a form that the compiler can turn into vector instructions."""

import math

import numpy as np

from pavesearch.jit import jit

# NumPy's error model drops the test before each division, which would keep a loop scalar.
compiled = jit(error_model="numpy")

_LN2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(9))


@compiled
def exp(x: float) -> float:
    """e^x to nine digits, with x clipped to ±60. A call to the C library's would keep the loop scalar."""
    x = -60.0 if x < -60.0 else (60.0 if x > 60.0 else x)
    twos = np.floor(x * (1 / _LN2) + 0.5)
    r, c = x - twos * _LN2, _TAYLOR
    r2 = r * r
    low = (c[0] + r * c[1]) + r2 * (c[2] + r * c[3])
    high = (c[4] + r * c[5]) + r2 * ((c[6] + r * c[7]) + r2 * c[8])
    return (low + r2 * r2 * high) * np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
