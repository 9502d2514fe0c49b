"""Neural networks, and the one training loop that they share.

The driver imports `base`, `cnn`, `pretrained` and `augment`, so those import torch only inside functions.
"""
