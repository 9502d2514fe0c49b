"""Extracting features in a worker, from image bytes that the driver has read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pavesearch.cluster.worker import Place
from pavesearch.features import FeatureSet


@dataclass(frozen=True)
class Extraction:
    features: FeatureSet

    def warm_up(self) -> None:
        """Nothing: extraction times are not reported."""

    def extract(self, place: Place, encoded: Sequence[bytes], names: Sequence[str]) -> np.ndarray:
        try:
            return self.features.extract(encoded, place.device)
        except Exception:
            self._blame_one(place, encoded, names)
            raise

    def _blame_one(self, place: Place, encoded: Sequence[bytes], names: Sequence[str]) -> None:
        for image, name in zip(encoded, names, strict=True):
            try:
                self.features.extract([image], place.device)
            except Exception as error:
                raise ValueError(f"{name}: {error}") from error
