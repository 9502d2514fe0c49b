"""Finding the images to classify, and reading a bounded amount of them at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pavesearch.data.folders import list_images
from pavesearch.data.images import IMAGE_SUFFIXES, read_image_file
from pavesearch.errors import InputError

CHUNK_FILES, CHUNK_BYTES = 64, 2**20
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")


class ImageFile(NamedTuple):
    name: str
    content: bytes
    problem: str = ""


def holds_images(path: Path) -> bool:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES


def find_images(sources: Iterable[Any]) -> list[str]:
    """Files as they were named, and the images below each folder; each once."""
    found: list[str] = []
    for source in sources:
        path = None if hasattr(source, "columns") else Path(source).expanduser()
        if path is None or (not holds_images(path) and path.suffix.lower() in _TABLE_SUFFIXES):
            raise InputError("This model was trained on images, and cannot read a table. Give it images.")
        found += [str(path / name) for name in list_images(path)[0]] if path.is_dir() else [str(path)]
    return list(dict.fromkeys(found))


def chunks(paths: Iterable[str]) -> Iterator[list[ImageFile]]:
    chunk: list[ImageFile] = []
    for path in paths:
        chunk.append(_read(path))
        if len(chunk) >= CHUNK_FILES or sum(len(file.content) for file in chunk) >= CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _read(path: str) -> ImageFile:
    try:
        return ImageFile(path, read_image_file(Path(path)))
    except InputError as error:
        return ImageFile(path, b"", str(error))
