"""What every feature set provides, and the work that all of them share."""

import copy
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self

import numpy as np

from pavesearch.errors import InputError
from pavesearch.features.settings import COMMON, Setting
from pavesearch.fingerprint import fingerprint
from pavesearch.hashing import stable_key
from pavesearch.plugins import format_spec, unknown
from pavesearch.search.space import Choice, Domain

Stages = dict[str, np.ndarray]

_threads: ContextVar[int] = ContextVar("threads", default=1)


class FeatureSet:
    """A label-free function from images to rows. Instances never change, and are cheap to create.

    A subclass sets `name` and `options`, and implements `describe` (or `describe_all`, to work in batches).
    """

    name: str = ""
    version: str = "1"  # changes whenever the same settings would give other values
    options: Mapping[str, Setting] = {}  # its own settings, besides the common ones

    gpus: float = 0  # per extraction task, where the cluster has GPUs
    cached: bool = True
    pretrained: bool = False
    tabular: bool = True
    threaded: bool = False  # `describe` may run in several threads at once, and releases the GIL

    _origin: str = ""  # `file.py:Name`, for a set that was loaded from there

    def __init__(self, **settings: Any) -> None:
        self.name = self.name or type(self).__name__
        self._given = self._checked(settings)

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        """The row of one RGB uint8 image. Intermediate pictures go into `stages`, by caption."""
        raise NotImplementedError(f"{type(self).__name__} must implement describe(image, stages).")

    def describe_all(self, images: Iterable[np.ndarray], device: str) -> np.ndarray:
        """The rows of preprocessed images, which are decoded as they are asked for."""
        if self.threaded and _threads.get() > 1:
            rows = self._describe_in_threads(iter(images), _threads.get())
        else:
            rows = [self.describe(image, {}) for image in images]
        if len(shapes := {np.shape(row) for row in rows}) > 1:
            raise InputError(
                f"Features {self.spec} gave rows of shapes {sorted(shapes)}: every image needs the same."
            )
        return np.array(rows)

    def _describe_in_threads(self, images: Iterator[np.ndarray], threads: int) -> list[np.ndarray]:
        """Each thread takes the next image when it is free, so that few are in memory at once."""
        numbered, turn, rows = enumerate(images), threading.Lock(), {}

        def work() -> None:
            while True:
                with turn:
                    if not (taken := next(numbered, None)):
                        return
                rows[taken[0]] = self.describe(taken[1], {})

        with ThreadPoolExecutor(threads) as pool:
            for done in [pool.submit(work) for _ in range(threads)]:
                done.result()
        return [rows[number] for number in range(len(rows))]

    def columns(self) -> list[str] | None:
        """The column names, if they are known before extraction."""
        return None

    def longest_side(self) -> int | None:
        """The most pixels a side that `describe` can use, so that large JPEGs need not be decoded in full."""
        return None

    def for_workers(self) -> "FeatureSet":
        """Called once in the driver before an extraction: fetch what workers cannot, such as weights."""
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting's value."""
        return {**self._defaults(), **self._given}

    @property
    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = self._defaults()
        return {name: value for name, value in self._given.items() if value != defaults[name]}

    @property
    def spec(self) -> str:
        return format_spec(self._origin or self.name, self.changed)

    @property
    def key(self) -> str:
        """Names this set's rows in the cache."""
        return stable_key(self.name, self.settings, self.version, self._own_code)

    @cached_property
    def _own_code(self) -> str:
        """For a user's subclass: its source, and whatever its constructor stored besides the settings."""
        if type(self).__module__.startswith("pavesearch."):
            return ""
        state = {name: value for name, value in vars(self).items() if name not in ("_given", "_origin")}
        return fingerprint([type(self), state])

    @property
    def parts(self) -> tuple["FeatureSet", ...]:
        """The sets that are extracted and cached apart, in column order."""
        return (self,)

    def column_names(self, width: int) -> list[str]:
        names = self.columns()
        return names if names and len(names) == width else [f"{self.name}_{i}" for i in range(width)]

    def with_settings(self, **settings: Any) -> Self:
        other = copy.copy(self)
        other._own_code = self._own_code  # taken now, while the source file is the one that was imported
        other._given = {**self._given, **self._checked(settings)}
        return other

    def loaded_from(self, origin: str) -> Self:
        """A copy whose spec is `file.py:Name`, from which it can be created again."""
        other = copy.copy(self)
        other._origin = origin
        return other

    def space(self) -> dict[str, Domain]:
        """The settings worth searching. One that the spec sets is left alone."""
        return {
            name: Choice(option.search)
            for name, option in self.options.items()
            if option.search and name not in self.changed
        }

    def extract(self, encoded: Sequence[bytes], device: str = "cpu") -> np.ndarray:
        """One row per image file: float32, or uint8 pictures for a set that is not `tabular`."""
        from pavesearch.data.images import decode_image
        from pavesearch.features.preprocess import preprocess

        if not len(encoded):
            return np.empty((0, len(self.columns() or ())), np.float32)
        settings = self.settings
        # Filter windows are in the file's own pixels, so a filtered image is decoded in full.
        filtered = settings["median"] or settings["clahe"] or settings["sharpen"]
        side = None if filtered else self.longest_side()
        images = (preprocess(decode_image(data, longest_side=side), settings, {}) for data in encoded)
        with using_threads(1):
            rows = self.describe_all(images, device)
        if not self.tabular:
            return rows
        with np.errstate(over="ignore"):
            rows = rows.astype(np.float32).reshape(len(encoded), -1)
        if not np.isfinite(rows).all():
            column = self.column_names(rows.shape[1])[np.argwhere(~np.isfinite(rows))[0, 1]]
            raise InputError(
                f"Features {self.spec} gave NaN or infinity in column {column}: "
                "make it finite for every image, flat ones included."
            )
        return rows

    def pictures(self, image: np.ndarray) -> Stages:
        """The stages of one image in order: pictures (2-D or RGB), and profiles or histograms (1-D)."""
        from pavesearch.features.preprocess import as_rgb, preprocess

        stages = {"Image": as_rgb(image)}
        self.describe(preprocess(stages["Image"], self.settings, stages), stages)
        return stages

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FeatureSet) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<features {self.spec}>"

    def _defaults(self) -> dict[str, Any]:
        return {name: option.default for name, option in {**self.options, **COMMON}.items()}

    def _checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        options = {**self.options, **COMMON}
        for name in settings:
            if name not in options:
                raise unknown(f"{self.name} setting", name, options)
        return {
            name: options[name].checked(f"{self.name} setting {name}", value)
            for name, value in settings.items()
        }


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Let a `threaded` set describe this many images at once. OpenCV, left alone, would take all cores."""
    import cv2

    threads, token = cv2.getNumThreads(), _threads.set(count)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        _threads.reset(token)
