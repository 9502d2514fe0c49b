"""Image files as the driver knows them. Workers never read a user's disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pavesearch.data.images import content_digest
from pavesearch.errors import StudyError
from pavesearch.hashing import stable_key


@dataclass(frozen=True)
class Images:
    paths: Sequence[Path]
    digests: Sequence[str]

    @cached_property
    def key(self) -> str:
        return stable_key(list(self.digests))

    def chunks(self, rows: Sequence[int], most_images: int, most_bytes: int) -> Iterator[dict[int, bytes]]:
        """The files' bytes by row, a bounded amount at a time."""
        chunk: dict[int, bytes] = {}
        size = 0
        for row in rows:
            chunk[row] = self._read(row)
            size += len(chunk[row])
            if len(chunk) >= most_images or size >= most_bytes:
                yield chunk
                chunk, size = {}, 0
        if chunk:
            yield chunk

    def _read(self, row: int) -> bytes:
        encoded = self.paths[row].read_bytes()
        # Features of other content, cached under this digest, would mislead every later study.
        if content_digest(encoded) != self.digests[row]:
            raise StudyError(f"{self.paths[row]} changed while it was in use. Start again.")
        return encoded
