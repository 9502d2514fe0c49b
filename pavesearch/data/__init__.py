"""Labelled images and feature tables, their groups and their splits."""

from pavesearch.data.dataset import Dataset
from pavesearch.data.loading import load_dataset

__all__ = ["Dataset", "load_dataset"]
