"""Pixel loops, compiled by Numba on first use. Feature sets import them only when they describe an image.

The inner loops run over 1-D slices with plain indices, which is the form that the compiler vectorises.
"""

from pavesearch.jit import jit

# Reordered sums let the compiler use vector instructions; NaN and infinity keep their meaning.
kernel = jit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
