"""Feature rows on disk, keyed by feature set and image content.

A key's folder holds shards: `.npz` files of digests and rows that appear whole and never change. No lock is
needed, because a digest has the same row in every shard that holds it.
"""

import logging
import os
import re
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

logger = logging.getLogger(__name__)

SMALL_BYTES = 4 * 2**20
MOST_SMALL_SHARDS = 16


def default_cache_folder() -> Path:
    folder = os.environ.get("PAVESEARCH_CACHE")
    return Path(folder).expanduser() if folder else platformdirs.user_cache_path("pavesearch")


class RowCache:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    def read(self, key: str, digests: Sequence[str]) -> tuple[np.ndarray | None, np.ndarray]:
        """One row per digest (None if none is cached), and the positions whose rows are left unfilled."""
        wanted, places = np.unique(np.array(digests, "S32"), return_inverse=True)
        rows, missing = None, np.ones(len(wanted), bool)
        for path in self._shards(key):
            if not missing.any():
                break
            if (found := _load(path, wanted[missing])) is None:
                continue
            held, values = found
            if rows is None:
                rows = np.zeros((len(wanted), *values.shape[1:]), values.dtype)
            if values.shape[1:] == rows.shape[1:]:
                positions = np.searchsorted(wanted, held)
                rows[positions], missing[positions] = values, False
        return None if rows is None else rows[places], np.flatnonzero(missing[places])

    def write(self, key: str, digests: Sequence[str], rows: np.ndarray) -> None:
        """Add rows. A cache that cannot be written costs time later, not the study now: it is only logged."""
        if len(digests) != len(rows):
            raise ValueError(f"Got {len(digests)} digests for {len(rows)} rows.")
        if not len(rows):
            return
        folder = self._folder(key)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            _make_like_parent(folder.parent)
            _make_like_parent(folder)
            _merge_small(_save(folder, np.array(digests, "S32"), rows), rows.shape[1:])
        except OSError as error:
            logger.warning(
                "Features could not be cached in %s and will be extracted again: %s", folder, error
            )

    def _folder(self, key: str) -> Path:
        if not re.fullmatch(r"\w[\w-]*", key):
            raise ValueError(f"{key!r} is not a cache key.")
        return self.folder / "features" / key

    def _shards(self, key: str) -> Iterator[Path]:
        """Every shard once. Listing again finds rows that a writer merged in the meantime."""
        seen: set[Path] = set()
        while unseen := set(self._folder(key).glob("*.npz")) - seen:
            yield from sorted(unseen)
            seen |= unseen


def _load(path: Path, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray] | None:
    """A shard's digests and rows, of those wanted; None if it has none, is gone, or fails its checksum."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as shard:
            digests = shard["digests"]
            keep = np.ones(len(digests), bool) if wanted is None else _among(digests, wanted)
            if not keep.any():
                return None
            rows = shard["rows"]
            valid = digests.dtype == "S32" and rows.ndim > 1 and rows.dtype.kind in "iuf"
            return (digests[keep], rows[keep]) if valid else None
    except Exception as error:  # damage can surface as nearly any error of zipfile or NumPy
        logger.debug("Skipping the shard %s: %r", path, error)
        return None


def _among(digests: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered.take(np.searchsorted(ordered, digests), mode="clip") == digests


def _save(folder: Path, digests: np.ndarray, rows: np.ndarray) -> Path:
    partial = folder / f"{uuid.uuid4().hex}.partial"
    try:
        with partial.open("xb") as file:
            np.savez(file, digests=digests, rows=rows, allow_pickle=False)
        with suppress(PermissionError):  # some network drives have no modes
            partial.chmod(folder.stat().st_mode & 0o644)
        return partial.replace(partial.with_suffix(".npz"))
    finally:
        partial.unlink(missing_ok=True)


def _make_like_parent(folder: Path) -> None:
    """Whoever may write to the cache may write to its sub-folders, whatever their creator's umask."""
    with suppress(FileExistsError):
        folder.mkdir()
        with suppress(PermissionError):
            folder.chmod(stat.S_IMODE(folder.parent.stat().st_mode))


def _merge_small(newest: Path, row_shape: tuple[int, ...]) -> None:
    """Replace this user's small shards by one, once there are many. The new one appears before they go."""
    try:
        owner = newest.stat().st_uid
        files = {path: path.stat() for path in newest.parent.glob("*.npz")}
    except FileNotFoundError:  # another writer is merging
        return
    small = [path for path, file in files.items() if file.st_size < SMALL_BYTES and file.st_uid == owner]
    if len(small) <= MOST_SMALL_SHARDS:
        return
    shards = {path: shard for path in small if (shard := _load(path)) and shard[1].shape[1:] == row_shape}
    if shards:
        digests, rows = (np.concatenate(arrays) for arrays in zip(*shards.values(), strict=True))
        digests, first = np.unique(digests, return_index=True)
        _save(newest.parent, digests, rows[first])
    for path in shards:
        with suppress(OSError):
            path.unlink()
