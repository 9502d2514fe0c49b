"""A saved model: its file, and its predictions."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from safetensors import SafetensorError

from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.predict.card import Card
from pavesearch.predict.feature_parts import restore_features
from pavesearch.predict.packing import Packed, pack, read_header, unpack
from pavesearch.predict.pipeline import Pipeline
from pavesearch.records.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

FILE_NAME = "model.safetensors"


class Verdicts(NamedTuple):
    scores: np.ndarray  # (rows, classes); the largest is the prediction
    unlike: np.ndarray  # per row: it lies outside what the training images span


@dataclass(frozen=True, repr=False)
class SavedModel:
    card: Card
    features: FeatureSet | None  # None for a model that was trained on a table
    pipeline: Pipeline
    other_features: tuple[FeatureSet, ...] = ()  # what else an ensemble's members read

    def __repr__(self) -> str:
        return str(self.card)

    def predict(self, what: Any, **options: float | None) -> "pd.DataFrame":
        """A row per image, tile or table row. `what` is a path, several, or a DataFrame.

        The options are those of `Tiling`.
        """
        import pandas as pd

        from pavesearch.predict.photos import Inspector, Tiling, rows_of
        from pavesearch.predict.sources import chunks, find_images
        from pavesearch.predict.summary import Summary

        sources = [what] if isinstance(what, str | os.PathLike | pd.DataFrame) else list(what)
        if not sources:
            raise InputError("There is nothing to classify: give at least one path.")
        if self.features is None:
            return pd.concat(map(self._predict_table, sources), ignore_index=True)
        inspector = Inspector(self, Tiling(**options), overlays=False)  # type: ignore[arg-type]
        summary = Summary()
        rows: list[dict[str, Any]] = []
        for chunk in chunks(find_images(sources)):
            for finding, _ in inspector.inspect(chunk):
                summary.add(finding)
                rows += rows_of(finding, self.card.classes)
        for notice in summary.notices(self.card):
            log.warning("%s", notice)
        return pd.DataFrame(rows).astype(dict.fromkeys(("x", "y", "width", "height"), "Int64"))

    def _predict_table(self, source: Any) -> "pd.DataFrame":
        import pandas as pd

        from pavesearch.data.tables import read_features
        from pavesearch.predict.sources import holds_images

        if not isinstance(source, pd.DataFrame) and holds_images(source := Path(source).expanduser()):
            self.require_features()
        names, table = read_features(source, self.card.columns)
        scores = self.pipeline.scores(table)
        labels = np.array(self.card.classes)[scores.argmax(axis=1)]
        return pd.DataFrame({"path": names, "label": labels, "confidence": scores.max(axis=1)})

    def require_features(self) -> FeatureSet:
        if self.features is None:
            raise InputError(
                f"This model was trained on a table ({self.card.data}), so it does not know how to compute "
                "its columns from an image. Give it a table with those columns, or train on the images."
            )
        return self.features

    def judge_files(self, encoded: Sequence[bytes]) -> Verdicts:
        """Each image file as one patch, read just as the study read its own."""
        return self._judge(lambda part: part.extract(encoded))

    def judge_tiles(self, tiles: Sequence[np.ndarray]) -> Verdicts:
        return self._judge(lambda part: _describe(part, tiles))

    def _judge(self, describe: Callable[[FeatureSet], np.ndarray]) -> Verdicts:
        once = cache(describe)  # members may have parts in common
        inputs = [
            np.hstack(list(map(once, each.parts))) if len(each.parts) > 1 else once(each)
            for each in (self.require_features(), *self.other_features)
        ]
        familiarity = self.pipeline.familiarity
        unlike = familiarity.unlike(inputs[0]) if familiarity else np.zeros(len(inputs[0]), bool)
        return Verdicts(self.pipeline.scores(*inputs), unlike)


def _describe(part: FeatureSet, tiles: Iterable[np.ndarray]) -> np.ndarray:
    from pavesearch.features.preprocess import as_rgb, preprocess

    settings = part.settings
    rows = part.describe_all((preprocess(as_rgb(tile), settings, {}) for tile in tiles), "cpu")
    return rows.astype(np.float32).reshape(len(rows), -1) if part.tabular else rows


def save(path: Path, card: Card, pipeline: Pipeline | Packed) -> None:
    write_atomically(path, pack(pipeline).to_bytes(card=card.model_dump(mode="json")))


def load(path: str | os.PathLike[str], *, features: Any = None) -> SavedModel:
    """The model in a study folder, or in a model file.

    If it was trained with a feature function of your own, give that again as `features`.
    """
    with _opened(Path(path)) as file:
        card = Card.model_validate(read_header(file)["card"])
        pipeline = unpack(Packed.read(file))
    read = {part.name for parts in (card.features, *card.other_features) for part in parts}
    if features is not None and not read & {part.name for part in create_features(features).parts}:
        raise InputError(
            f"This model reads {', '.join(sorted(read)) or 'a table'}, and no other features. "
            "To use others, run a new study."
        )
    first = restore_features(card.features, features) if card.features else None
    others = tuple(restore_features(parts, features) for parts in card.other_features)
    return SavedModel(card, first, pipeline, others)


def read_card(path: Path) -> Card:
    with _opened(path) as file:
        return Card.model_validate(read_header(file)["card"])


def read_packed(path: Path) -> Packed:
    with _opened(path) as file:
        return Packed.read(file)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    path = path.expanduser()
    if path.is_dir():
        if not (path / FILE_NAME).is_file():
            raise InputError(f"{path} holds no {FILE_NAME}. A study saves one when `pavesearch run` ends.")
        path = path / FILE_NAME
    try:
        with path.open("rb") as file:
            yield file
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{path} is damaged, or is not a pavesearch model.") from error
