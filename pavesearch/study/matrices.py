"""Getting a matrix: from the store, else from the cache on disk, else by extracting what is missing."""

import asyncio
import time
from collections.abc import Callable

import numpy as np

from pavesearch.cluster.session import Session
from pavesearch.cluster.store import Matrix
from pavesearch.cluster.units import Job, Unit
from pavesearch.errors import StudyError
from pavesearch.features import FeatureSet
from pavesearch.features.cache import RowCache
from pavesearch.hashing import array_key, stable_key
from pavesearch.study.extraction import Extraction
from pavesearch.study.images import Images

# Images and bytes in one unit. A GPU unit starts a process of its own, so it takes far more.
_CPU_UNIT = (64, 4 * 2**20)
_GPU_UNIT = (8192, 256 * 2**20)
_ROWS_PER_SHARD = 4096
_UNIT_SECONDS = 3600.0
_FIRST_NEWS_SECONDS = 40.0


class ExtractionError(StudyError):
    pass


class _Outlook:
    """Tells how a long extraction is getting on, at growing intervals."""

    def __init__(self, name: str, total: int, say: Callable[[str], None]) -> None:
        self._name, self._total, self._say = name, total, say
        self._began, self._done, self._due = time.monotonic(), 0, _FIRST_NEWS_SECONDS

    def count(self, images: int) -> None:
        self._done += images
        elapsed = time.monotonic() - self._began
        if elapsed > self._due and (minutes := round(elapsed * (self._total / self._done - 1) / 60)):
            self._due = 2 * elapsed
            self._say(f"{self._name}: {self._done:,} of {self._total:,} images; about {minutes:,} min to go.")


class Matrices:
    def __init__(self, session: Session, cache: RowCache, images: Images, say: Callable[[str], None]) -> None:
        self._session, self.cache, self._images, self._say = session, cache, images, say
        self._held: dict[str, Matrix] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def of_table(self, table: np.ndarray) -> Matrix:
        async def build() -> np.ndarray:
            return table

        return await self._session.store.matrix(array_key(table), build)

    async def of_features(self, features: FeatureSet, copies: int = 0) -> Matrix:
        """The rows of all images, followed by a block of rows for each augmented copy."""
        key = stable_key(features.key, copies, self._images.key)

        async def build() -> np.ndarray:
            variants = [features, *(features.with_settings(augment=copy + 1) for copy in range(copies))]
            blocks = [await self.rows(variant) for variant in variants]
            return np.concatenate(blocks) if copies else blocks[0]

        if key not in self._held:
            self._held[key] = await self._session.store.matrix(key, build)
        return self._held[key]

    async def rows(self, features: FeatureSet) -> np.ndarray:
        parts = [await self._rows_of_part(part) for part in features.parts]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    async def _rows_of_part(self, part: FeatureSet) -> np.ndarray:
        digests = self._images.digests
        # Two joins may share a part: the second finds it in the cache.
        async with self._locks.setdefault(part.key, asyncio.Lock()):
            rows, missing = self.cache.read(part.key, digests) if part.cached else (None, range(len(digests)))
            places: dict[str, list[int]] = {}
            for row in missing:
                places.setdefault(digests[row], []).append(row)
            if not places:
                assert rows is not None
                return rows
            self._say(f"Extracting {part.spec} from {len(places):,} of {len(digests):,} images.")
            return await self._extract(part, places, rows)

    async def _extract(
        self, part: FeatureSet, places: dict[str, list[int]], rows: np.ndarray | None
    ) -> np.ndarray:
        images = self._images
        job = Job(part.key, Extraction(part.for_workers()), self._session.needs(1, part.gpus))
        chunks = images.chunks(
            [same[0] for same in places.values()], *(_GPU_UNIT if job.needs.gpus else _CPU_UNIT)
        )
        unsaved: list[int] = []
        outlook = _Outlook(part.spec, len(places), self._say)

        def save() -> None:
            if part.cached and rows is not None:
                self.cache.write(part.key, [images.digests[row] for row in unsaved], rows[unsaved])
            unsaved.clear()

        async def work_through_chunks() -> None:
            nonlocal rows
            for chunk in chunks:
                values = await self._extract_chunk(job, chunk)
                if rows is None:
                    rows = np.zeros((len(images.digests), *values.shape[1:]), values.dtype)
                if values.shape[1:] != rows.shape[1:]:
                    raise ExtractionError(f"Features {part.spec} must give every image as many values.")
                for row, value in zip(chunk, values, strict=True):
                    rows[places[images.digests[row]]] = value
                unsaved.extend(chunk)
                outlook.count(len(chunk))
                if len(unsaved) >= _ROWS_PER_SHARD:
                    save()

        # A few readers per CPU bound the image bytes that are in memory at once.
        readers = [asyncio.create_task(work_through_chunks()) for _ in range(3 * self._session.cpus)]
        try:
            await asyncio.gather(*readers)
        finally:
            for reader in readers:
                reader.cancel()
            save()
        assert rows is not None
        return rows

    async def _extract_chunk(self, job: Job, chunk: dict[int, bytes]) -> np.ndarray:
        arguments = (list(chunk.values()), [str(self._images.paths[row]) for row in chunk])
        outcome = await self._session.run(Unit(job, "extract", arguments, None, _UNIT_SECONDS, len(chunk)))
        if outcome.error:
            raise ExtractionError(f"Extraction failed. {outcome.error}")
        return outcome.value
